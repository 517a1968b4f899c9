"""Maps and lists that remember the line of each entry."""

from typing import Any


class Map(dict[str, Any]):
    __slots__ = ("duplicates", "line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.duplicates: list[tuple[str, int, int]] = []
        """Each key that came twice, with both lines."""


class Items(list[Any]):
    def __init__(self) -> None:
        self.lines: list[int] = []


def line_of(body: object, path: str) -> int | None:
    """The line of a field such as spec.pools[0].config.a.b, or else of its deepest existing parent."""
    return _deepest(body, f".{path}")[1] or (body.line if isinstance(body, Map) else None)


def _deepest(node: object, rest: str) -> tuple[int, int | None]:
    """How much of the path is left over, and the line. A key may have dots of its own."""
    if isinstance(node, Map):
        steps = [(f".{key}", node[key], line) for key, line in node.lines.items() if key in rest]
    elif isinstance(node, Items):
        steps = [(f"[{index}]", node[index], line) for index, line in enumerate(node.lines)]
    else:
        steps = []
    best: tuple[int, int | None] = (len(rest), None)
    for step, child, line in steps:
        if rest.startswith(step) and rest[len(step) :][:1] in ("", ".", "["):
            left, deeper = _deepest(child, rest[len(step) :])
            if left < best[0]:
                best = (left, deeper or line)
    return best
