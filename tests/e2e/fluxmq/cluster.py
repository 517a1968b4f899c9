"""A FluxMQ cluster in the sandbox, of real brokers or of stand-ins."""

import base64
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from devtools.driving.namespace import Namespace
from devtools.sandbox.images import fluxmq
from devtools.waiting import wait_for
from tests.apiserver.fluxmq.nodes import STAND_IN
from tests.e2e.cluster import Cluster

PODS = ["orders-0", "orders-1", "orders-2"]
CONFIG = {"server.shutdown_timeout": "2s"}


class FluxMQ(Cluster):
    def __init__(self, namespace, real):
        super().__init__(namespace, "fluxmq")
        self.sandbox, self.values = namespace.sandbox, {"config": CONFIG}
        if real:
            self.sandbox.load(fluxmq.image())
            return
        # The operator's image has a Python and a busybox, and is on the node already.
        deployment = Namespace(self.sandbox, "brokerconfig").get("deployments")["items"][0]
        repository, _, tag = deployment["spec"]["template"]["spec"]["containers"][0]["image"].partition(":")
        self.kubectl("create", "configmap", "stand-in", f"--from-file=fluxmq={STAND_IN}")
        self.values |= {
            "image": {"repository": repository, "tag": tag},
            "version": "0.52",
            "extraVolumes": [{"name": "stand-in", "configMap": {"name": "stand-in", "defaultMode": 0o555}}],
            "extraVolumeMounts": [
                {"name": "stand-in", "mountPath": "/usr/local/bin/fluxmq", "subPath": "fluxmq"}
            ],
        }

    def install(self, **values):
        self.release.helm(self.values | values)
        self.await_applied()

    def inside(self, pod, *command):
        return self.kubectl("exec", pod, "--", *command).stdout

    def stored(self, pod, queue):
        store = json.loads(self.inside(pod, "cat", "/var/lib/fluxmq/data/queue/config/queues.json"))
        return next((config for config in store["configs"] if config["Name"] == queue), None)

    def durabilities(self, queue):
        return [self.stored(pod, queue)["AckDurability"] for pod in PODS]

    def call(self, pod, method, **body):
        url = f"http://127.0.0.1:8082/fluxmq.queue.v1.QueueService/{method}"
        request = ("--header=Content-Type: application/json", f"--post-data={json.dumps(body)}")
        return json.loads(self.inside(pod, "wget", "-qO-", *request, url))

    def file_of(self, pod):
        return self.namespace.get("configmap", "orders-main-config")["data"][f"{pod}.yaml"]

    def approve(self):
        self.annotate("approve", self.status()["revision"])

    def records(self, queue):
        found = set()
        for pod in PODS:
            offset = 0
            while batch := self.call(pod, "ReadBatch", queueName=queue, startOffset=offset, limit=1000).get(
                "messages"
            ):
                found |= {int(base64.b64decode(item["value"])) for item in batch}
                offset = int(batch[-1].get("offset", 0)) + 1
        return found

    @contextmanager
    def publishing(self, queue, log):
        """To every node. Afterwards, each message that was acknowledged must be in the queue."""

        def acknowledged():
            return {int(line) for line in log.read_text().splitlines(keepends=True) if line.endswith("\n")}

        def await_progress():
            so_far = len(acknowledged())
            wait_for("acknowledgements", lambda: len(acknowledged()) > so_far + 50)

        with log.open("w") as output:
            script = (sys.executable, Path(__file__).with_name("publisher.py"), f"$queue/{queue}/x")
            hosts = map(self.release.address, PODS)
            publisher = self.sandbox.popen(*script, *hosts, stdin=subprocess.PIPE, stdout=output)
        try:
            await_progress()
            yield
            await_progress()
        finally:
            publisher.stdin.close()
            publisher.wait()
        lost = acknowledged() - self.records(queue)
        print(f"{len(acknowledged())} acknowledged, {len(lost)} lost")
        assert not lost

    def syncs_for_100_publishes(self, pod, queue, log):
        """Of the queue's log files, as strace sees them from outside the pod."""
        uid = self.namespace.get("pod", pod)["metadata"]["uid"]
        (pid,) = [path.name for path in Path("/proc").glob("[0-9]*") if _is_broker_of(path, uid)]
        trace = (
            "strace",
            "--follow-forks",
            "--decode-fds=path",
            "--trace=fsync,fdatasync",
            f"--output={log}",
        )
        tracer = subprocess.Popen([*trace, f"--attach={pid}"], stderr=subprocess.PIPE, text=True)
        try:
            assert "attached" in tracer.stderr.readline()
            code = (
                "import sys, paho.mqtt.publish as p\n"
                "p.multiple([(sys.argv[1], '-1', 1)] * 100, hostname=sys.argv[2])"
            )
            self.sandbox.run(sys.executable, "-c", code, f"$queue/{queue}/x", self.release.address(pod))
        finally:
            tracer.terminate()
            tracer.communicate()
        return sum(f"/{queue}/" in line for line in log.read_text().splitlines())


def _is_broker_of(process, uid):
    try:
        return (process / "comm").read_text() == "fluxmq\n" and uid in (process / "mountinfo").read_text()
    except OSError:
        return False
