"""FluxMQ's side of `QueueRules`."""

import re
from collections.abc import Collection, Iterator, Sequence
from types import MappingProxyType

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import INT64_MAX, Value, same, show
from brokerconfig.engines.fluxmq.config import durations, rules
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.rules import NEVER_SYNCED
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.keys import DURABILITY, TOPICS
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import (
    UNLIMITED,
    Kept,
    Portable,
    QueueRules,
    Reference,
    RestartKeys,
    Retaining,
    Routing,
    Translation,
    queue_key,
)
from brokerconfig.wording import some_of

_LEVEL = r"(?:\+|[^/+#\x00-\x1f\x7f\ud800-\udfff]*)"
_FILTER = re.compile(rf"(?!\$share/|$)(?:{_LEVEL}/)*(?:{_LEVEL}|#)")
# The topic filters are written into every node's file.
_LONGEST_TOPICS = 4096


class FluxRestartKeys(RestartKeys):
    implied: Values = MappingProxyType({keys.DURABLE: True})

    def defaults(self, queue: str) -> Values:
        return keys.defaults(queue, only_stored=True)

    def is_set_by_creation(self, key: str) -> bool:
        return key == TOPICS

    def lacking(self, report: Report, queue: str, wanted: Values) -> Iterator[str]:
        stored = report.queues.get(queue, {})
        for key, value in wanted.items() if stored and not stored[keys.REPLICATED] else ():
            has = stored.get(key)
            if key == DURABILITY:
                has = (has or default_durability(report)) if value else (has or "")
            if not same(has, value):
                yield key

    def seal(self, replicas: int) -> Values:
        """A replicated queue gets its definition back from its peers, whatever a node starts on."""
        return {keys.REPLICATED: True} if replicas > 1 else {}

    def constraints(self, report: Report) -> Values:
        """The broker itself checks only the queues in its file."""
        return {
            queue_key(name, keys.REPLICATED): True
            for name, stored in report.queues.items()
            if stored[keys.REPLICATED] and stored.get(DURABILITY) == ""
        }


class FluxRouting(Routing):
    def outlets(self, values: Values) -> Values:
        return {keys.DLQ_TOPIC: values[keys.DLQ_TOPIC]} if keys.DLQ_TOPIC in values else {}

    def references(self, values: Values) -> Iterator[Reference]:
        for topic in _topics(values):
            root, _, rest = topic.partition("/")
            name = rest.partition("/")[0]
            # A wildcard, or a topic outside $queue/, can match anybody's messages.
            yield Reference(TOPICS, topic, name if root == "$queue" and keys.NAME.fullmatch(name) else "*")
        if target := str(values.get(keys.DLQ_TOPIC, "")):
            yield Reference(keys.DLQ_TOPIC, target, target.removeprefix(keys.DLQ_PREFIX))


class FluxRetaining(Retaining):
    keys: Collection[str] = (keys.MAX_AGE, keys.MAX_BYTES)

    def keeps(self, values: Values) -> Kept:
        age_ms = keys.limit_of(keys.MAX_AGE, values) / durations.MILLISECOND
        return Kept(age_ms, keys.limit_of(keys.MAX_BYTES, values), keys.MAX_AGE, keys.MAX_BYTES)


class FluxQueueRules(QueueRules):
    restart_keys: RestartKeys | None = FluxRestartKeys()
    routing: Routing | None = FluxRouting()
    retaining: Retaining | None = FluxRetaining()
    only_partitions: int | None = 1

    catalog = staticmethod(keys.queue_catalog)
    discards = staticmethod(keys.discards)

    def check_name(self, name: str) -> str | None:
        if name == keys.OWN_QUEUE:
            return f"{name} is the operator's own queue; choose another name"
        if not keys.NAME.fullmatch(name):
            return (
                f"{show(name)} becomes a directory and a topic level; use at most 200 letters, digits, "
                "'.', '_' and '-', and begin with neither '.' nor '-'"
            )
        return None

    def check_pattern(self, glob: str) -> str | None:
        if keys.NAME.fullmatch(re.sub(r"[*?]", "x", glob)):
            return None
        return f"{show(glob)} can match no queue; use letters, digits, '.', '_', '-', * and ?"

    def translate(self, portable: Portable) -> Iterator[Translation | Finding]:
        if (portable.partitions or 1) > 1:
            yield Finding("spec.partitions", "a FluxMQ queue is one log on each node; remove it")
        if (portable.replicas or 1) > 10:
            yield Finding("spec.replicas", "must be at most 10")
        if portable.topics:
            yield Translation("spec.topics", TOPICS, tuple(sorted(portable.topics)))
        if portable.max_age_ms is not None:
            yield Translation("spec.retention.maxAge", keys.MAX_AGE, keys.age_of(portable.max_age_ms))
        if portable.max_bytes is not None:
            limit = UNLIMITED if portable.max_bytes == INT64_MAX else portable.max_bytes
            yield Translation("spec.retention.maxBytes", keys.MAX_BYTES, limit)
        if portable.durability:
            yield Translation("spec.durability", DURABILITY, portable.durability)

    def check(self, catalog: Catalog, values: Values, replicas: int | None) -> list[Finding]:
        topics = _topics(values)
        problems = [
            f"{show(topic)} is not a topic filter; + and # must be whole levels, # the last, "
            "and none is $share"
            for topic in topics
            if not _FILTER.fullmatch(topic)
        ]
        if TOPICS in values and not topics:
            problems.append("a queue needs a topic; give it one, or remove the key")
        if len(ascii(topics)) > _LONGEST_TOPICS:
            problems.append(f"the topics are longer than {_LONGEST_TOPICS} bytes in all; use wildcards")
        faults = [finding(problem, TOPICS) for problem in problems]
        if (replicas or 1) > 1 and values.get(DURABILITY) == "fsync":
            faults.append(finding(f"{NEVER_SYNCED}; write buffered, or spec.replicas: 1", DURABILITY))
        return faults

    def cautions(self, values: Values, replicas: int | None) -> list[Finding]:
        found = []
        if captured := [topic for topic in _topics(values) if not topic.startswith("$queue/")]:
            message = (
                f"{some_of(captured)} is outside $queue/, so FluxMQ acknowledges first and stores in the "
                "background: a burst or a crash drops messages, whatever the durability"
            )
            found.append(finding(message, TOPICS))
        if (replicas or 1) > 1:
            found.append(Finding("spec.replicas", rules.RAFT_RISK))
        return found

    def check_tenant(self, values: Values) -> list[Finding]:
        """No live key reaches beyond its queue. The others take a restart, which a tenant never causes."""
        return []

    def misfit(self, values: Values, replicas: int | None, inherited: Values, brokers: int) -> Finding | None:
        if (replicas or 1) == 1:
            return None
        if values.get(DURABILITY, inherited[DURABILITY]) == "fsync":
            origin = "" if DURABILITY in values else f", which it inherits from {rules.DURABILITY}"
            return Finding("spec.durability", f"{NEVER_SYNCED}{origin}; write buffered, or spec.replicas: 1")
        if not inherited[rules.RAFT]:
            return Finding(
                "spec.replicas", f"without {rules.RAFT} FluxMQ stores one copy; set that key, or write 1"
            )
        if brokers and replicas != brokers:
            return Finding(
                "spec.replicas", f"FluxMQ copies a queue to every node or to none; write {brokers} or 1"
            )
        return None

    def most_replicas(self, nodes: Sequence[Node]) -> int:
        return len(nodes)

    def broker_key(self, version: str, key: str) -> str:
        return rules.DURABILITY if key == DURABILITY else ""

    def inherited(self, version: str, broker_values: Values) -> Values:
        catalog = broker_catalog(version)
        return {
            DURABILITY: str(catalog.effective(rules.DURABILITY, broker_values)),
            keys.MAX_AGE: keys.USUAL_AGE,
            rules.RAFT: bool(broker_values.get(rules.RAFT)),
        }


def default_durability(report: Report) -> Value | None:
    return broker_catalog().effective(rules.DURABILITY, report.started) if report.marker else None


def _topics(values: Values) -> tuple[str, ...]:
    topics = values.get(TOPICS)
    return topics if isinstance(topics, tuple) else ()
