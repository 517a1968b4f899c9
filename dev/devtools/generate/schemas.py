"""Turns a pydantic model into the structural schema that Kubernetes accepts."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]


def structural(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema(by_alias=True)
    return _inline(schema, schema.get("$defs", {}))


def without_defaults(schema: Schema) -> Schema:
    """The API server stores a schema's defaults in each object, where they show as a diff against Git."""
    result = {key: value for key, value in schema.items() if key != "default"}
    if "properties" in result:
        result["properties"] = {name: without_defaults(part) for name, part in schema["properties"].items()}
    if "items" in result:
        result["items"] = without_defaults(schema["items"])
    return result


def _inline(node: Schema, definitions: dict[str, Schema]) -> Schema:
    node = dict(node)
    if options := node.pop("anyOf", None):
        (present,) = (option for option in options if option.get("type") != "null")
        node = present | node
    if reference := node.pop("$ref", None):
        node = definitions[reference.rpartition("/")[2]] | node
    for unsupported in ("$defs", "title"):
        node.pop(unsupported, None)
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if "properties" in node:
        node["properties"] = {name: _inline(part, definitions) for name, part in node["properties"].items()}
    if "items" in node:
        node["items"] = _inline(node["items"], definitions)
    return node
