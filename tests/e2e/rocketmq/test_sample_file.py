from devtools.sandbox.images import rocketmq as images
from tests.e2e.cluster import Cluster, fresh_namespace
from tests.e2e.rocketmq.cluster import EXAMPLES


def test_one_pool_runs_with_a_name_server_beside_its_broker_and_a_variable_that_beats_the_file_is_named(
    sandbox,
):
    sandbox.load(images.rust_image())
    with fresh_namespace(sandbox, "sample") as namespace:
        cluster = Cluster(namespace, "rocketmq", "docs")
        namespace.kubectl("apply", f"--filename={EXAMPLES / 'rocketmq-sample-file'}")
        cluster.await_applied()
        cluster.policy("first")
        cluster.await_applied("queuepolicy/first")

        assert namespace.get("queuepolicy/first")["status"]["partitions"] == 4
        topics = "/var/lib/rocketmq/.rocketmq-reference/broker/config/topics.json"
        assert namespace.kubectl("exec", "docs-0", "--", "test", "-f", topics, check=False).returncode == 0

        namespace.kubectl("set", "env", "statefulset/docs", "NAMESRV_ADDR=localhost:9876")
        assert "namesrvAddr on docs-0" in cluster.await_condition("Stalled", "Shadowed")["message"]
