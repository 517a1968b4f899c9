"""Two real operator processes, with the chart's webhooks and RBAC, guard three real brokers on loopback.

No kubelet runs, so an eviction takes the pod and leaves its broker running. The tests build on each other.
"""

import asyncio
import contextlib
import json
import ssl
import urllib.request
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.operator_process import installed
from tests.apiserver.queues.brokers import Outsider, running_brokers
from tests.apiserver.queues.workloads import adopt_brokers

HOME, NODE = "guards", "guards-node"
PODS = ["b0-0", "b1-0", "b2-0"]
NO_KUBELET = ("--force", "--grace-period=0")


class Scene:
    def __init__(self, api_server, ports, replicas):
        self.api_server, self.ports, self.replicas = api_server, ports, replicas
        self._pods = {body["metadata"]["name"]: body for body in self.get("pods")["items"]}

    def kubectl(self, *words, body=None, check=True):
        return self.api_server.kubectl(f"--namespace={HOME}", *words, input=json.dumps(body), check=check)

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json").stdout)

    def refusal(self, *words, body=None):
        answer = self.kubectl(*words, body=body, check=False)
        assert bool(answer.returncode) == ("denied the request" in answer.stderr), answer.stderr
        assert "could not check" not in answer.stderr
        return answer.stderr if answer.returncode else ""

    def evict(self, pod, *flags, query="", labels=None):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod, "labels": labels}}
        path = f"/api/v1/namespaces/{HOME}/pods/{pod}/eviction{query}"
        return self.refusal("create", "--raw", path, "--filename=-", *flags, body=body)

    def is_allowed_by(self, replica, pod):
        """As the API server asks, so that each replica gets one of two evictions."""
        hooks = self.get("validatingwebhookconfiguration", replica.release.name)["webhooks"]
        trust = ssl.create_default_context(cadata=b64decode(hooks[-1]["clientConfig"]["caBundle"]).decode())
        request = {"uid": "u", "kind": {"kind": "Eviction"}, "namespace": HOME, "name": pod, "object": {}}
        url, body = f"https://127.0.0.1:{replica.webhook_port}/guard", json.dumps({"request": request})
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        with opener.open(url, body.encode(), timeout=30) as answer:
            return json.load(answer)["response"]["allowed"]

    def replace_pod(self, name, **spec):
        was = self._pods[name]
        self.kubectl("delete", "pod", name, "--ignore-not-found", *NO_KUBELET)
        metadata = {field: was["metadata"][field] for field in ("name", "labels", "ownerReferences")}
        self.kubectl("create", "--filename=-", body=was | {"metadata": metadata, "spec": was["spec"] | spec})
        self.kubectl(
            "patch", "pod", name, "--subresource=status", "--patch", json.dumps({"status": was["status"]})
        )

    def on_kafka(self, call):
        async def run():
            with contextlib.closing(Outsider(self.ports)) as kafka:
                return await call(kafka)

        return asyncio.run(run())


@pytest.fixture(scope="module")
def scene(api_server, tmp_path_factory):
    with (
        installed(api_server, {"watchNamespaces": [HOME], "shards": ["absent"]}) as release,
        release.start() as first,
        release.start(webhook_port=free_ports(1)[0]) as second,
        running_brokers(tmp_path_factory.mktemp("kafka")) as ports,
    ):
        first.wait_until_ready()
        second.wait_until_ready()
        release.wait_until_called()
        adopt_brokers(api_server, HOME, ports)
        scene = Scene(api_server, ports, [first, second])
        scene.on_kafka(lambda kafka: kafka.create("payments", on=[(0, 1, 2)]))
        listeners = scene.on_kafka(lambda kafka: kafka.started_with(0))["listeners"]
        declare = [{"op": "add", "path": "/spec/pools/0/config", "value": {"listeners": listeners}}]
        scene.kubectl("patch", "brokercluster/orders", "--type=json", "--patch", json.dumps(declare))
        scene.kubectl("wait", "secret/orders-state", "--for=create")
        yield scene
        scene.kubectl("delete", "node", NODE, "--ignore-not-found")


def test_a_scale_down_is_refused_by_every_way(scene):
    lowered = scene.get("sts/b2") | {"status": None}
    lowered["metadata"] = {"name": "b2", "labels": lowered["metadata"]["labels"]}
    lowered["spec"]["replicas"] = 0
    apply = ("apply", "--filename=-")
    ways = [
        ("scale", "sts/b2", "--replicas=0"),
        ("patch", "sts/b2", '--patch={"spec": {"ordinals": {"start": 1}}}'),
        (*apply, "--force"),
        (*apply, "--server-side", "--force-conflicts", "--dry-run=server"),
    ]
    before = scene.get("sts/b2")

    for way in ways:
        assert "b2-0 holds replicas of payments-0. Add b2-0 to spec.drain" in scene.refusal(
            *way, body=lowered
        )
    assert scene.get("sts/b2") == before
    assert "and is a voter" in scene.refusal("scale", "sts/b0", "--replicas=0")


def test_so_is_the_removal_of_its_pool_but_not_a_new_name_for_it(scene):
    def edit(**change):
        return scene.refusal(
            "patch", "bc/orders", "--type=json", "--dry-run=server", "-p", json.dumps([change])
        )

    assert "and keep its pool in spec.pools until" in edit(op="remove", path="/spec/pools/2")
    assert edit(op="replace", path="/spec/pools/2/name", value="renamed") == ""


def test_the_command_in_the_refusal_lets_it_pass(scene):
    scale = ("scale", "sts/b1", "--replicas=0", "--dry-run=server")
    scene.kubectl(*scene.refusal(*scale).split("`")[-2].split()[3:])

    assert scene.refusal(*scale) == ""
    scene.kubectl("annotate", "sts/b1", "brokerconfig.dev/allow-scale-to-")


def test_other_peoples_objects_pass_while_ours_are_held(scene):
    spec = scene.get("sts/b2")["spec"] | {"replicas": 3}
    scene.kubectl(
        "create",
        "--filename=-",
        body={"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"}, "spec": spec},
    )
    scene.kubectl("run", "web-0", "--image=example.invalid/web")

    assert scene.refusal("scale", "sts/web", "--replicas=1") == ""
    assert scene.evict("web-0") == ""


def test_dry_runs_record_nothing(scene):
    scene.kubectl(
        "create", "--filename=-", body={"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}}
    )
    scene.replace_pod("b2-0", nodeName=NODE)

    assert scene.refusal("drain", NODE, "--dry-run=server", "--timeout=30s", *NO_KUBELET) == ""
    assert [scene.evict(pod, query="?dryRun=All") for pod in PODS] == [""] * 3


def test_of_two_evictions_at_once_only_one_passes_on_either_replica(scene):
    with ThreadPoolExecutor() as pool:
        allowed = list(pool.map(scene.is_allowed_by, scene.replicas, PODS[:2]))
    assert sorted(allowed) == [False, True]
    first = PODS[allowed.index(True)]

    assert "(TooManyRequests): admission webhook" in scene.evict("b2-0")
    account = f"--as=system:serviceaccount:{scene.replicas[0].release.name}:{scene.replicas[0].release.name}"
    own = {"query": "?dryRun=All", "labels": {"brokerconfig.dev/eviction": "true"}}
    assert f"{first} is being evicted" in scene.evict("b2-0", **own)
    assert scene.evict("b2-0", account, **own) == ""
    assert scene.evict(first) == ""


def test_a_node_drain_waits_until_the_evicted_broker_is_back_even_in_another_shard(scene):
    scene.kubectl("label", "brokercluster/orders", "brokerconfig.dev/shard=absent")
    (gone,) = set(PODS) - {pod["metadata"]["name"] for pod in scene.get("pods")["items"]}
    denials = {"name": "brokerconfig_admission_reviews_total", "kind": "Eviction", "result": "denied"}
    before = metric(scene.replicas[0], **denials)

    with ThreadPoolExecutor() as pool:
        drain = pool.submit(scene.kubectl, "drain", NODE, "--timeout=60s", *NO_KUBELET)
        wait_for("a refusal", lambda: metric(scene.replicas[0], **denials) > before)
        scene.replace_pod(gone)
        said = drain.result()

    assert f"cannot spare b2-0 now: {gone} was evicted, and is not serving yet" in said.stderr
    assert "drained" in said.stdout


def test_a_broker_that_holds_nothing_can_be_scaled_away(scene):
    scene.on_kafka(lambda kafka: kafka.delete("payments"))

    assert scene.refusal("scale", "sts/b1", "--replicas=0", "--dry-run=server") == ""
    remove = '--patch=[{"op": "remove", "path": "/spec/pools/1"}]'
    assert scene.refusal("patch", "bc/orders", "--type=json", "--dry-run=server", remove) == ""


def test_both_guards_stand_aside_on_an_error_and_while_the_operator_is_down(scene):
    scale = ("scale", "sts/b0", "--replicas=0", "--dry-run=server")
    assert scene.refusal(*scale)
    assert scene.evict("b0-0")

    scene.kubectl("patch", "secret/orders-state", '--patch={"data": {"ledger.json.gz": "AAAA"}}')
    assert "could not check" in scene.kubectl(*scale).stderr

    scene.replicas[0].process.kill()
    scene.replicas[0].process.wait()
    assert scene.refusal(*scale) == ""
    assert scene.evict("b0-0") == ""
