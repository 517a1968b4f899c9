import pytest

from brokerconfig.admission.overrides import judge_override
from tests.unit.specs import cluster, override, siblings_of

ORDERS = cluster()


def judge(new, of=ORDERS, others=()):
    judgement = judge_override(new, siblings_of(of, others))
    return list(map(str, judgement.faults)), list(map(str, judgement.warnings))


def test_an_override_answers_with_its_plan():
    new = override("busy", {"num.io.threads": 16}, {"brokers": ["orders-2"]})

    assert judge(new) == ([], ["live: num.io.threads 8 -> 16 (1 broker)"])


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (override("x", {"num.io.thread": 1}), "did you mean num.io.threads?"),
        (override("x", {}, {"brokers": []}), "spec.target: set exactly one"),
        (override("x", {}, {"all": True, "pools": ["main"]}), "spec.target: set exactly one"),
        (override("x", {"min.insync.replicas": 1}, {"pools": ["main"]}), "one value for the whole cluster"),
        (override("x", {"metric.reporters": "a.B"}), "cannot make a broker load code"),
        (
            override("x", {"broker.rack": "${file:/etc/passwd:root}"}),
            "cannot make a broker load code or read files",
        ),
        (override("x", {"broker.rack": "a"}, expiresAt="2030-01-01T00:00:00Z"), "cannot revert by itself"),
        (
            override("x", {"broker.heartbeat.interval.ms": 5000, "broker.session.timeout.ms": 5000}),
            "broker.session.timeout.ms",
        ),
    ],
)
def test_what_is_wrong_in_the_override_itself_is_denied(new, fault):
    (found,), _ = judge(new)

    assert fault in found


@pytest.mark.parametrize(
    ("new", "of", "warning"),
    [
        (override("x", {"anything": 1}), None, "there is no BrokerCluster orders yet"),
        (override("x", {"broker.heartbeat.interval.ms": 20000}), ORDERS, "will be left out"),
        (override("x", {"cordoned.log.dirs": "*"}), cluster(version="4.2"), "will be left out"),
        (override("x", {}, {"brokers": ["order-1"]}), ORDERS, "did you mean orders-1?"),
        (override("x", {"num.io.threads": 4}, expiresAt="2020-01-01T00:00:00Z"), ORDERS, "is in the past"),
    ],
)
def test_what_depends_on_its_cluster_only_warns(new, of, warning):
    faults, (found,) = judge(new, of)

    assert faults == []
    assert warning in found


@pytest.mark.parametrize(
    "key",
    [
        "rsm.config.chunk.size",
        "client.quota.callback.static.fetch",
        "confluent.license.topic.replication.factor",
        "ldap.ssl.truststore.type",
    ],
)
def test_a_plugins_key_only_warns_until_its_glob_comes(key):
    new = override("x", {key: 1, "num.io.threads": 16})

    faults, (warning,) = judge(new)

    assert faults == []
    assert warning.startswith(f"will be left out: spec.config.{key}: is not a key")
    assert f"restart: {key}" in " ".join(judge(new, cluster(allowUnknownKeys=[key]))[1])


def test_one_commit_may_bring_a_glob_and_an_upgrade():
    assert judge(override("x", {"my.size": 1, "cordoned.log.dirs": "*"}), cluster(version="4.2"))[0] == []


@pytest.mark.parametrize(
    ("config", "spec", "fault"),
    [
        ({"num.io.thraeds": 1}, {}, "did you mean num.io.threads?"),
        ({"NUM_IO_THREADS": 1}, {}, "did you mean num.io.threads?"),
        ({"log.retention.days": 1}, {}, "did you mean log.retention."),
        ({"retention.ms": 1}, {}, "it is a topic's key"),
        ({"zookeeper.connect": "a"}, {}, "it was removed"),
        ({"ssl": True}, {}, "is not a key"),
        ({"my.size": 1, "num.io.threads": "many"}, {}, "num.io.threads: must be"),
        ({"rsm.backend.class": "a.B"}, {}, "cannot make a broker load code"),
        ({"my.size": 1}, {"expiresAt": "2030-01-01T00:00:00Z"}, "cannot revert by itself"),
        ({"my.size": 1}, {"target": {"client": {"user": "etl"}}}, "is not a key of a quota"),
    ],
)
def test_what_no_glob_should_let_through_is_denied(config, spec, fault):
    faults, _ = judge(override("x", config, **spec))

    assert fault in "\n".join(faults)


def test_a_tie_is_announced():
    _, warnings = judge(override("b", {"num.io.threads": 4}), others=[override("a", {"num.io.threads": 2})])

    assert warnings == ["a beats b on num.io.threads only by name; change a priority"]


def test_an_override_cannot_load_code_through_a_plugins_key():
    (fault,), _ = judge(override("x", {"rsm.backend.class": "a.B"}), cluster(allowUnknownKeys=["rsm.*"]))

    assert "cannot make a broker load code" in fault
