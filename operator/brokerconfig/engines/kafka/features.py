"""Kafka's feature levels, and what we know of them beyond its jars."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

from brokerconfig.engines.features import FeatureLevel, Features, Levels, Release, read_release
from brokerconfig.engines.kafka import BROKER, config
from brokerconfig.engines.kafka.config.addresses import items
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.observations import Report

METADATA_VERSION = "metadata.version"
KRAFT_VERSION = "kraft.version"
ELIGIBLE_LEADERS = "eligible.leader.replicas.version"

_QUORUM_UPGRADES_SINCE = (4, 1)
_FIRST_LEVEL_OF_4_1 = 26
# Only the images whose makers' numbering we know. Anybody else's tag may count their own builds.
_NAMED_BY_RELEASE = re.compile(r"(?:.*/)?(?:apache/kafka(?:-native)?|bitnami(?:legacy|secure)?/kafka):(.+)")
_CONFLUENT = re.compile(r"(?:.*/)?confluentinc/cp-(?:kafka|server):(.+)")
_STRIMZI = re.compile(r"(?:.*/)?strimzi/kafka:.*-kafka-(.+)")


@cache
def known_levels() -> Mapping[str, Sequence[FeatureLevel]]:
    stored = json.loads((resources.files(config) / "data" / "features.json").read_bytes())
    return {feature: [_level(feature, entry) for entry in entries] for feature, entries in stored.items()}


def _level(feature: str, entry: Mapping[str, Any]) -> FeatureLevel:
    number, since = entry["level"], read_release(entry["since"]) or (0, 0)
    return FeatureLevel(
        number,
        entry.get("name", str(number)),
        since,
        _QUORUM_UPGRADES_SINCE if feature == KRAFT_VERSION else since,
        entry.get("needs", {}),
        _irreversible(feature, entry.get("changesFormat", False)),
    )


def _irreversible(feature: str, changes_format: bool) -> str:
    if feature == KRAFT_VERSION:
        return "a dynamic quorum cannot become static again"
    return "it changes the format of the cluster's metadata" if changes_format else ""


def image_release(image: str) -> Release | None:
    name = image.partition("@")[0]
    if found := _NAMED_BY_RELEASE.fullmatch(name) or _STRIMZI.fullmatch(name):
        return read_release(found[1])
    # Confluent Platform 7.x has Kafka 3.x, and 8.x has 4.x.
    if (found := _CONFLUENT.fullmatch(name)) and (platform := read_release(found[1])):
        return (platform[0] - 4, platform[1]) if platform[0] in (7, 8) else None
    return None


def raisable(supported: Levels, finalized: Levels) -> Levels:
    """Kafka 3.9 and 4.0 list kraft.version 1, since they can be formatted with it. They cannot raise it."""
    if supported.get(METADATA_VERSION, 0) >= _FIRST_LEVEL_OF_4_1:
        return supported
    return {**supported, KRAFT_VERSION: finalized.get(KRAFT_VERSION, 0)}


def objection(feature: str, reports: Sequence[Report]) -> str:
    brokers = (own.effective for own in reports if BROKER in items(own.effective.get("process.roles")))
    running = {values.get(MIN_IN_SYNC) for values in brokers}
    if feature == ELIGIBLE_LEADERS and len(running) > 1:
        return f"it takes one {MIN_IN_SYNC} for all brokers, and theirs differ; set that in spec.config first"
    return ""


FEATURES = Features("Kafka", known_levels, image_release, objection)
