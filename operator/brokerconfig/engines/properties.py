"""The syntax of a Java properties file."""

import re
from collections.abc import Iterator, Mapping

from brokerconfig.catalog.values import Value, to_text

_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r", "\f": r"\f"}
_UNESCAPES = {escape[1]: character for character, escape in _ESCAPES.items()}
_SPECIAL_IN_VALUE = re.compile(r"[^ -~]|\\|\A | \Z")
_SPECIAL_IN_NAME = re.compile(r"[^!-~]|[\\=:#!]")

_BLANKS = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u.{0,4}|.)", re.DOTALL)


def render(config: Mapping[str, Value]) -> str:
    """A sorted file in pure ASCII, one line a key. Java reads it as ISO-8859-1."""
    return "".join(
        f"{_SPECIAL_IN_NAME.sub(_escape, name)}={_escaped_value(to_text(config[name]))}\n"
        for name in sorted(config)
    )


def parse(text: str) -> dict[str, str]:
    """What java.util.Properties makes of the text. Raises ValueError where that would throw."""
    return dict(parse_line(line) for _, line in logical_lines(text))


def parse_line(line: str) -> tuple[str, str]:
    entry = _ENTRY.fullmatch(line)
    assert entry is not None
    return _unescape(entry[1]), _unescape(entry[2])


def _escaped_value(text: str) -> str:
    # The pattern is slow on a long value, such as a list of all brokers.
    is_plain = text.isascii() and text.isprintable() and "\\" not in text and text == text.strip(" ")
    return text if is_plain else _SPECIAL_IN_VALUE.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    if found[0] in _ESCAPES:
        return _ESCAPES[found[0]]
    units = found[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(rf"\u{unit}" for unit in units)


def _unescape(text: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        if not found[1].startswith("u"):
            return _UNESCAPES.get(found[1], found[1])
        if not re.fullmatch(r"u[0-9a-fA-F]{4}", found[1]):
            raise ValueError(r"a \u is not followed by four hex digits; write a backslash as \\")
        return chr(int(found[1][1:], 16))

    # The round trip joins the two halves of a character beyond U+FFFF.
    return (
        _ESCAPE.sub(unescaped, text).encode("utf-16-be", "surrogatepass").decode("utf-16-be", "surrogatepass")
    )


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its continuations in one piece, and its number. Skips comments and blank lines."""
    pieces: list[str] = []
    for number, natural in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        line = natural.lstrip(_BLANKS)
        if not any(pieces) and (not line or line[0] in "#!"):
            pieces.clear()
            continue
        continued = (len(line) - len(line.rstrip("\\"))) % 2 == 1
        pieces.append(line[:-1] if continued else line)
        if not continued:
            yield number - len(pieces) + 1, "".join(pieces)
            pieces.clear()
    if any(pieces):
        yield number - len(pieces) + 1, "".join(pieces)
