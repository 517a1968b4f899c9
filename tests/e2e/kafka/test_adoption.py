import yaml

from devtools import REPO
from tests.e2e.kafka.cluster import kafka_namespace

EXAMPLE = REPO / "examples" / "adopt-a-running-cluster"
UNDECLARED = ("log.dirs", "log.retention.hours", "advertised.listeners", "min.insync.replicas")


def import_and_let_go(kafka):
    """What is imported from the cluster as it runs is applied, and no broker gets a write."""
    kafka.alter_by_hand("--entity-default", "--add-config=log.cleaner.backoff.ms=20000")
    kafka.alter_by_hand("--entity-name=1", "--add-config=num.replica.fetchers=2")
    alter = ("kafka-configs", "--alter", "--add-config")
    kafka.tools.run(*alter, "retention.ms=86400000", "--topic=payments")
    kafka.tools.run(*alter, "producer_byte_rate=1048576", "--user=etl")
    namespace = f"--namespace={kafka.namespace.name}"
    command = ("brokerconfig", "import", "--statefulset=orders", "--engine=kafka", namespace)
    imported = kafka.namespace.sandbox.run(*command).stdout
    cluster, override, quota, policy = (body["spec"] for body in yaml.safe_load_all(imported))
    assert cluster["config"]["log.retention.ms"] == 96 * 3_600_000
    assert cluster["config"]["log.cleaner.backoff.ms"] == 20000
    assert "PLAINTEXT://$(POD_NAME).orders:9092" in cluster["config"]["advertised.listeners"]
    assert (override["target"], override["config"]) == (
        {"brokers": ["orders-1"]},
        {"num.replica.fetchers": 2},
    )
    assert (quota["target"], quota["config"]) == (
        {"client": {"user": "etl"}},
        {"producer_byte_rate": 1048576},
    )
    assert (policy["partitions"], policy["replicas"], policy["config"]) == (3, 3, {"retention.ms": 86400000})

    before = kafka.updates_received(), kafka.release.instances()
    kafka.kubectl("apply", "--filename=-", input=imported)
    kafka.kubectl("label", "statefulset/orders", "brokerconfig.dev/cluster=orders")
    kafka.kubectl("wait", "--filename=-", "--for=condition=Applied", "--timeout=60s", input=imported)
    assert (kafka.updates_received(), kafka.release.instances()) == before
    assert kafka.file_of("orders-0"), "a broker that the move would change gets no file"

    # The cluster goes first, so that nothing falls back. The next steps then begin from nothing.
    kafka.kubectl("delete", kafka.reference)
    kafka.kubectl("label", "statefulset/orders", "brokerconfig.dev/cluster-")
    kafka.kubectl("delete", "brokeroverrides,queuepolicies", "--all")
    kafka.kubectl("delete", "secrets,configmaps", "--selector=brokerconfig.dev/cluster")


def test_a_cluster_from_plain_manifests_is_adopted_and_moved_with_its_data(sandbox):
    with kafka_namespace(sandbox, "adoption") as kafka:
        kafka.kubectl("apply", f"--filename={EXAMPLE}/1-as-it-runs.yaml")
        kafka.kubectl("rollout", "status", "statefulset/orders", "--timeout=240s")
        kafka.tools.start()
        kafka.start_traffic()

        import_and_let_go(kafka)

        with kafka.watching_restarts() as restarted_early:
            kafka.kubectl("apply", f"--filename={EXAMPLE}/2-cluster.yaml")
            kafka.await_condition(
                "Reconciling", "WaitingForStatefulSet", saying="brokerconfig.dev/cluster=orders"
            )
            kafka.kubectl("label", "statefulset/orders", "brokerconfig.dev/cluster=orders")
            kafka.configure({"num.io.threads": 12})
            reported = kafka.tools.broker_configs(2)
            assert reported["num.io.threads"].value == "12"
            assert reported["min.insync.replicas"].value == "1"

            kafka.patch(config={"auto.create.topics.enable": False, **dict.fromkeys(UNDECLARED)})
            kafka.await_condition("Stalled", "ConfigNotMounted", saying="auto.create.topics.enable")

            kafka.kubectl("patch", "statefulset/orders", f"--patch-file={EXAMPLE}/3-move.patch.yaml")
            stalled = kafka.await_condition("Stalled", "AdoptionMismatch", saying="log.dirs=/var/lib/kafka/")
            to_add = yaml.safe_load(stalled["message"].rpartition("add to spec.config ")[2])
            assert to_add == {
                "advertised.listeners": [
                    "PLAINTEXT://$(POD_NAME).orders:9092",
                    "CONTROLLER://$(POD_NAME).orders:9093",
                ],
                "log.dirs": ["/var/lib/kafka/data/topics"],
                "log.retention.ms": 96 * 3_600_000,
                "min.insync.replicas": 1,
            }
            assert kafka.file_of("orders-0") is None
        assert restarted_early == []

        with kafka.watching_restarts() as restarted:
            kafka.configure(to_add)

        assert sorted(restarted) == ["orders-0", "orders-1", "orders-2"]
        reported = kafka.tools.broker_configs(2)
        assert reported["auto.create.topics.enable"].value == "false"
        assert reported["log.retention.ms"].value == "345600000"
        assert "cGxhaW4tbWFuaWZlc3RzIQ" in kafka.file_of("orders-0")
        assert reported["min.insync.replicas"].value == "1"
        assert kafka.event_messages("DriftRepaired") == []
        kafka.assert_nothing_lost()
