"""Reads `spec.features`, and checks it and `spec.version` against the levels that are in force."""

from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.features import FeatureLevel, Features, Levels, read_release, release_name
from brokerconfig.engines.interface import Engine

_HIGHEST_LEVEL = 2**15 - 1


def path_of(feature: str) -> str:
    return f"spec.features[{feature}]"


def read_features(engine: Engine, spec: ClusterSpec) -> tuple[Levels, list[Finding]]:
    if (features := engine.features) is None:
        refusal = Finding("spec.features", f"{engine.name} has no feature levels; remove it")
        return {}, [refusal] if spec.features else []
    newest = read_release(engine.versions[-1]) or (0, 0)
    release = read_release(spec.version) or newest
    levels, faults = {}, []
    for feature, written in sorted(spec.features.items()):
        text, known = str(written).strip(), features.known().get(feature, ())
        level = _find(known, text)
        is_number = text.isascii() and text.isdigit() and len(text) < 6 and int(text) <= _HIGHEST_LEVEL
        if level is None and release > newest and is_number:
            levels[feature] = int(text)  # only the brokers know the levels of so new a release
        elif not known:
            faults.append(
                Finding(path_of(feature), f"is not a feature; {did_you_mean(feature, features.known())}")
            )
        elif level is None:
            fix = "give its number" if release > newest else _choices(known)
            faults.append(Finding(path_of(feature), f"{text!r} is not a known level; {fix}"))
        elif level.since > max(release, read_release(engine.versions[0]) or release):
            message = (
                f"{level.name} needs {features.title} {release_name(level.since)}, but spec.version is "
                f"{spec.version}; upgrade the brokers and spec.version, or ask for a lower level"
            )
            faults.append(Finding(path_of(feature), message))
        else:
            levels[feature] = level.number
    return levels, faults


def _find(known: Sequence[FeatureLevel], text: str) -> FeatureLevel | None:
    """A release stands for the highest level that is named after it."""
    if exact := [level for level in known if text in (level.name, str(level.number))]:
        return exact[0]
    release = read_release(text) if text.replace(".", "").isdigit() else None
    return next((level for level in reversed(known) if release and read_release(level.name) == release), None)


def _choices(known: Sequence[FeatureLevel]) -> str:
    if release := read_release(known[-1].name):
        return f'give a release in quotes, up to "{release_name(release)}"'
    return f"use one of {', '.join(level.name for level in known)}"


def lowered(features: Features, wanted: Levels, in_force: Levels) -> Iterator[Finding]:
    for feature, level in wanted.items():
        if level < (present := in_force.get(feature, 0)):
            message = (
                f"{features.name(feature, level)} is below the level in force, and a level is never lowered; "
                f"set it to {features.name(feature, present)}, or remove it"
            )
            yield Finding(path_of(feature), message)


def unmet_needs(features: Features, wanted: Levels, in_force: Levels) -> Iterator[Finding]:
    for feature, number in wanted.items():
        level = features.find(feature, number)
        for other, least in level.needs.items() if level else ():
            if max(wanted.get(other, 0), in_force.get(other, 0)) < least:
                needed = features.describe({other: least})
                yield Finding(path_of(feature), f"needs {needed} or higher; raise that in spec.features too")


def version_too_old(features: Features, version: str, in_force: Levels) -> Iterator[Finding]:
    oldest, because = features.oldest_release(in_force)
    if (release := read_release(version)) and release < oldest:
        message = (
            f"{features.title} {version} cannot run on {features.describe(because)}, which is in force; "
            f'use "{release_name(oldest)}" or later'
        )
        yield Finding("spec.version", message)
