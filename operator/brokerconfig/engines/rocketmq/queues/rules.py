"""RocketMQ's side of `QueueRules`."""

from collections.abc import Iterator, Sequence

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.queues import Portable, QueueRules
from brokerconfig.engines.rocketmq.attaching import memo_of
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME, undotted
from brokerconfig.engines.rocketmq.config.traits import INHERIT
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.queues import keys, names
from brokerconfig.engines.rocketmq.roles import BROKER, ROLE_KEY, is_external, role_of

# Every route lists each queue, and every client keeps state for it.
_MOST_PARTITIONS = 1024
_COMPACTION = "enableCompaction"
_MIXED = "enableMixedMessageType"


class RocketMQTopicRules(QueueRules):
    catalog = staticmethod(keys.topic_catalog)
    discards = staticmethod(keys.discards)
    check_name = staticmethod(names.check_name)
    check_pattern = staticmethod(names.check_pattern)

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour

    def reserved(self, cluster: str, nodes: Sequence[Node], declared: Values) -> set[str]:
        if any(map(is_external, nodes)):
            known = (memo.identity for memo in map(memo_of, nodes) if memo)
            named = ({CLUSTER_NAME: one.cluster, "brokerName": one.group, **declared} for one in known)
            return {name for values in named for name in names.own_topics(values)}
        values = {CLUSTER_NAME: undotted(cluster), **declared}
        groups = {undotted(node.group) for node in nodes if role_of(node) == BROKER}
        return {name for group in groups for name in names.own_topics({**values, "brokerName": group})}

    def translate(self, portable: Portable) -> Iterator[Finding]:
        refused = (
            ("retention.maxAge", portable.max_age_ms, keys.NO_SUCH_SETTING["retention"]),
            ("retention.maxBytes", portable.max_bytes, keys.NO_SUCH_SETTING["size"]),
            ("replicas", portable.replicas, keys.NO_SUCH_SETTING["replicas"]),
            ("durability", portable.durability, keys.NO_SUCH_SETTING["durability"]),
            ("topics", portable.topics, keys.NO_SUCH_SETTING["topics"]),
        )
        yield from (Finding(f"spec.{name}", why) for name, value, why in refused if value is not None)
        if (portable.partitions or 0) > _MOST_PARTITIONS:
            yield Finding(
                "spec.partitions", f"counts the queues on each master, and must be at most {_MOST_PARTITIONS}"
            )

    def check(self, catalog: Catalog, values: Values, replicas: int | None) -> list[Finding]:
        return []

    def check_tenant(self, values: Values) -> Iterator[Finding]:
        permission = values.get(keys.PERMISSION)
        if isinstance(permission, int) and permission & INHERIT:
            message = (
                f"only the cluster's namespace may set {permission}, since with the inherit bit a producer "
                "can create topics of any name from this one; write RW, R or W"
            )
            yield finding(message, keys.PERMISSION)
        if values.get("cleanup.policy") == "COMPACTION":
            message = (
                "only the cluster's namespace may set COMPACTION, since the topic then has files of its own "
                "on each broker's disk, which fileReservedTime does not limit; remove it"
            )
            yield finding(message, "cleanup.policy")

    def misfit(self, values: Values, replicas: int | None, inherited: Values, brokers: int) -> Finding | None:
        if values.get("cleanup.policy") == "COMPACTION" and inherited.get(_COMPACTION) is False:
            return Finding(
                "spec.config.cleanup.policy",
                f"without {_COMPACTION} a broker takes COMPACTION, and still "
                f"deletes the messages by age; set {_COMPACTION}: true in the BrokerCluster's spec.config",
            )
        return None

    def refusal(self, catalog: Catalog, values: Values, inherited: Values) -> Finding | None:
        is_refused = self._flavour.obeys_mixed_switch and inherited.get(_MIXED) is False
        if values.get(keys.MESSAGE_TYPE) == "MIXED" and is_refused:
            return Finding(
                f"spec.config.{keys.MESSAGE_TYPE}",
                f"the brokers refuse MIXED; set {_MIXED}: true in the "
                "BrokerCluster's spec.config, or choose one kind of message",
            )
        return None

    def most_replicas(self, nodes: Sequence[Node]) -> int:
        return 0

    def inherited(self, version: str, broker_values: Values) -> Values:
        if broker_values.get(ROLE_KEY, BROKER) != BROKER:
            return {}
        catalog = self._flavour.catalog(version)
        return {key: bool(catalog.effective(key, broker_values)) for key in (_COMPACTION, _MIXED)}
