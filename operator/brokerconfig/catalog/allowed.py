"""Which values of its type a key takes."""

import re
from dataclasses import dataclass

from brokerconfig.catalog.values import Value, has_placeholder, show


@dataclass(frozen=True, slots=True)
class Allowed:
    minimum: int | float | None = None
    maximum: int | float | None = None
    also: tuple[int, ...] = ()
    """Numbers outside the range that have a meaning of their own, such as -1."""
    choices: tuple[str, ...] = ()
    """For text, or for each item of a list."""
    pattern: str = ""
    """A regular expression for the whole text, or for each item of a list."""
    form: str = ""
    """The pattern in words."""
    empty: bool = True
    ordered: bool = True
    """False for a list of choices whose order means nothing to a broker."""

    def spell(self, value: Value) -> Value:
        """The value with each choice in the broker's own letter case, and sorted unless it is `ordered`."""
        if not self.choices or not isinstance(value, str | tuple):
            return value
        spelling = {choice.lower(): choice for choice in self.choices}
        if isinstance(value, str):
            return spelling.get(value.lower(), value)
        items = dict.fromkeys(spelling.get(item.lower(), item) for item in value)
        return tuple(items if self.ordered else sorted(items))

    def objection(self, value: Value) -> str | None:
        """Why the value is not allowed. Text with a placeholder passes until that is filled in."""
        if isinstance(value, bool):
            return None
        if isinstance(value, int | float):
            too_low = self.minimum is not None and value < self.minimum
            is_outside = (
                too_low or (self.maximum is not None and value > self.maximum)
            ) and value not in self.also
            return f"must be {self._range(too_low)}, not {show(value)}" if is_outside else None
        if not value and not self.empty:
            return "must not be empty; give it a value, or remove the key"
        for item in value if isinstance(value, tuple) else (value,):
            if self.choices and item not in self.choices and not has_placeholder(item):
                return f"must be one of {', '.join(map(show, self.choices))}, not {show(item)}"
            if self.pattern and not re.fullmatch(self.pattern, item) and not has_placeholder(item):
                return f"must be {self.form}, not {show(item)}"
        return None

    def _range(self, too_low: bool) -> str:
        # The far end is mostly the limit of a machine word, and only noise.
        if self.minimum is not None and self.maximum is not None and self.maximum - self.minimum < 10**6:
            bound = f"from {self.minimum} to {self.maximum}"
        else:
            bound = f"at least {self.minimum}" if too_low else f"at most {self.maximum}"
        return " or ".join([bound, *map(str, self.also)])
