"""What serde makes of the structs in a set of crates, read from their rustfmt-formatted source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_PRIMITIVE = re.compile(r"bool|[iu](8|16|32|64|size)|f64")
_OTHER_TYPES = {
    "String": "string",
    "CheetahString": "string",
    "IpAddr": "ip",
    "HashMap<String, String>": "map",
}
_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{\n.*?^\}\n", re.M | re.S)
_COMMENT = re.compile(r"^\s*//.*\n|(?<=[,;]) //.*", re.M)
_FIELD = re.compile(r"((?:    #\[(?:.|\n)*?\]\n)*)    (?:pub )?(\w+): (.+),\n")
_ITEM = re.compile(r"^((?:#\[.*\]\n)*)(?:pub )?(struct|enum) (\w+) \{\n((?:.*\n)*?)\}", re.M)


@dataclass(frozen=True)
class Leaf:
    path: tuple[str, ...]
    """Its place in a file."""
    fields: tuple[str, ...]
    """Its place in the struct."""
    aliases: tuple[str, ...]
    type: str
    choices: dict[str, str]
    """For an enum: each variant's spelling in a file."""


@dataclass(frozen=True)
class _Item:
    file: Path
    attributes: str
    kind: str
    body: str


class Crates:
    def __init__(self, directories: list[Path], spellings: dict[str, str]) -> None:
        """`spellings` has the letter case of each enum that serde does not derive."""
        files = sorted(file for directory in directories for file in directory.glob("src/**/*.rs"))
        self.code = {file: _COMMENT.sub("", _TESTS.sub("", file.read_text())) for file in files}
        self._spellings = spellings
        self._items: dict[str, list[_Item]] = {}
        for file, code in self.code.items():
            for attributes, kind, name, body in _ITEM.findall(code):
                if "Deserialize" in attributes or name in spellings:
                    self._items.setdefault(name, []).append(_Item(file, attributes, kind, body))

    def file_of(self, name: str) -> Path:
        return self._item(name).file

    def leaves(self, name: str, path: tuple[str, ...] = (), fields: tuple[str, ...] = ()) -> Iterator[Leaf]:
        struct = self._item(name)
        for attributes, field, written in _FIELD.findall(struct.body):
            if "#[cfg(feature" in attributes:
                continue
            aliases = re.findall(r'alias = "(\w+)"', attributes)
            if case := _case(struct.attributes):
                spelling = _spell(field.split("_"), case)
            else:
                spelling = aliases.pop() if aliases else field
            here = (path if "flatten" in attributes else (*path, spelling)), (*fields, field)
            type = re.sub(r"^Option<(.*)>$", r"\1", written).rpartition("::")[2]
            if _PRIMITIVE.fullmatch(type) or type in _OTHER_TYPES:
                yield Leaf(*here, tuple(aliases), _OTHER_TYPES.get(type, type), {})
            elif self._item(type).kind == "enum":
                yield Leaf(*here, tuple(aliases), "string", self._choices(type))
            else:
                yield from self.leaves(type, *here)

    def _choices(self, name: str) -> dict[str, str]:
        enum = self._item(name)
        case = self._spellings.get(name) or _case(enum.attributes) or "PascalCase"
        choices = {}
        for attributes, variant in re.findall(r"(.*?)^    (\w+),\n", enum.body, re.M | re.S):
            renamed = re.search(r'rename = "(.+?)"', attributes)
            choices[variant] = renamed[1] if renamed else _spell(re.findall(r"[A-Z][^A-Z]*", variant), case)
        return choices

    def _item(self, name: str) -> _Item:
        items = self._items.get(name, [])
        if len(items) != 1:
            raise ValueError(f"{len(items)} types are named {name}: {[str(item.file) for item in items]}")
        return items[0]


def _case(attributes: str) -> str | None:
    found = re.search(r'rename_all = "(.+?)"', attributes)
    return found[1] if found else None


def _spell(words: list[str], case: str) -> str:
    lower, capitalized = [word.lower() for word in words], [word.capitalize() for word in words]
    return {
        "camelCase": "".join([lower[0], *capitalized[1:]]),
        "PascalCase": "".join(capitalized),
        "snake_case": "_".join(lower),
        "kebab-case": "-".join(lower),
        "lowercase": "".join(lower),
        "SCREAMING_SNAKE_CASE": "_".join(lower).upper(),
    }[case]
