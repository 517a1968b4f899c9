"""What a benchmark found, and how it is printed."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Figure:
    work: str
    unit: str
    target: float | None = None
    """The highest ratio that will do; with `absolute`, or with no floor, the highest median."""
    absolute: bool = False
    ours: list[float] = field(default_factory=list)
    floor: list[float] = field(default_factory=list)
    cpu: Counter[str] = field(default_factory=Counter)
    """Milliseconds by program, over all of our rounds."""
    floor_cpu: Counter[str] = field(default_factory=Counter)
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return statistics.median(self.ours) / statistics.median(self.floor) if self.floor else None

    @property
    def is_met(self) -> bool:
        judged = statistics.median(self.ours) if self.absolute or self.ratio is None else self.ratio
        return self.target is None or judged <= self.target


def table(figures: Sequence[Figure]) -> str:
    """In Markdown, as the docs have it."""
    rows = [("Work", "Ours", "Floor", "Ratio", "Target", "Rounds"), ("---",) * 6, *map(_row, figures)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def remarks(figure: Figure) -> list[str]:
    lines = [figure.note] if figure.note else []
    for side, cpu, rounds in (
        ("Our", figure.cpu, figure.ours),
        ("The floor's", figure.floor_cpu, figure.floor),
    ):
        if shares := [f"{name} {spent / len(rounds):,.0f}" for name, spent in cpu.most_common() if spent]:
            lines.append(f"{side} CPU in ms per round: {', '.join(shares)}")
    return lines


def percentile(samples: Sequence[float], share: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[share - 1]


def _row(figure: Figure) -> tuple[str, ...]:
    ratio, target = figure.ratio, ""
    if figure.target is not None:
        target = f"{figure.target:g} {figure.unit if figure.absolute or ratio is None else 'times'}"
    return (
        figure.work,
        _spread(figure.ours, figure.unit),
        _spread(figure.floor, figure.unit),
        "" if ratio is None else f"{ratio:.2f}",
        target if figure.is_met else f"{target}, **missed**",
        str(len(figure.ours)),
    )


def _spread(samples: Sequence[float], unit: str) -> str:
    if not samples:
        return ""
    median = f"{_short(statistics.median(samples))} {unit}"
    return median if len(samples) == 1 else f"{median} ({_short(min(samples))} to {_short(max(samples))})"


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
