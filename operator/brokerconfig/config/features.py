"""Reads `spec.features`, and checks it and `spec.version` against the levels that are in force."""

import re
from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.features import FeatureLevel, Features, Levels, Release, read_release, release_name
from brokerconfig.engines.interface import Engine
from brokerconfig.state.ledger import Ledger

_NAME = re.compile(r"[a-z][a-z0-9._-]*")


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
        number = features.number(feature, text)
        level = None if number is None else features.find(feature, number)
        if isinstance(written, float):
            message = "is a number, which cannot tell 4.1 from 4.10; put it in quotes, or use --set-string"
            faults.append(Finding(path_of(feature), message))
        elif level is None and number is not None and release > newest and _NAME.fullmatch(feature):
            levels[feature] = number  # only the brokers know the levels of so new a release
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


def above(levels: Levels, others: Levels) -> dict[str, int]:
    return {feature: level for feature, level in levels.items() if level > others.get(feature, 0)}


def check_edit(engine: Engine, spec: ClusterSpec, wanted: Levels, ledger: Ledger) -> Iterator[Finding]:
    """Only what differs from the last valid spec: levels that somebody else has raised must block no edit."""
    features, earlier, in_force = engine.features, ledger.valid_spec, ledger.levels_to_support
    if features is None or earlier is None:
        return
    before = earlier.get("features") or {}
    edited = {
        feature: level for feature, level in wanted.items() if spec.features[feature] != before.get(feature)
    }
    yield from lowered(features, edited, in_force)
    release = read_release(spec.version)
    if (
        release
        and release != read_release(earlier["version"])
        and (why := _too_old(features, release, in_force))
    ):
        oldest = release_name(features.oldest_release(in_force)[0])
        yield Finding("spec.version", f'{why}; use "{oldest}" or later')


def unmet_needs(features: Features, spec: ClusterSpec, feature: str, number: int, in_force: Levels) -> str:
    """Why a running cluster cannot be raised to that level. A level that is not known may be high enough."""
    level, release = features.find(feature, number), read_release(spec.version)
    if level is None or not in_force:
        return ""
    if release and level.since < level.raised_since and release < level.raised_since:
        return (
            f"a running cluster can be raised to {level.name} only on {features.title} "
            f"{release_name(level.raised_since)} or later; upgrade the brokers and spec.version first"
        )
    for other, least in level.needs.items():
        asked = features.number(other, str(spec.features.get(other, "")).strip()) or 0
        if 0 < max(asked, in_force.get(other, 0)) < least:
            return f"needs {features.describe({other: least})} or higher; raise that in spec.features too"
    return ""


def image_too_old(features: Features, image: str, in_force: Levels) -> str:
    """Why no broker can start on the image, and the fix; "" if one can, or if the name does not tell."""
    release = features.image_release(image)
    if not (release and (why := _too_old(features, release, in_force))):
        return ""
    oldest = release_name(features.oldest_release(in_force)[0])
    return f"the image {image} is too old: {why}; use an image of {features.title} {oldest} or later"


def _too_old(features: Features, release: Release, in_force: Levels) -> str:
    oldest, because = features.oldest_release(in_force)
    # The catalogs do not say which levels came with the releases before their first.
    first = min(level.since for levels in features.known().values() for level in levels)
    if max(release, first) >= oldest:
        return ""
    broker = f"{features.title} {release_name(release)}"
    return f"{broker} cannot run on {features.describe(because)}, which is in force"
