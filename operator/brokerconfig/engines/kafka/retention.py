"""The keys whose change lets a broker delete records that it would have kept."""

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.traits import unit_of
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Kept, Retaining

MAX_AGE = "retention.ms"
MAX_BYTES = "retention.bytes"
POLICY = "cleanup.policy"
TIERED = "remote.storage.enable"
COMPACTION_DELAYS = ("min.compaction.lag.ms", "delete.retention.ms")
# Two switches that only a broker has. They are listed among a topic's keys under their own names.
CLEANER = "log.cleaner.enable"
TIERING = "remote.log.storage.system.enable"
OFFSETS_AGE = "offsets.retention.minutes"

INHERITED_FROM = {
    MAX_AGE: "log.retention.ms",
    MAX_BYTES: "log.retention.bytes",
    POLICY: "log.cleanup.policy",
    **{key: f"log.cleaner.{key}" for key in COMPACTION_DELAYS},
}
"""The broker's key for each of a topic's."""
UNLIMITED: Values = {INHERITED_FROM[MAX_AGE]: -1, INHERITED_FROM[MAX_BYTES]: -1}
# Kafka deletes whole segments, by their newest timestamp, which a producer may set ahead.
_BY_AGE = (MAX_AGE, "segment.ms", "message.timestamp.after.max.ms", "message.timestamp.difference.max.ms")
_BY_SIZE = (MAX_BYTES, "segment.bytes")
_OF_A_BROKER = {**INHERITED_FROM, CLEANER: CLEANER, TIERING: TIERING}


def of_topic(before: Values, after: Values) -> list[Finding]:
    return [
        finding(
            f"{key} {show(before.get(key), unit_of(key))} -> {show(after.get(key), unit_of(key))} {effect}",
            key,
        )
        for key, effect in _effects(before, after)
    ]


class KafkaRetaining(Retaining):
    keys: Collection[str] = (POLICY, *_BY_AGE, *_BY_SIZE)

    def keeps(self, values: Values) -> Kept:
        # As when a topic is read: a cleanup policy that the cluster does not show is taken to delete.
        if "delete" not in addresses.items(values.get(POLICY, ("delete",))):
            return Kept(math.inf, math.inf, POLICY, POLICY)
        (age, age_key), (size, size_key) = (_most(values, keys) for keys in (_BY_AGE, _BY_SIZE))
        return Kept(age, size, age_key, size_key)


def _most(values: Values, keys: Sequence[str]) -> tuple[float, str]:
    """The first key is the limit. The others count only where the topic sets them."""
    amounts = [(limit({**values, POLICY: ("delete",)}, keys[0]), keys[0])]
    amounts += ((value, key) for key in keys[1:] if isinstance(value := values.get(key), int))
    return max(amounts, key=lambda found: found[0])


def of_broker(catalog: Catalog, before: Values, after: Values) -> list[str]:
    """A topic may have a cleanup policy or a remote tier of its own, so each kind of topic is tried."""
    was, now = passed_to_topics(catalog, before), passed_to_topics(catalog, after)
    topics: list[Values] = [{}, {POLICY: ("delete", "compact"), TIERED: True}]
    found = {key for own in topics for key, _ in _effects({**was, **own}, {**now, **own})}
    offsets = [OFFSETS_AGE] if offsets_age(catalog, after) < offsets_age(catalog, before) else []
    return sorted([*(_OF_A_BROKER[key] for key in found), *offsets])


def offsets_age(catalog: Catalog, broker_values: Values) -> timedelta:
    """A group whose offsets expire may skip what it has not read, and no longer holds a discard."""
    return timedelta(minutes=int(str(catalog.effective(OFFSETS_AGE, broker_values))))


def passed_to_topics(catalog: Catalog, broker_values: Values) -> dict[str, Value]:
    found = {key: catalog.effective(source, broker_values) for key, source in _OF_A_BROKER.items()}
    return {key: value for key, value in found.items() if value is not None}


def limit(values: Values, key: str) -> float:
    """The limit of age or size. It applies only to a topic whose cleanup policy deletes."""
    value = values.get(key)
    deletes = "delete" in addresses.items(values.get(POLICY))
    return value if deletes and isinstance(value, int) and value >= 0 else math.inf


def compacts(values: Values) -> bool:
    return "compact" in addresses.items(values.get(POLICY)) and values.get(CLEANER) is not False


def is_tiered(values: Values) -> bool:
    return values.get(TIERED) is True and values.get(TIERING) is not False


def shorter_delays(before: Values, after: Values) -> dict[str, int]:
    """The compaction delays that the change shortens, with their new values."""
    pairs = {key: (before.get(key), after.get(key)) for key in COMPACTION_DELAYS if compacts(after)}
    return {
        key: new
        for key, (old, new) in pairs.items()
        if isinstance(old, int) and isinstance(new, int) and new < old
    }


def _effects(before: Values, after: Values) -> Iterator[tuple[str, str]]:
    had, has = (addresses.items(values.get(POLICY)) for values in (before, after))
    for key in (MAX_AGE, MAX_BYTES):
        if limit(after, key) < limit({**before, POLICY: has}, key):
            yield key, "drops the records beyond the new limit"
    if "delete" in has and "delete" not in had:
        yield POLICY, "drops the records beyond the retention"
    if compacts(after) and not compacts(before):
        yield CLEANER if "compact" in had else POLICY, "keeps only the last record of each key"
    for key in shorter_delays(before, after):
        yield key, "compacts records sooner"
    if is_tiered(before) and not is_tiered(after):
        yield (
            TIERING if after.get(TIERED) is True else TIERED,
            "drops the records that are only in the remote tier",
        )
