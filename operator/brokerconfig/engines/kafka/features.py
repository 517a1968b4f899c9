"""Kafka's feature levels, and what we know of them beyond its jars."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources

from brokerconfig.engines.features import FeatureLevel, Features, Release, read_release
from brokerconfig.engines.kafka import config
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.observations import Report

METADATA_VERSION = "metadata.version"
KRAFT_VERSION = "kraft.version"
ELIGIBLE_LEADERS = "eligible.leader.replicas.version"

_FIRST_LEVEL_OF_4_1 = 26
# Only the images whose makers' numbering we know. Anybody else's tag may count their own builds.
_NAMED_BY_RELEASE = re.compile(r"(?:.*/)?(?:apache/kafka(?:-native)?|bitnami(?:legacy|secure)?/kafka):(.+)")
_CONFLUENT = re.compile(r"(?:.*/)?confluentinc/cp-(?:kafka|server):(.+)")
_STRIMZI = re.compile(r"(?:.*/)?strimzi/kafka:.*-kafka-(.+)")


@cache
def known_levels() -> Mapping[str, Sequence[FeatureLevel]]:
    stored = json.loads((resources.files(config) / "data" / "features.json").read_bytes())
    return {
        feature: [
            FeatureLevel(
                entry["level"],
                entry.get("name", str(entry["level"])),
                read_release(entry["since"]) or (0, 0),
                entry.get("needs", {}),
                _irreversible(feature, entry.get("changesFormat", False)),
            )
            for entry in entries
        ]
        for feature, entries in stored.items()
    }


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


def objection(feature: str, reports: Sequence[Report]) -> str:
    if feature == KRAFT_VERSION:
        # Older releases list level 1, since they can be formatted with it.
        tops = (report.features.supported.get(METADATA_VERSION, 0) for report in reports if report.features)
        if any(top < _FIRST_LEVEL_OF_4_1 for top in tops):
            return "a static quorum can become dynamic only on Kafka 4.1 or later; upgrade the nodes first"
    if feature == ELIGIBLE_LEADERS:
        # Kafka drops each broker's own value, and takes a missing default from the active controller's file.
        for report in reports:
            running = report.effective.get(MIN_IN_SYNC, 1)
            if running != report.dynamic_defaults.get(MIN_IN_SYNC, 1):
                return (
                    f"it may replace the brokers' {MIN_IN_SYNC} of {running}, which is not a cluster-wide "
                    f"default; set {MIN_IN_SYNC} in spec.config first"
                )
    return ""


FEATURES = Features("Kafka", known_levels, image_release, objection)
