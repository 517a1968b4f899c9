"""Sizes and times with a suffix, such as 50Mi and 1h30m."""

import enum
import re
from fractions import Fraction


class Unit(enum.Enum):
    BYTES = "bytes"
    BYTES_PER_SECOND = "bytes per second"
    NANOSECONDS = "nanoseconds"
    MILLISECONDS = "milliseconds"
    SECONDS = "seconds"
    MINUTES = "minutes"
    HOURS = "hours"

    @property
    def example(self) -> str:
        return "a time such as 30s or 3d" if self in _UNIT_SUFFIX else "a size such as 50Mi"


# No lower-case m: to Kubernetes it is a thousandth, to the JVM 2**20.
_BYTES = {"B": 1, "k": 1000, "kB": 1000}
for _power, _letter in enumerate("KMGTP", start=1):
    _BYTES |= dict.fromkeys((_letter, f"{_letter}B"), 1000**_power)
    _BYTES |= dict.fromkeys((f"{_letter}i", f"{_letter}iB"), 1024**_power)

_SECOND = 10**9
_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "h": 3600 * _SECOND,
    "d": 24 * 3600 * _SECOND,
    "w": 7 * 24 * 3600 * _SECOND,
}
_UNIT_SUFFIX = {
    Unit.NANOSECONDS: "ns",
    Unit.MILLISECONDS: "ms",
    Unit.SECONDS: "s",
    Unit.MINUTES: "m",
    Unit.HOURS: "h",
}

_TIMES_SHOWN = ("d", "h", "m", "s", "ms", "us", "ns")
_SIZES_SHOWN = ("k", "Ki", "M", "Mi", "G", "Gi", "T", "Ti", "P", "Pi")

_TERM = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?([A-Za-z]{1,3}) ?")
_TERMS = re.compile(f"(?:{_TERM.pattern}){{1,8}}")


def amount(text: str, unit: Unit) -> Fraction | None:
    """How many of `unit` the text stands for; None if it is no size or time of that kind."""
    if not _TERMS.fullmatch(text):
        return None
    terms = _TERM.findall(text)
    if unit in _UNIT_SUFFIX:
        factors, divisor = _NANOSECONDS, _NANOSECONDS[_UNIT_SUFFIX[unit]]
    elif len(terms) == 1:
        factors, divisor = _BYTES, 1
    else:
        return None
    if any(suffix not in factors for _, suffix in terms):
        return None
    parts = (
        (Fraction(number) if "." in number else int(number)) * factors[suffix] for number, suffix in terms
    )
    return Fraction(sum(parts), divisor)


def spell(count: int, unit: Unit, largest_time: str = "d") -> str:
    """A positive amount as people write it, such as 30d or 50Mi. `amount` reads it back exactly."""
    if unit not in _UNIT_SUFFIX:
        exact = (suffix for suffix in _SIZES_SHOWN if count % _BYTES[suffix] == 0)
        suffix = max(exact, key=_BYTES.__getitem__, default="")
        return f"{count // _BYTES.get(suffix, 1)}{suffix}"
    rest, text = count * _NANOSECONDS[_UNIT_SUFFIX[unit]], ""
    for suffix in _TIMES_SHOWN[_TIMES_SHOWN.index(largest_time) :]:
        whole, rest = divmod(rest, _NANOSECONDS[suffix])
        text += f"{whole}{suffix}" if whole else ""
    return text
