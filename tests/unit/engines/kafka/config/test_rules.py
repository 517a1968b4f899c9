import pytest

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.config.catalogs import VERSIONS, broker_catalog, topic_catalog
from brokerconfig.engines.kafka.config.rules import broker_warnings, check_broker, check_topic

Values = dict[str, Value]

COMBINED: Values = {
    "node.id": 1,
    "process.roles": ("broker", "controller"),
    "controller.quorum.voters": ("1@a:9093",),
    "controller.listener.names": ("CONTROLLER",),
    "listeners": ("PLAINTEXT://:9092", "CONTROLLER://:9093"),
}
BROKER: Values = {"node.id": 5, "process.roles": ("broker",), "listeners": ("PLAINTEXT://:9092",)}
CONTROLLER: Values = {"process.roles": ("controller",), "listeners": ("CONTROLLER://:9093",)}
SASL: Values = {
    "listener.security.protocol.map": ("PLAINTEXT:SASL_SSL", "CONTROLLER:SSL"),
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
}
PROVIDER: Values = {"config.providers": ("env",), "config.providers.env.class": "a.Provider"}


def faults(change: Values, version: str = "4.4") -> list[Finding]:
    return check_broker(broker_catalog(version), COMBINED | change)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    "change",
    [
        {},
        BROKER,
        CONTROLLER,
        CONTROLLER | {"advertised.listeners": ("PLAINTEXT://a:9092",)},
        SASL | {"listener.name.plaintext.sasl.enabled.mechanisms": ("PLAIN",)},
        PROVIDER | {"ssl.key.password": "${env:KEY}"},
        {"listeners": ("PLAINTEXT://10.0.0.1:9092", "CONTROLLER://[::1]:9092")},
        {"queued.max.request.bytes": 0, "connections.max.idle.ms": -1},
        {"log.retention.ms": -1, "log.local.retention.ms": -1},
        {"my.plugin.template": "${own:syntax}"},
    ],
)
def test_a_sound_node_has_no_faults(version: str, change: Values) -> None:
    assert faults(change, version) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"broker.heartbeat.interval.ms": 9000}, "less than broker.session.timeout.ms (9000 by default)"),
        ({"replica.lag.time.max.ms": 100}, "replica.fetch.wait.max.ms (500 by default) must not exceed"),
        ({"group.consumer.session.timeout.ms": 30_000}, "group.consumer.min.session.timeout.ms"),
        ({"log.cleaner.threads": 128}, "more than 1Mi"),
        ({"queued.max.request.bytes": 1000}, "socket.request.max.bytes"),
        ({"max.connections.per.ip": 12, "num.replica.fetchers": 12}, "cannot connect all its fetchers"),
        ({"log.local.retention.ms": -1}, "keeps more than log.retention.ms"),
        ({"log.remote.copy.lag.ms": 10**12}, "must not exceed log.retention.ms"),
        ({"cordoned.log.dirs": ("/other",)}, "not within log.dirs"),
        ({"group.coordinator.rebalance.protocols": ("consumer",)}, "classic"),
        ({"remote.log.storage.system.enable": True}, "needs a storage plugin"),
        ({"config.providers": ("env",)}, "set config.providers.env.class"),
        ({"node.id": 2}, "no member of the quorum"),
        (BROKER | {"controller.quorum.auto.join.enable": True}, "for controllers only"),
        (BROKER | {"listeners": COMBINED["listeners"]}, "on a node that is no controller"),
        (CONTROLLER | {"listeners": COMBINED["listeners"]}, "only a controller"),
        ({"listeners": ("PLAINTEXT://:9092",)}, "has CONTROLLER, which is not in listeners"),
        ({"listeners": ("PLAINTEXT://:9093", "CONTROLLER://:9093")}, "on port 9093"),
        ({"listeners": ("PLAINTEXT://:1", "CONTROLLER://:2", "OUT://:3")}, "OUT, which has no protocol"),
        ({"listeners": ("PLAINTEXT://0.0.0.0:1", "CONTROLLER://0.0.0.0:2")}, "PLAINTEXT://$(POD_FQDN):1"),
        ({"listeners": tuple(f"L{port}://:{port}" for port in range(1, 2000))}, "more than 100 items"),
        ({"listeners": ("orders-0",)}, "must be NAME://host:port"),
        ({"advertised.listeners": ("PLAINTEXT://a:70000",)}, "port from 1 to 65535"),
        ({"advertised.listeners": ("PLAINTEXT://a:1", "SSL://a:2")}, "has SSL, which is not in listeners"),
        ({"inter.broker.listener.name": "SSL"}, "to one of PLAINTEXT"),
        ({"inter.broker.listener.name": "PLAINTEXT", "security.inter.broker.protocol": "SSL"}, "both set"),
        (SASL, "not in sasl.enabled.mechanisms"),
        ({"compression.type": "orders-0"}, "must be one of"),
    ],
)
def test_one_mistake_is_one_fault_that_names_a_changed_key(change: Values, words: str) -> None:
    [fault] = faults(change)
    assert words in fault.message
    assert fault.path == ""
    assert set(fault.keys) & set(change)


def test_faults_of_different_rules_come_together() -> None:
    assert len(faults({"log.cleaner.threads": 0, "replica.lag.time.max.ms": 1, "listeners": ("x",)})) == 3


def test_a_reference_needs_its_provider_and_is_not_repeated() -> None:
    [fault] = faults(PROVIDER | {"ssl.key.password": "${vault:hunter2}"})
    assert fault.keys == ("ssl.key.password", "config.providers")
    assert "vault" not in fault.message
    assert "hunter2" not in fault.message


@pytest.mark.parametrize(("heartbeat", "warnings"), [(4500, 0), (4501, 1), (9000, 0)])
def test_a_heartbeat_with_no_margin_is_a_warning_until_it_is_a_fault(heartbeat: int, warnings: int) -> None:
    values = COMBINED | {"broker.heartbeat.interval.ms": heartbeat}
    assert len(broker_warnings(broker_catalog("4.3"), values)) == warnings


TIERED: Values = {"remote.storage.enable": True}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"min.compaction.lag.ms": 2, "max.compaction.lag.ms": 1}, "must not exceed"),
        ({"leader.replication.throttled.replicas": ("*", "0:1")}, "* alone"),
        (TIERED | {"cleanup.policy": ("compact",)}, "set that to delete"),
        (TIERED | {"retention.bytes": 1, "local.retention.bytes": 2}, "keeps more than"),
        (
            TIERED | {"remote.log.copy.disable": True, "retention.ms": 2, "local.retention.ms": 1},
            "must equal",
        ),
        (TIERED | {"remote.copy.lag.ms": 2, "local.retention.ms": 1}, "must not exceed"),
    ],
)
def test_a_topics_keys_must_fit_together(values: Values, words: str) -> None:
    [fault] = check_topic(topic_catalog("4.4"), values)
    assert words in fault.message


def test_a_topic_is_not_judged_by_what_it_may_inherit() -> None:
    assert check_topic(topic_catalog("4.4"), TIERED | {"local.retention.ms": 10**12}) == []
