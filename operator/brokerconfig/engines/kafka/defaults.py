"""What we write unless the spec says otherwise: a cluster that starts, and is safe to roll."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.bootstrapping import BROKER_COUNT, roles_of
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.wording import counted

# Below the volume's root, whose lost+found Kafka would take for a broken partition.
DATA_DIRECTORY = "/var/lib/kafka/data/log"

_REPLICA_KEYS = (
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "share.coordinator.state.topic.replication.factor",
    "transaction.state.log.replication.factor",
)
_MIN_ISR_KEYS = (
    "min.insync.replicas",
    "share.coordinator.state.topic.min.isr",
    "transaction.state.log.min.isr",
)


def defaults(node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
    return {"log.dirs": (DATA_DIRECTORY,), **_listeners(node, bootstrap, declared), **_replication(bootstrap)}


def replica_warnings(values: Values, brokers: int) -> Iterator[Finding]:
    for key in (*_REPLICA_KEYS, *_MIN_ISR_KEYS):
        if isinstance(count := values.get(key), int) and count > brokers:
            yield finding(
                f"{key} is {count}, but the cluster has {counted(brokers, 'broker')}; lower it", key
            )
    replicas, min_isr = values.get("default.replication.factor"), values.get("min.insync.replicas")
    if isinstance(replicas, int) and isinstance(min_isr, int) and 1 < replicas <= min_isr <= brokers:
        message = (
            f"with min.insync.replicas {min_isr}, a topic with the default {replicas} replicas refuses "
            f"writes while any of its brokers is down, and so holds up every roll; set it to {replicas - 1}"
        )
        yield finding(message, "min.insync.replicas", "default.replication.factor")


def _listeners(node: Node, bootstrap: Bootstrap, declared: Values) -> dict[str, Value]:
    roles = roles_of(node, bootstrap)
    controller = (addresses.controller_names(declared) or (addresses.CONTROLLER_LISTENER,))[0]
    bound = [f"{addresses.inter_broker_name(declared)}://:{addresses.BROKER_PORT}"] if BROKER in roles else []
    if CONTROLLER in roles:
        bound.append(f"{controller}://:{addresses.CONTROLLER_PORT}")
    values: dict[str, Value] = {"controller.listener.names": (controller,), "listeners": tuple(bound)}
    if advertised := addresses.listeners({**values, **declared}):
        urls = (f"{listener.name}://$(POD_FQDN):{listener.port}" for listener in advertised)
        values["advertised.listeners"] = tuple(urls)
    return values


def _replication(bootstrap: Bootstrap) -> dict[str, Value]:
    replicas = max(1, min(3, int(str(bootstrap.facts[BROKER_COUNT]))))
    min_isr = 2 if replicas == 3 else 1
    return {**dict.fromkeys(_REPLICA_KEYS, replicas), **dict.fromkeys(_MIN_ISR_KEYS, min_isr)}
