"""Output in colour on a terminal, and plain when piped."""

import json
import sys
from collections.abc import Iterable, Sequence

Piece = str | tuple[str, str]
"""Text, or text and its Rich style."""
Line = Sequence[Piece]


def show(lines: Iterable[Line], err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if not stream.isatty():
        stream.writelines(f"{plain(line)}\n" for line in lines)
        stream.flush()
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    for line in lines:
        pieces = ((piece, "") if isinstance(piece, str) else piece for piece in line)
        console.print(Text.assemble(*((printable(text), style) for text, style in pieces)))


def show_json(document: object, indent: int | None = 2, err: bool = False) -> None:
    print(json.dumps(document, indent=indent), file=sys.stderr if err else sys.stdout, flush=True)


def plain(line: Line) -> str:
    return "".join(printable(_text(piece)) for piece in line).rstrip()


def printable(text: str) -> str:
    """What comes from a file must not start a line of its own, nor steer the terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def table(header: Sequence[str], rows: Sequence[Line], indent: str = "") -> list[Line]:
    """Aligned as kubectl does it. A column with nothing in it is left out."""
    cells = [[(title, "bold") for title in header], *rows]
    used = [index for index in range(len(header)) if any(_text(row[index]) for row in rows)]
    widths = {index: max(len(_text(row[index])) for row in cells) for index in used[:-1]}
    lines: list[Line] = []
    for row in cells:
        line: list[Piece] = [indent]
        for index in used:
            padding = widths[index] + 3 - len(_text(row[index])) if index in widths else 0
            line += [row[index], " " * padding]
        lines.append(line)
    return lines


def _text(piece: Piece) -> str:
    return piece if isinstance(piece, str) else piece[0]
