"""What is said of brokers that run on files of their own and are about to move onto ours."""

from dataclasses import replace

from brokerconfig.api.names import ACCEPT_ANNOTATION
from brokerconfig.brokers.plan import plan
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Report
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger
from tests.unit.brokers.passes import NAMES, STATEFUL_SETS, said
from tests.unit.specs import NOW, cluster

AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
KAFKA = {
    "log.dirs": ("/var/lib/kafka/data/log",),
    "controller.quorum.voters": ("0@a:9093", "1@b:9093", "2@c:9093"),
}


def mismatch(manifest, report_of):
    pods = {
        name: Pod(name, "orders", name, "1", NOW, ip="10.0.0.7", running=True, ready=True) for name in NAMES
    }
    reports = {name: report_of(name) for name in NAMES}
    health = Health(dict.fromkeys(NAMES, BrokerHealth(HealthState.SERVING)))
    seen = Observation(NOW, STATEFUL_SETS, pods, reports=reports, health=health)
    planned = plan(read_cluster(manifest), [], Ledger(), seen)
    return " ".join(line for line in said(planned) if line.startswith("AdoptionMismatch"))


def kafka(values, **fields):
    return Report("old", None, KAFKA | values, KAFKA | values, **fields)


def test_an_authorizer_that_only_the_old_file_has_is_asked_for():
    authorizer = {"authorizer.class.name": AUTHORIZER}

    assert mismatch(cluster(), lambda _: kafka(authorizer)).endswith(
        f'add to spec.config {{authorizer.class.name: "{AUTHORIZER}"}}'
    )
    assert mismatch(cluster(authorizer), lambda _: kafka(authorizer)) == ""


def test_no_secret_is_quoted():
    shown = {
        "ssl.key.password": "hunter2",
        "sasl.oauthbearer.jwks.endpoint.url": "https://me:hunter2@id.example",
    }
    hidden = frozenset({"ssl.keystore.password", "my.plugin.key"})

    message = mismatch(cluster(), lambda _: kafka(shown, hidden=hidden))

    assert "hunter2" not in message
    assert all(f"{key}: " in message for key in (*shown, *hidden))
    assert "ssl.keystore.password: {secretKeyRef: " in message
    assert message.endswith('to spec.allowUnknownKeys ["my.plugin.key"]')


def test_a_value_of_some_brokers_is_asked_for_on_those():
    message = mismatch(cluster(), lambda name: kafka({"broker.rack": "a" if name == "orders-0" else "b"}))

    assert 'to a BrokerOverride for orders-0 {broker.rack: "a"}' in message
    assert 'to a BrokerOverride for orders-1, orders-2 {broker.rack: "b"}' in message


def test_a_value_that_was_set_at_run_time_outlasts_the_move():
    threads = {"num.io.threads": 12}

    assert mismatch(cluster(), lambda _: kafka(threads, dynamic_defaults=threads)) == ""


def test_rocketmq_is_asked_for_its_keys_but_not_for_the_address_that_it_found():
    values = {
        "storePathRootDir": "/var/lib/rocketmq/store",
        "brokerClusterName": "old",
        "brokerIP1": "10.0.0.7",
        "fileReservedTime": 720,
    }
    report = Report("old", None, values, values, hidden=frozenset({"authConfigPath"}))

    message = mismatch(cluster(engine="rocketmq", version="5.5"), lambda _: report)

    assert message.endswith("add to spec.config {fileReservedTime: 720}")


def test_an_engine_that_tells_no_keys_moves_only_on_a_persons_word():
    manifest = cluster(engine="fluxmq", version="0.52")

    def report_of(name):
        directories = {f"cluster.{part}.data_dir": f"/var/lib/fluxmq/{part}" for part in ("etcd", "raft")}
        return Report(
            "", None, {"cluster.node_id": name}, {"storage.badger_dir": "/var/lib/fluxmq/data", **directories}
        )

    assert "fluxmq does not tell its keys" in mismatch(manifest, report_of)
    assert mismatch(replace(manifest, annotations={ACCEPT_ANNOTATION: "*"}), report_of) == ""
