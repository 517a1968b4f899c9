"""Pairs of broker keys of which one must not exceed the other."""

from collections.abc import Iterator
from typing import NamedTuple

from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.settings import Settings


class Order(NamedTuple):
    low: str
    high: str
    why: str = ""
    """The harm, where Kafka would start all the same."""
    strict: bool = False


def _bounded(prefix: str, name: str) -> list[Order]:
    return [
        Order(f"{prefix}.min.{name}", f"{prefix}.{name}"),
        Order(f"{prefix}.{name}", f"{prefix}.max.{name}"),
    ]


def _group_orders(prefix: str) -> list[Order]:
    return [
        *_bounded(prefix, "heartbeat.interval.ms"),
        *_bounded(prefix, "session.timeout.ms"),
        *_bounded(prefix, "assignment.interval.ms"),
        Order(f"{prefix}.heartbeat.interval.ms", f"{prefix}.session.timeout.ms", strict=True),
    ]


# A pair counts in the versions that have both of its keys.
ORDERS = (
    Order(
        "broker.heartbeat.interval.ms",
        "broker.session.timeout.ms",
        "or the broker is fenced between two heartbeats",
        strict=True,
    ),
    Order("group.min.session.timeout.ms", "group.max.session.timeout.ms", "or no consumer can join"),
    Order("log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"),
    Order("replica.fetch.wait.max.ms", "replica.lag.time.max.ms"),
    Order("replica.fetch.wait.max.ms", "replica.socket.timeout.ms"),
    *_group_orders("group.consumer"),
    *_group_orders("group.share"),
    *_group_orders("group.streams"),
    *_bounded("group.share", "delivery.count.limit"),
    *_bounded("group.share", "partition.max.record.locks"),
    *_bounded("group.share", "record.lock.duration.ms"),
    Order("group.share.max.size", "group.share.max.share.sessions"),
    Order("group.streams.min.task.offset.interval.ms", "group.streams.task.offset.interval.ms"),
    Order("group.streams.num.standby.replicas", "group.streams.max.standby.replicas"),
    Order("group.streams.num.warmup.replicas", "group.streams.max.warmup.replicas"),
)


def check_orders(node: Settings) -> Iterator[Finding]:
    for order in ORDERS:
        if (order.low in node.given or order.high in node.given) and node.has(order.low, order.high):
            yield from node.check_order(*order)
