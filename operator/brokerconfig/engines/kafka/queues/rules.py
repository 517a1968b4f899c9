"""Kafka's side of `QueueRules`."""

from collections.abc import Iterator, Sequence

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import INT64_MAX
from brokerconfig.engines.kafka import BROKER, retention
from brokerconfig.engines.kafka.config import catalogs, log_rules, rules
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.kafka.queues import names, tenant_keys
from brokerconfig.engines.kafka.queues.reassignment import KafkaReassignment
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.queues import Portable, QueueRules, Reassignment, Retaining, Translation

INHERITED_FROM = {**retention.INHERITED_FROM, MIN_IN_SYNC: MIN_IN_SYNC}

_DEFAULT_REPLICAS = "default.replication.factor"
_UNCLEAN = "unclean.leader.election.enable"

# The controller lays out every partition in memory before it checks their number.
_MOST_PARTITIONS = 100_000
_MOST_REPLICAS = 2**15 - 1
_CHECKED_ONLY = {
    "local.retention.ms": "log.local.retention.ms",
    "local.retention.bytes": "log.local.retention.bytes",
    "remote.copy.lag.ms": "log.remote.copy.lag.ms",
    "remote.copy.lag.bytes": "log.remote.copy.lag.bytes",
    "max.compaction.lag.ms": "log.cleaner.max.compaction.lag.ms",
}
"""The broker's key for each topic key that only this check needs. It keeps that name in `inherited`."""

_SOURCES = {**retention.INHERITED_FROM, **_CHECKED_ONLY}
_WITH_RULES = frozenset({"remote.storage.enable", "min.compaction.lag.ms", "max.compaction.lag.ms"})


class KafkaTopicRules(QueueRules):
    reassignment: Reassignment | None = KafkaReassignment()
    retaining: Retaining | None = retention.KafkaRetaining()

    catalog = staticmethod(catalogs.topic_catalog)
    check_name = staticmethod(names.check_name)
    check_pattern = staticmethod(names.check_pattern)
    discards = staticmethod(retention.of_topic)
    collision_key = staticmethod(names.folded)
    check_tenant = staticmethod(tenant_keys.check_tenant)
    check_change = staticmethod(log_rules.check_tiered_change)

    def translate(self, portable: Portable) -> Iterator[Translation | Finding]:
        if (portable.partitions or 0) > _MOST_PARTITIONS:
            yield Finding("spec.partitions", f"must be at most {_MOST_PARTITIONS}")
        if (portable.replicas or 0) > _MOST_REPLICAS:
            yield Finding("spec.replicas", f"must be at most {_MOST_REPLICAS}")
        if portable.topics:
            yield Finding("spec.topics", "a Kafka topic is the queue itself, and has no bindings; remove it")
        if portable.max_age_ms is not None:
            yield Translation("spec.retention.maxAge", "retention.ms", portable.max_age_ms)
        if portable.max_bytes is not None:
            yield Translation("spec.retention.maxBytes", "retention.bytes", portable.max_bytes)
        if portable.durability:
            every = 1 if portable.durability == "fsync" else INT64_MAX
            yield Translation("spec.durability", "flush.messages", every)

    def check(self, catalog: Catalog, values: Values, replicas: int | None) -> list[Finding]:
        faults = rules.check_topic(catalog, values)
        minimum = values.get(MIN_IN_SYNC)
        if replicas and isinstance(minimum, int) and minimum > replicas:
            message = (
                f"{MIN_IN_SYNC} ({minimum}) is above the number of replicas ({replicas}); "
                "lower it, or raise spec.replicas"
            )
            faults.append(finding(message, MIN_IN_SYNC))
        return faults

    def cautions(self, values: Values, replicas: int | None) -> list[Finding]:
        message = "lets a replica that lags become leader, which drops acknowledged records"
        return [finding(message, _UNCLEAN)] if values.get(_UNCLEAN) else []

    def interruption(self, values: Values, replicas: int | None) -> Finding | None:
        count, minimum = replicas or values.get(_DEFAULT_REPLICAS), values.get(MIN_IN_SYNC, 1)
        if not isinstance(count, int) or not isinstance(minimum, int) or count > minimum:
            return None
        if count == 1:
            return finding("a topic with one replica can never spare its broker; set spec.replicas higher")
        message = (
            f"a topic with {count} replicas and {MIN_IN_SYNC} {minimum} can never spare a broker; "
            f"raise spec.replicas, or set {MIN_IN_SYNC} to {count - 1}"
        )
        return finding(message, MIN_IN_SYNC)

    def misfit(self, values: Values, replicas: int | None, inherited: Values, brokers: int) -> Finding | None:
        return log_rules.check_tiered_system(values, inherited)

    def refusal(self, catalog: Catalog, values: Values, inherited: Values) -> Finding | None:
        """Kafka checks a topic's keys together with those that it inherits from the brokers."""
        if _WITH_RULES.isdisjoint(values):
            return None
        names = {key: _CHECKED_ONLY.get(key, key) for key in _SOURCES if key not in values}
        passed = {key: inherited[name] for key, name in names.items() if name in inherited}
        for fault in rules.check_topic(catalog, {**passed, **values}):
            own = [key for key in fault.keys if key in values]
            origins = [f"{key} from the brokers' {_SOURCES[key]}" for key in fault.keys if key in passed]
            if own and origins:
                message = f"{fault.message}. The topic inherits {' and '.join(origins)}"
                return Finding(f"spec.config.{own[0]}", message)
        return None

    def most_replicas(self, nodes: Sequence[Node]) -> int:
        return sum(BROKER in node.roles for node in nodes)

    def broker_key(self, version: str, key: str) -> str:
        return catalogs.broker_keys_of_topic_keys(version).get(key, "")

    def inherited(self, version: str, broker_values: Values) -> Values:
        catalog = catalogs.broker_catalog(version)
        found = {key: catalog.effective(source, broker_values) for key, source in INHERITED_FROM.items()}
        for key in (_DEFAULT_REPLICAS, log_rules.TIERED_SYSTEM, *_CHECKED_ONLY.values()):
            found[key] = catalog.effective(key, broker_values)
        return {key: value for key, value in found.items() if value is not None}
