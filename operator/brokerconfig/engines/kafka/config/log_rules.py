"""Rules on retention and tiered storage, for a topic and for a broker's defaults."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.kafka.config.traits import THROTTLED_REPLICAS
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.settings import Settings

TIERED_SYSTEM = "remote.log.storage.system.enable"

_UNLIMITED = -1
_SAME_AS_TOTAL = -2

_TIERED = "remote.storage.enable"
_COPY_DISABLED = "remote.log.copy.disable"
_DELETE_ON_DISABLE = "remote.log.delete.on.disable"
_POLICY = "cleanup.policy"
_NO_EMPTY_POLICY = ("3.9", "4.0", "4.1")


def check_log_defaults(node: Settings) -> Iterator[Finding]:
    # Without tiered storage a broker starts on these, but then refuses every live change of a log key.
    for measure in ("ms", "bytes"):
        local, total = f"log.local.retention.{measure}", f"log.retention.{measure}"
        yield from _local_within_total(node, local, total)
        if node.has(lag := f"log.remote.copy.lag.{measure}"):
            yield from _copied_in_time(node, lag, total if node.get(local) == _SAME_AS_TOTAL else local)


def check_topic_log(topic: Settings) -> Iterator[Finding]:
    def given(one: str, other: str) -> bool:
        return one in topic.given and other in topic.given

    if given(*(lags := ("min.compaction.lag.ms", "max.compaction.lag.ms"))):
        yield from topic.check_order(*lags)
    for key in THROTTLED_REPLICAS.values():
        if key in topic.given and "*" in topic.items(key) and len(topic.items(key)) > 1:
            yield finding(f"{key} has * beside other items; write either * alone or the replicas", key)
    if topic.get(_TIERED) is not True:
        return
    policy = topic.items(_POLICY)
    if "compact" in policy or (not policy and topic.catalog.version in _NO_EMPTY_POLICY):
        yield finding(
            f"{_TIERED} does not go with {topic.cite(_POLICY)}; set that to delete", _POLICY, _TIERED
        )
    for measure in ("ms", "bytes"):
        local, total, lag = f"local.retention.{measure}", f"retention.{measure}", f"remote.copy.lag.{measure}"
        if given(local, total):
            yield from _local_within_total(topic, local, total, _TIERED)
            if topic.get(_COPY_DISABLED) and topic.get(local) not in (_SAME_AS_TOTAL, topic.get(total)):
                yield finding(
                    f"with {_COPY_DISABLED}, {topic.cite(local)} must equal {topic.cite(total)}; "
                    "set the first to -2",
                    local,
                    total,
                    _COPY_DISABLED,
                    _TIERED,
                )
        kept = total if topic.given.get(local) == _SAME_AS_TOTAL else local
        if given(lag, kept):
            yield from _copied_in_time(topic, lag, kept, _TIERED)


def check_tiered_system(topic: Values, node: Values) -> Finding | None:
    """The controller checks a topic's keys against its own setting, and a broker does when it starts."""
    if topic.get(_TIERED) is not True or node.get(TIERED_SYSTEM):
        return None
    return Finding(
        f"spec.config.{_TIERED}",
        f"needs {TIERED_SYSTEM} on every node, controllers too. Without it Kafka "
        "refuses a tiered topic, and a broker that already holds one fails to start; set that key in the "
        "BrokerCluster's spec.config, or do without tiered topics first",
    )


def check_tiered_change(before: Values, after: Values) -> Iterator[Finding]:
    if before.get(_TIERED) is True and not after.get(_TIERED) and not after.get(_DELETE_ON_DISABLE):
        yield finding(
            f"Kafka refuses to turn it off without {_DELETE_ON_DISABLE}: true, which deletes the remote "
            f"data; to keep that data and stop the uploads, leave it on and set {_COPY_DISABLED}: true",
            _TIERED,
        )


def _local_within_total(settings: Settings, local: str, total: str, *because: str) -> Iterator[Finding]:
    kept, limit = settings.number(local), settings.number(total)
    if limit >= 0 and (kept == _UNLIMITED or kept > limit):
        yield finding(
            f"{settings.cite(local)} keeps more than {settings.cite(total)}; "
            "lower the first, or set it to -2 to follow the second",
            local,
            total,
            *because,
        )


def _copied_in_time(settings: Settings, lag: str, kept: str, *because: str) -> Iterator[Finding]:
    if settings.number(kept) >= 0:
        yield from settings.check_order(lag, kept, causes=because)
