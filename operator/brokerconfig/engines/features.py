"""Feature levels: what a cluster as a whole has agreed to use, which only new enough brokers can run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.engines.commands import Command
from brokerconfig.engines.observations import Report

Levels = Mapping[str, int]
"""By feature. One that is absent is at level 0."""
Release = tuple[int, int]
"""A broker's major and minor version."""

FILE = "feature-levels"
"""Beside the start script, for it to read."""

_NUMBER = re.compile(r"[0-9]{1,4}")
_RELEASE = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:[.+-].*)?")


def read_release(text: str) -> Release | None:
    found = _RELEASE.fullmatch(text.strip())
    return (int(found[1]), int(found[2])) if found else None


def release_name(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


def highest(all_levels: Iterable[Levels]) -> dict[str, int]:
    found: dict[str, int] = {}
    for levels in all_levels:
        found |= {name: level for name, level in levels.items() if level > found.get(name, 0)}
    return dict(sorted(found.items()))


@dataclass(frozen=True, slots=True)
class FeatureLevel:
    number: int
    name: str
    """As people write it. For most features, the number."""
    since: Release
    """The oldest release with a catalog that can run on it."""
    raised_since: Release
    """The oldest on which a running cluster can be raised to it."""
    needs: Levels = field(default_factory=dict)
    irreversible: str = ""
    """Why a cluster can never go back below it."""


@dataclass(frozen=True, slots=True)
class Features:
    """Raising feature levels, with `Admin.validate_levels` and the command `RaiseLevels`."""

    title: str
    """The broker's name in a sentence."""
    known: Callable[[], Mapping[str, Sequence[FeatureLevel]]]
    """The levels of each feature in any release with a catalog, lowest first."""
    image_release: Callable[[str], Release | None]
    """The release in a container image, if the image's name tells it beyond doubt."""
    objection: Callable[[str, Sequence[Report]], str]
    """Why the brokers, which support a higher level of that feature, must not get it, and what to do."""

    def find(self, feature: str, number: int) -> FeatureLevel | None:
        return next((level for level in self.known().get(feature, ()) if level.number == number), None)

    def number(self, feature: str, text: str) -> int | None:
        """From a level's name or number. A release stands for the highest level that is named after it."""
        if _NUMBER.fullmatch(text):
            return int(text)
        release = read_release(text) if text.replace(".", "").isdigit() else None
        levels = self.known().get(feature, ())
        named = (
            level
            for level in levels
            if text == level.name or (release and read_release(level.name) == release)
        )
        return max((level.number for level in named), default=None)

    def name(self, feature: str, number: int) -> str:
        level = self.find(feature, number)
        return level.name if level else str(number)

    def describe(self, levels: Levels) -> str:
        return ", ".join(f"{feature} {self.name(feature, number)}" for feature, number in levels.items())

    def irreversible(self, feature: str, old: int, new: int) -> str:
        """Why that step cannot be undone; "" if it can."""
        levels = self.known().get(feature, ())
        if not levels or new > levels[-1].number:
            return "it is newer than our catalogs, so assume that there is no way back"
        return next(
            (level.irreversible for level in levels if old < level.number <= new and level.irreversible), ""
        )

    def oldest_release(self, levels: Levels) -> tuple[Release, Levels]:
        """The oldest release that can run on these levels, and those of them that need it."""
        needed = {
            feature: max(level.since for level in reached)
            for feature, number in levels.items()
            if (reached := [level for level in self.known().get(feature, ()) if level.number <= number])
        }
        oldest = max(needed.values(), default=(0, 0))
        return oldest, {feature: levels[feature] for feature, since in needed.items() if since == oldest}

    def render(self, in_force: Levels, first: Levels) -> str:
        """The oldest release that may start, and the levels with which a new cluster begins."""
        oldest, because = self.oldest_release(in_force)
        lines = [f"oldest {release_name(oldest)}", f"because {self.describe(because)}"] if because else []
        lines += (f"first {feature}={level}" for feature, level in first.items())
        return "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True, slots=True)
class RaiseLevels(Command):
    """All of them or none. The brokers refuse to lower a level by this call."""

    levels: Levels
    description: str

    def action(self) -> str:
        return f"raise {self.description}"
