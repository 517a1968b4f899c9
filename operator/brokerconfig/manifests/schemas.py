"""The verdict that the API server gives on one of our objects by its CRD, before any webhook is asked."""

import difflib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from brokerconfig.api.base import OBJECT_NAME
from brokerconfig.api.kinds import KINDS
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.api.user import KEEPS_USERNAME
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import path_of
from brokerconfig.engines.registry import engine_names
from brokerconfig.manifests import hints
from brokerconfig.wording import some_of

Schema = Mapping[str, Any]

MAX_FAULTS = 100
"""For one object."""

# CEL rules, by their text. All compare an object with its stored self. A test holds this to the CRDs.
TRANSITIONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "self == oldSelf": lambda new, old: bool(new == old),
    "(has(self.firstId) ? self.firstId : 0) == (has(oldSelf.firstId) ? oldSelf.firstId : 0)": (
        lambda new, old: bool(new.get("firstId", 0) == old.get("firstId", 0))
    ),
    "has(self.queue) == has(oldSelf.queue) && (!has(self.queue) || self.queue == oldSelf.queue)": (
        lambda new, old: bool(new.get("queue") == old.get("queue"))
    ),
    "has(self.match) == has(oldSelf.match)": lambda new, old: ("match" in new) == ("match" in old),
    KEEPS_USERNAME: lambda new, old: _keeps_username(
        *(spec.get("authentication", {}) for spec in (new, old))
    ),
}

_ADD_CLUSTER_REF = "add it, with the name of the BrokerCluster"
_LONGEST_NAME = 253
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?"
_FORMS = {
    f"^{_DNS_LABEL}$": "lower-case letters, digits and inner '-'",
    f"^{_DNS_NAME}$": "lower-case letters, digits, and inner '-' or '.'",
    OBJECT_NAME: "lower-case letters, digits, and inner '-' or '.'",
    f"^({_WORD})?$": "at most 63 letters, digits, and inner '-', '_' or '.'",
}
_QUALIFIED_NAME = re.compile(f"({_DNS_NAME}/)?{_WORD}")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[-+]\d\d:\d\d)")
_TYPES: Mapping[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list,), "a list"),
    "object": ((dict,), "a map"),
    "int-or-string": ((int, str), "a whole number or text"),
}
_OF_TEXT, _OF_LIST = ("minLength", "maxLength", "characters"), ("minItems", "maxItems", "items")
_SET_BY_KUBERNETES = (
    "uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds "
    "ownerReferences managedFields selfLink"
)
METADATA: Schema = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": _LONGEST_NAME, "pattern": f"^{_DNS_NAME}$"},
        "generateName": {"type": "string"},
        "namespace": {"type": "string", "maxLength": 63, "pattern": f"^{_DNS_LABEL}$"},
        "labels": {"type": "object", "additionalProperties": {"type": "string", "pattern": f"^({_WORD})?$"}},
        "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        "finalizers": {"type": "array", "items": {"type": "string"}},
        **{name: {} for name in _SET_BY_KUBERNETES.split()},
    },
}


def admit(body: Mapping[str, Any], old: Mapping[str, Any] | None = None) -> tuple[Any, list[Finding]]:
    """The object as it would be stored, and why it would not be."""
    stored, faults = conform(body, _schema(body["kind"]), old)
    return stored, [_with_name_hint(fault, body) for fault in faults]


def _with_name_hint(fault: Finding, body: Mapping[str, Any]) -> Finding:
    metadata, spec = body.get("metadata"), body.get("spec")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    if fault.path != "metadata.name" or not isinstance(name, str) or len(name) > _LONGEST_NAME:
        return fault
    hint = hints.name_hint(body["kind"], name, spec if isinstance(spec, dict) else {})
    return replace(fault, message=f"{fault.message}: {hint}") if hint else fault


def conform(body: Mapping[str, Any], schema: Schema, old: object = None) -> tuple[Any, list[Finding]]:
    walk = _SchemaWalk(str(body.get("kind")))
    metadata = body.get("metadata")
    if isinstance(metadata, dict) and metadata.get("namespace") == "":
        body = {**body, "metadata": metadata | {"namespace": None}}
    stored = walk.visit(body, schema, "", old)
    if not walk.faults:
        walk.faults += _check_names(stored["metadata"])
    return stored, walk.faults[:MAX_FAULTS]


@cache
def _schema(kind: str) -> Schema:
    spec = next(known.spec for known in KINDS if known.name == kind).model_json_schema(by_alias=True)
    if "engine" in spec["properties"]:
        spec["properties"]["engine"]["enum"] = engine_names()
    spec = _inlined(spec, spec["$defs"])
    return {
        "type": "object",
        "required": ["metadata", "spec"],
        "properties": {"apiVersion": {}, "kind": {}, "metadata": METADATA, "spec": spec, "status": {}},
    }


def _inlined(schema: Schema, definitions: Mapping[str, Schema]) -> dict[str, Any]:
    """With each reference, and each choice between a type and null, replaced by what it stands for."""
    for option in schema.get("anyOf", ()):
        if option.get("type") != "null":
            schema = {**option, **schema}
    found = {**definitions[schema["$ref"].rpartition("/")[2]], **schema} if "$ref" in schema else dict(schema)
    for part in ("items", "additionalProperties"):
        if isinstance(found.get(part), dict):
            found[part] = _inlined(found[part], definitions)
    if fields := found.get("properties"):
        found["properties"] = {name: _inlined(field, definitions) for name, field in fields.items()}
    return found


def _check_names(metadata: Mapping[str, Any]) -> Iterator[Finding]:
    if not metadata.get("name") and not metadata.get("generateName"):
        yield Finding("metadata.name", "is missing; add it")
    for field in ("labels", "annotations"):
        for key in metadata.get(field, ()):
            name = key.lower() if field == "annotations" else key
            if len(key) > 317 or not _QUALIFIED_NAME.fullmatch(name):
                yield Finding(f"metadata.{field}.{key}", "is not a valid key; write it like example.com/team")


class _SchemaWalk:
    def __init__(self, kind: str) -> None:
        self.faults: list[Finding] = []
        self._kind = kind

    def visit(self, value: Any, schema: Schema, path: str, old: Any) -> Any:
        if objection := _wrong_type(value, schema) or _out_of_bounds(value, schema):
            if hint := hints.value_hint(self._kind, path, value):
                objection = f"{objection.partition('; ')[0]}; {hint}"
            self.faults.append(Finding(path, objection))
            return value
        before = len(self.faults)
        if isinstance(value, dict):
            value = self._map(value, schema, path, old if isinstance(old, dict) else {})
        elif isinstance(value, list) and "items" in schema:
            value = self._list(value, schema, path, old or [])
        for rule in schema.get("x-kubernetes-validations", ()):
            if old is not None and len(self.faults) == before and not TRANSITIONS[rule["rule"]](value, old):
                self.faults.append(Finding(path, rule["message"]))
        return value

    def _map(self, value: dict[str, Any], schema: Schema, path: str, old: dict[str, Any]) -> dict[str, Any]:
        fields, others = schema.get("properties", {}), schema.get("additionalProperties")
        if not fields and not others:
            return value
        stored, meant = {}, set()
        for name, part in value.items():
            if len(self.faults) > MAX_FAULTS:
                break
            if name not in fields and not others:
                fix = hints.field_hint(self._kind, path, name, value) or self._nearest(name, value, fields)
                meant.update(re.findall(r"^(?:did you mean|write) (\w+)", fix))
                self.faults.append(Finding(path_of(path, name), f"is not a field; {fix}"))
            elif part is not None:  # a null is dropped
                stored[name] = self.visit(part, fields.get(name, others), path_of(path, name), old.get(name))
        for name in schema.get("required", ()):
            if name not in stored and name not in meant:
                fix = _ADD_CLUSTER_REF if name == "clusterRef" else "add it"
                self.faults.append(Finding(path_of(path, name), f"is missing; {fix}"))
        return stored

    def _nearest(self, name: str, siblings: Mapping[str, Any], fields: Mapping[str, Schema]) -> str:
        """Never a field that is set already, and never without saying that the value does not fit it."""
        free = [field for field in fields if field not in siblings]
        if not (close := difflib.get_close_matches(name[:100], free, n=1)):
            return f"remove it, or use one of {some_of(free, 12)}" if free else "remove it"
        schema, value = fields[close[0]], siblings[name]
        misfit = _wrong_type(value, schema) or _out_of_bounds(value, schema)
        return f"did you mean {close[0]}?{f' Its value {misfit}' if misfit else ''}"

    def _list(self, value: list[Any], schema: Schema, path: str, old: list[Any]) -> list[Any]:
        # Only the items of a keyed list can be matched with their old versions.
        (key,) = schema.get("x-kubernetes-list-map-keys", [None])
        earlier = {item[key]: item for item in old} if key else {}
        stored, seen = [], set()
        for index, item in enumerate(value):
            name = item.get(key) if key and isinstance(item, dict) else None
            if isinstance(name, str) and name in seen:
                self.faults.append(Finding(f"{path}[{index}].{key}", f"{name} comes twice; rename one"))
            seen.add(str(name))
            stored.append(self.visit(item, schema["items"], f"{path}[{index}]", earlier.get(str(name))))
        return stored


def _wrong_type(value: object, schema: Schema) -> str | None:
    name = "int-or-string" if schema.get("x-kubernetes-int-or-string") else schema.get("type")
    if name is None:
        return None
    types, wanted = _TYPES[name]
    if isinstance(value, types) and isinstance(value, bool) == (name == "boolean"):
        too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
        return "does not fit in 64 bits; use a smaller number" if too_large else None
    if value is None:
        return f"is empty; write {wanted}, or remove it"
    if isinstance(value, dict | list):
        return f"must be {wanted}, not {'a map' if isinstance(value, dict) else 'a list'}"
    if str in types:
        return f"must be {wanted}, but YAML read it as {json.dumps(value)}; put it in quotes"
    if name == "array":
        return "must be a list; put it in [ ]"
    if name == "object":
        return "must be a map; write 'key: value', with a space, on indented lines"
    return f"must be {wanted}, with no quotes" if isinstance(value, str) else f"must be {wanted}, not {value}"


def _out_of_bounds(value: Any, schema: Schema) -> str | None:
    if "enum" in schema and value not in schema["enum"]:
        return f"{value[:100]!r} is not allowed; {did_you_mean(value[:100], schema['enum'])}"
    if isinstance(value, (int, float)):
        if value < schema.get("minimum", value):
            return f"must be at least {schema['minimum']}"
        return f"must be at most {schema['maximum']}" if value > schema.get("maximum", value) else None
    if not isinstance(value, (str, list)):
        return None
    least, most, noun = _OF_TEXT if isinstance(value, str) else _OF_LIST
    if len(value) < schema.get(least, 0):
        return "must not be empty"
    if len(value) > schema.get(most, len(value)):
        return f"has more than {schema[most]} {noun}; shorten it"
    if isinstance(value, str) and (pattern := schema.get("pattern")) and not re.fullmatch(pattern, value):
        return f"{value[:100]!r} is not allowed; use {_FORMS.get(pattern, f'the form {pattern}')}"
    if schema.get("format") == "date-time" and not _is_timestamp(str(value)):
        return 'must be a time with its zone, such as "2027-01-05T00:00:00Z"'
    return None


def _is_timestamp(text: str) -> bool:
    try:
        return bool(_TIMESTAMP.fullmatch(text) and datetime.fromisoformat(text.upper()))
    except ValueError:
        return False


def _keeps_username(new: Mapping[str, str], old: Mapping[str, str]) -> bool:
    return "principal" in {**new, **old} or new.get("username") == old.get("username")
