"""From objects to YAML that kubectl reads back as the same objects."""

import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from brokerconfig.manifests import scalars

# Text to kubectl and to PyYAML alike, since every word with another meaning is shorter.
_PLAIN = re.compile(r"[A-Za-z][-.*\w]{5,}", re.ASCII)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """kubectl takes more words for numbers and booleans than PyYAML does."""
        try:
            is_plain = scalars.resolve(text) == text
        except ValueError:
            is_plain = False
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(bodies: Iterable[Mapping[str, Any]]) -> str:
    """PyYAML takes a millisecond for an object, so it writes each field that objects share only once."""
    written: dict[str, str] = {}

    def field(key: str, value: object, indent: str) -> str:
        if key in ("metadata", "spec") and isinstance(value, dict) and value:
            return f"{indent}{key}:\n{''.join(field(*item, f'{indent}  ') for item in value.items())}"
        if key in ("name", "queue", "match") and isinstance(value, str) and _PLAIN.fullmatch(value):
            return f"{indent}{key}: {value}\n"
        if (content := repr((indent, key, value))) not in written:
            text = yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)
            written[content] = re.sub(r"(?m)^(?=.)", indent, text)
        return written[content]

    return "---\n".join("".join(field(*item, "") for item in body.items()) for body in bodies)
