"""Finds the settings that queues with a common prefix share, so that one pattern can hold them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.values import same
from brokerconfig.engines.nodes import Values

FEWEST_QUEUES = 3
# The operator holds each queue against each pattern.
MOST_PATTERNS = 100

_SEPARATOR = re.compile(r"[^A-Za-z0-9](?=[A-Za-z0-9])")
_MEANINGFUL = re.compile(r"(?=.*[A-Za-z]{2})[^*?\[]+")


@dataclass(frozen=True, slots=True)
class Pattern:
    prefix: str
    values: Values
    queues: Sequence[str]

    @property
    def glob(self) -> str:
        return f"{self.prefix}*"


def fold(queues: Mapping[str, Values], usable: Callable[[str, Values], Values]) -> list[Pattern]:
    """Each pattern has only values that all of its queues have, and no key of a pattern around it.

    `queues` has every queue that a pattern could reach. `usable` gives the part of some values that a pattern
    with that glob may have.
    """
    groups: dict[str, list[str]] = {prefix: [] for name in queues for prefix in _prefixes(name)}
    lengths = sorted({len(prefix) for prefix in groups})
    for name in sorted(queues):
        # Not by the name's own prefixes: a.* also matches a..b, and a. itself.
        for length in (length for length in lengths if length <= len(name)):
            if (group := groups.get(name[:length])) is not None:
                group.append(name)
    # Of the prefixes that reach the same queues, the longest reaches the fewest that are made later.
    narrowest = {(names[0], len(names)): prefix for prefix, names in sorted(groups.items())}

    patterns: dict[str, Pattern] = {}
    for prefix in sorted(prefix for (_, count), prefix in narrowest.items() if count >= FEWEST_QUEUES):
        around = (patterns.get(prefix[:length]) for length in range(len(prefix)))
        taken = {key for outer in around if outer for key in outer.values}
        shared = {key: value for key, value in queues[groups[prefix][0]].items() if key not in taken}
        for name in groups[prefix]:
            shared = {key: value for key, value in shared.items() if same(queues[name].get(key), value)}
            if not shared:
                break
        if shared and (values := usable(f"{prefix}*", shared)):
            patterns[prefix] = Pattern(prefix, values, groups[prefix])
    by_saving = sorted(patterns.values(), key=lambda pattern: -len(pattern.values) * len(pattern.queues))
    return sorted(by_saving[:MOST_PATTERNS], key=lambda pattern: pattern.prefix)


def _prefixes(name: str) -> Iterator[str]:
    """Each ends in punctuation, and has a word in it."""
    return filter(_MEANINGFUL.fullmatch, (name[: found.end()] for found in _SEPARATOR.finditer(name)))
