"""Output in colour on a terminal, and plain when piped."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.text import Text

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

    console = Console(file=stream, soft_wrap=True)
    for line in lines:
        console.print(styled(line))


def show_json(document: object, indent: int | None = 2) -> None:
    print(json.dumps(document, indent=indent), flush=True)


def plain(line: Line) -> str:
    return "".join(printable(_text(piece)) for piece in line).rstrip()


def styled(line: Line) -> "Text":
    from rich.text import Text

    return Text.assemble(
        *(printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in line)
    )


def printable(text: str) -> str:
    """What comes from a file must not start a line of its own, nor steer the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    )


def table(header: Sequence[str], rows: Sequence[Line], indent: str = "") -> list[Line]:
    """Aligned as kubectl does it. A column with nothing in it is left out."""
    cells = [[(title, "bold") for title in header], *rows]
    used = [index for index in range(len(header)) if any(_text(row[index]) for row in rows)]
    widths = {index: max(len(_text(row[index])) for row in cells) for index in used[:-1]}
    lines: list[Line] = []
    for row in cells:
        line: list[Piece] = [indent]
        for index in used:
            line += [
                row[index],
                " " * (widths[index] + 3 - len(_text(row[index]))) if index in widths else "",
            ]
        lines.append(line)
    return lines


def _text(piece: Piece) -> str:
    return piece if isinstance(piece, str) else piece[0]
