"""Rules that span several keys: those that stop a broker's start, and those that Kafka only logs."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import read_named
from brokerconfig.catalog.values import BadValueError, Value, has_reference
from brokerconfig.engines.kafka.config.listener_rules import LISTENER_KEYS, ROLES, check_listeners
from brokerconfig.engines.kafka.config.log_rules import TIERED_SYSTEM, check_log_defaults, check_topic_log
from brokerconfig.engines.kafka.config.secrets import providers_of
from brokerconfig.engines.kafka.config.traits import SUPER_USERS
from brokerconfig.engines.settings import Settings

_MIB = 1024 * 1024


class Order(NamedTuple):
    """Two broker keys, of which the first must not exceed the second."""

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
    Order("offsets.commit.required.acks", "offsets.topic.replication.factor"),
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


def check_broker(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    """The faults in one node's whole file: head keys, with its identity and with placeholders filled in."""
    node, faults = _settings(catalog, values)
    # A default in the place of a faulty listener key would only bring faults that nobody made.
    if not any(key in LISTENER_KEYS for finding in faults for key in finding.keys):
        faults += check_listeners(node)
    for rule in (
        _identity,
        _orders,
        check_log_defaults,
        _cleaner_memory,
        _cordoned_directories,
        _connection_limits,
        _group_protocols,
        _tiered_storage,
        _providers,
    ):
        faults += rule(node)
    return faults


def check_topic(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    """The faults among a topic's own values. What it inherits is the brokers' to say, and is not assumed."""
    # Only a text can be unread, such as a broker's own value.
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    read, faults = _settings(catalog, texts)
    others = {name: value for name, value in values.items() if name not in texts}
    return [*faults, *check_topic_log(Settings(catalog, {**others, **read.given}))]


def broker_warnings(catalog: Catalog, values: Mapping[str, Value]) -> list[Finding]:
    """What Kafka takes, but leaves no margin or is hardly what was meant."""
    node, _ = _settings(catalog, values)
    warnings = []
    heartbeat, session = "broker.heartbeat.interval.ms", "broker.session.timeout.ms"
    if node.number(heartbeat) < node.number(session) < 2 * node.number(heartbeat):
        message = (
            f"{node.cite(heartbeat)} is more than half of {node.cite(session)}, so one lost heartbeat "
            "fences the broker; lower the first or raise the second"
        )
        warnings.append(finding(message, heartbeat, session))
    # A comma alone proves nothing: a certificate's name has some.
    if found := re.search(r",\s*User:", node.text(SUPER_USERS)):
        message = (
            f'has "{found[0]}", which Kafka takes for a part of one name, so neither is a super user; '
            'separate the users by ";"'
        )
        warnings.append(finding(message, SUPER_USERS))
    return warnings


def _settings(catalog: Catalog, values: Mapping[str, Value]) -> tuple[Settings, list[Finding]]:
    """Reads each value again, because a value with a placeholder has not been checked yet."""
    sound, faults = {}, []
    for name, value in values.items():
        key = catalog.find(name)
        try:
            sound[name] = read_named(value, catalog, name) if key and not key.sensitive else value
        except BadValueError as error:
            faults.append(finding(f"{name} {error}", name))
    return Settings(catalog, sound), faults


def _identity(node: Settings) -> Iterator[Finding]:
    voters_key, bootstrap_key = "controller.quorum.voters", "controller.quorum.bootstrap.servers"
    for key in ("node.id", ROLES):
        if key not in node.given:
            yield finding(f"{key} is not set; give the pool its roles and a firstId of 0 or more", key)
            return
    is_controller = "controller" in node.items(ROLES)
    voters = [voter.partition("@")[0] for voter in node.items(voters_key)]
    if not voters and not node.items(bootstrap_key):
        yield finding("the cluster has no controller; give a pool that role", voters_key, bootstrap_key)
    elif voters and (str(node.get("node.id")) in voters) != is_controller:
        problem = "is a controller but no member" if is_controller else "is no controller but a member"
        yield finding(
            f"node {node.get('node.id')} {problem} of the quorum ({', '.join(voters)}), which was fixed at "
            "first boot; keep the controllers as they were",
            "node.id",
            ROLES,
            voters_key,
        )
    if not is_controller and node.given.get(auto_join := "controller.quorum.auto.join.enable") is True:
        yield finding(f"{auto_join} is for controllers only; set it in their pool", auto_join)


def _cleaner_memory(node: Settings) -> Iterator[Finding]:
    buffer, threads = "log.cleaner.dedupe.buffer.size", "log.cleaner.threads"
    if node.number(buffer) // node.number(threads) <= _MIB:
        yield finding(
            f"{node.cite(buffer)} must give more than 1Mi to each of {node.cite(threads)}; "
            "raise the first or lower the second",
            buffer,
            threads,
        )


def _cordoned_directories(node: Settings) -> Iterator[Finding]:
    key = "cordoned.log.dirs"
    if not node.has(key) or node.items(key) == ("*",) or "broker" not in node.items(ROLES):
        return
    if not set(node.items(key)) <= set(node.items("log.dirs")):
        yield finding(
            f"{node.cite(key)} is not within {node.cite('log.dirs')}; name only those, or write * alone",
            key,
            "log.dirs",
        )


def _connection_limits(node: Settings) -> Iterator[Finding]:
    # Zero or less turns the limit off.
    if node.number(queued := "queued.max.request.bytes") > 0:
        yield from node.check_order("socket.request.max.bytes", queued)
    if node.number(idle := "connections.max.idle.ms") >= 0:
        yield from node.check_order("connection.failed.authentication.delay.ms", idle, strict=True)
    harm = "or a follower cannot connect all its fetchers"
    yield from node.check_order("num.replica.fetchers", "max.connections.per.ip", harm, strict=True)


def _group_protocols(node: Settings) -> Iterator[Finding]:
    if "classic" not in node.items(protocols := "group.coordinator.rebalance.protocols"):
        yield finding(f"{node.cite(protocols)} cannot do without classic; add it", protocols)
    if node.has(assignors := "group.share.assignors") and len(node.items(assignors)) != 1:
        yield finding(f"{node.cite(assignors)} takes exactly one assignor; choose one", assignors)


def _tiered_storage(node: Settings) -> Iterator[Finding]:
    enabled, plugin = TIERED_SYSTEM, "remote.log.storage.manager.class.name"
    if node.get(enabled) and not node.get(plugin) and "broker" in node.items(ROLES):
        yield finding(f"{enabled} needs a storage plugin; name its class in {plugin}", enabled, plugin)


def _providers(node: Settings) -> Iterator[Finding]:
    """Kafka leaves a reference that it cannot resolve as it is, so the text would become the password."""
    declared = node.items("config.providers")
    for provider in declared:
        if (key := f"config.providers.{provider}.class") not in node.given:
            yield finding(
                f"config.providers has {provider}, with no class; set {key}", "config.providers", key
            )
    for name, value in node.given.items():
        # A plugin's own key may have a syntax of its own.
        if has_reference(value) and node.has(name) and providers_of(value) - {*declared}:
            yield finding(
                f"{name} refers to a provider that is not in {node.cite('config.providers')}; "
                "add it there, and set config.providers.<name>.class",
                name,
                "config.providers",
            )


def _orders(node: Settings) -> Iterator[Finding]:
    for order in ORDERS:
        if (order.low in node.given or order.high in node.given) and node.has(order.low, order.high):
            yield from node.check_order(*order)
