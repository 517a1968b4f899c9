from devtools import REPO
from tests.e2e.kafka.cluster import kafka_namespace

EXAMPLE = REPO / "examples" / "adopt-a-running-cluster"


def test_a_cluster_from_plain_manifests_is_adopted_and_moved_with_its_data(sandbox):
    with kafka_namespace(sandbox, "adoption") as kafka:
        kafka.kubectl("apply", f"--filename={EXAMPLE}/1-as-it-runs.yaml")
        kafka.kubectl("rollout", "status", "statefulset/orders", "--timeout=240s")
        kafka.tools.start()
        kafka.start_traffic()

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

            kafka.patch(config={"auto.create.topics.enable": False, "log.dirs": None})
            kafka.await_condition("Stalled", "ConfigNotMounted", saying="auto.create.topics.enable")

            kafka.kubectl("patch", "statefulset/orders", f"--patch-file={EXAMPLE}/3-move.patch.yaml")
            kafka.await_condition("Stalled", "AdoptionMismatch", saying="log.dirs=/var/lib/kafka/data/topics")
            assert kafka.file_of("orders-0") is None
        assert restarted_early == []

        with kafka.watching_restarts() as restarted:
            kafka.configure({"log.dirs": "/var/lib/kafka/data/topics"})

        assert sorted(restarted) == ["orders-0", "orders-1", "orders-2"]
        reported = kafka.tools.broker_configs(2)
        assert reported["auto.create.topics.enable"].value == "false"
        assert reported["log.retention.ms"].value == "345600000"
        assert "cGxhaW4tbWFuaWZlc3RzIQ" in kafka.file_of("orders-0")
        assert reported["min.insync.replicas"].value == "2"
        assert kafka.event_messages("DriftRepaired") == []
        kafka.assert_nothing_lost()
