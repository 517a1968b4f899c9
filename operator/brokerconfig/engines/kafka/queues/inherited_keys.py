"""Kafka checks a topic's keys together with those that it inherits from the brokers."""

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka.config import rules
from brokerconfig.engines.kafka.discards.keys import INHERITED_FROM
from brokerconfig.engines.nodes import Values

CHECKED_ONLY = {
    "local.retention.ms": "log.local.retention.ms",
    "local.retention.bytes": "log.local.retention.bytes",
    "remote.copy.lag.ms": "log.remote.copy.lag.ms",
    "remote.copy.lag.bytes": "log.remote.copy.lag.bytes",
    "max.compaction.lag.ms": "log.cleaner.max.compaction.lag.ms",
}
"""The broker's key for each topic key that only this check needs. It keeps that name in `inherited`."""

_SOURCES = {**INHERITED_FROM, **CHECKED_ONLY}
_WITH_RULES = frozenset({"remote.storage.enable", "min.compaction.lag.ms", "max.compaction.lag.ms"})


def refusal(catalog: Catalog, values: Values, inherited: Values) -> Finding | None:
    if _WITH_RULES.isdisjoint(values):
        return None
    names = {key: CHECKED_ONLY.get(key, key) for key in _SOURCES if key not in values}
    passed = {key: inherited[name] for key, name in names.items() if name in inherited}
    for fault in rules.check_topic(catalog, {**passed, **values}):
        own = [key for key in fault.keys if key in values]
        origins = [f"{key} from the brokers' {_SOURCES[key]}" for key in fault.keys if key in passed]
        if own and origins:
            message = f"{fault.message}. The topic inherits {' and '.join(origins)}"
            return Finding(f"spec.config.{own[0]}", message)
    return None
