"""The chart with two shards, over two real clusters. Nothing else may use the sandbox meanwhile."""

import json
from contextlib import contextmanager

import pytest

from devtools import REPO
from devtools.driving.namespace import Namespace
from devtools.sandbox.release import NAME
from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace
from tests.e2e.kafka.conftest import VALUES

LABEL = "brokerconfig.dev/shard"


class Installation:
    def __init__(self, namespace):
        self.namespace = namespace

    def helm(self, *words):
        return self.namespace.run("helm", *words, input=None, check=True).stdout

    def await_only(self, *shards):
        """Until the pods of these shards and of the main Deployment run, and no old ones."""

        def settled():
            pods = self.namespace.get("pods", f"--selector=app.kubernetes.io/instance={NAME}")["items"]
            running = {pod["metadata"]["labels"].get(LABEL, "") for pod in pods}
            return running == {"", *shards} and not any(
                "deletionTimestamp" in pod["metadata"] for pod in pods
            )

        for name in (NAME, *(f"{NAME}-shard-{shard}" for shard in shards)):
            self.namespace.kubectl("rollout", "status", f"deployment/{name}", "--timeout=240s")
        wait_for("the old pods to go", settled, interval=1)

    @contextmanager
    def sharded(self, *shards):
        revision = json.loads(self.helm("status", NAME, "--output=json"))["version"]
        try:
            chart = REPO / "charts" / "brokerconfig"
            self.helm("upgrade", NAME, chart, "--reuse-values", f"--set-json=shards={json.dumps(shards)}")
            self.await_only(*shards)
            yield
        finally:
            self.helm("rollback", NAME, str(revision))
            self.await_only()
            leases = (f"{NAME}-shard-{shard}" for shard in shards)
            self.namespace.kubectl("delete", "leases", *leases, "--ignore-not-found")

    def logged(self, shard, kafka, reason):
        """The messages of the Events that this shard's pods have recorded for a cluster."""
        log = self.namespace.kubectl("logs", f"--selector={LABEL}={shard}", "--tail=-1").stdout
        wanted = {"cluster": f"{kafka.namespace.name}/{kafka.release.name}", "reason": reason}
        lines = map(json.loads, log.splitlines())
        return [line["message"] for line in lines if wanted.items() <= line.items()]

    def who_sets(self, kafka, threads):
        kafka.configure({"num.io.threads": threads})
        change = f"num.io.threads was set to {threads} "
        return [
            shard
            for shard in "ab"
            if any(change in line for line in self.logged(shard, kafka, "LiveKeyApplied"))
        ]


def relabel(kafka, shard):
    # Not through the cluster's own namespace, whose forecasts would let a roll run on meanwhile.
    namespace = Namespace(kafka.namespace.sandbox, kafka.namespace.name)
    return namespace.kubectl("label", "--overwrite", kafka.reference, f"{LABEL}={shard}").stderr


@pytest.mark.timeout(1800)
def test_shards_divide_clusters_and_a_move_restarts_nobody(sandbox):  # noqa: F811
    operator = Installation(Namespace(sandbox, NAME))
    with (
        kafka_namespace(sandbox, "shards-moving") as moving,
        kafka_namespace(sandbox, "shards-staying") as staying,
    ):
        with operator.sharded("a", "b"):
            moving.release.helm(VALUES, "--wait")
            staying.release.helm({**VALUES, "main": {"replicas": 1}}, "--wait")
            moving.tools.start()
            instances = moving.release.instances(), staying.release.instances()

            assert "there is no shard c" in relabel(moving, "c")
            relabel(moving, "a")
            relabel(staying, "b")
            assert operator.who_sets(moving, 9) == ["a"]
            assert operator.who_sets(staying, 9) == ["b"]

            relabel(moving, "b")
            assert operator.who_sets(moving, 10) == ["b"]
            assert moving.running_values("num.io.threads") == ["10"] * 3
            assert (moving.release.instances(), staying.release.instances()) == instances

            # In mid-roll, the new shard restarts just those that the old one had not.
            with moving.watching_restarts() as restarted:
                moving.patch(config={IDLE_KEY: fresh_idle_time()})
                wait_for("the first restart", lambda: operator.logged("b", moving, "Restarting"), interval=1)
                relabel(moving, "a")
                moving.await_applied()
            assert sorted(restarted) == moving.brokers
            assert operator.logged("a", moving, "Restarting")
            instances = moving.release.instances(), staying.release.instances()

        # With the shards gone, the main Deployment reconciles their clusters.
        moving.configure({"num.io.threads": 11})
        assert moving.running_values("num.io.threads") == ["11"] * 3
        assert (moving.release.instances(), staying.release.instances()) == instances
