"""A cluster of any engine in the sandbox, with the verbs that the tests share."""

import json
from contextlib import contextmanager

from devtools.driving.release import Release
from devtools.waiting import wait_for
from tests.e2e.forecasts import ForecastingNamespace, assert_as_forecast

API = "brokerconfig.dev/v1alpha1"


@contextmanager
def fresh_namespace(sandbox, name):
    namespace = ForecastingNamespace(sandbox, name)
    namespace.delete()
    namespace.create()
    try:
        yield namespace
    finally:
        namespace.delete()


class Cluster:
    def __init__(self, namespace, chart, name="orders"):
        self.namespace = namespace
        self.kubectl = namespace.kubectl
        self.release = Release(namespace, name, chart)
        self.reference = self.release.reference

    @contextmanager
    def tenant(self, team):
        """A namespace that may declare and delete the queues whose names begin with the team's."""
        with fresh_namespace(self.namespace.sandbox, f"{self.namespace.name}-{team}") as namespace:
            selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}}
            self.patch(
                queueAccess=[{"namespaceSelector": selector, "queues": [f"{team}.*"], "allowDelete": True}]
            )
            yield namespace
        self.patch(queueAccess=None)

    def policy(self, name, check=True, namespace=None, **spec):
        elsewhere = {"namespace": self.namespace.name} if namespace else {}
        spec = {"clusterRef": {"name": self.release.name, **elsewhere}, **spec}
        manifest = {"apiVersion": API, "kind": "QueuePolicy", "metadata": {"name": name}, "spec": spec}
        return (namespace or self.namespace).apply(manifest, check=check)

    def patch(self, **spec):
        return self.kubectl("patch", self.reference, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def configure(self, config):
        answer = self.patch(config=config)
        self.await_applied()
        return answer

    def annotate(self, name, value):
        self.kubectl("annotate", "--overwrite", self.reference, f"brokerconfig.dev/{name}={value}")

    def override(self, name, target, config, **spec):
        spec = {"clusterRef": {"name": self.release.name}, "target": target, "config": config, **spec}
        self.namespace.apply(
            {"apiVersion": API, "kind": "BrokerOverride", "metadata": {"name": name}, "spec": spec}
        )
        return f"brokeroverride/{name}"

    def await_applied(self, reference=None, timeout=480):
        waited = self.kubectl(
            "wait",
            reference or self.reference,
            "--for=condition=Applied",
            f"--timeout={timeout}s",
            check=False,
        )
        assert waited.returncode == 0, self.describe()

    def await_condition(self, kind, reason=None, saying="", reference=None, status="True", timeout=180):
        def reached():
            found = self.namespace.condition(reference or self.reference, kind)
            matches = (
                found.get("status") == status
                and reason in (None, found["reason"])
                and saying in found["message"]
            )
            return found if matches else None

        try:
            return wait_for(f"{kind}={status} {reason or ''} {saying}", reached, timeout, interval=0.3)
        except TimeoutError as error:
            raise AssertionError(f"{error}\n{self.describe()}") from None

    def restart_by_hand(self, pod):
        self.kubectl("delete", "pod", pod)
        self.kubectl("wait", f"pod/{pod}", "--for=create", "--for=condition=Ready", "--timeout=180s")
        self.await_applied()

    def kill_operator(self):
        self.namespace.sandbox.run(
            "kubectl", "--namespace=brokerconfig", "delete", "pods", "--all", "--force"
        )

    def status(self):
        return self.namespace.get(self.reference)["status"]

    def files(self):
        maps = self.namespace.get("configmaps", f"--selector=brokerconfig.dev/cluster={self.release.name}")
        return {name: text for item in maps["items"] for name, text in item["data"].items()}

    def operator_calls(self):
        """The (verb, resource) of each request in this namespace, as the API server has audited them."""
        lines = self.namespace.sandbox.state.audit_log.read_text().split("\n")[:-1]
        calls = (json.loads(line) for line in lines if f'"{self.namespace.name}"' in line)
        return [(call["verb"], call["objectRef"]["resource"]) for call in calls]

    def reset(self):
        """Only keys, topics and kept overrides outlast a test."""
        self.kubectl("delete", "brokeroverrides", "--selector=!kept")
        self.patch(rollout=None, drift=None, suspend=None)
        self.await_applied()

    def event_messages(self, reason):
        events = self.namespace.get("events", f"--field-selector=reason={reason}")["items"]
        return [
            event["message"]
            for event in sorted(events, key=lambda one: int(one["metadata"]["resourceVersion"]))
        ]

    @contextmanager
    def watching_restarts(self, forecast=True):
        """Yields a list that afterwards names the pod of each restart, in order.

        `forecast=False` is for a block with no edit that `plan` could be shown: a fault, the end of an
        earlier edit's roll, or an edit that another program or another namespace makes.
        """
        before, restarted = self.release.instances(), []
        columns = "{.metadata.name} {.metadata.uid}{'\\n'}"
        watch = self.namespace.sandbox.popen(
            "kubectl",
            f"--namespace={self.namespace.name}",
            "get",
            "pods",
            "--watch",
            f"--output=jsonpath={columns}",
        )
        try:
            first = watch.stdout.readline()
            with self.namespace.forecasting() as forecasts:
                yield restarted
        finally:
            watch.terminate()
        after = self.release.instances()
        seen = [tuple(line.split()) for line in [first, *watch.stdout]]
        seen += [(name, uid) for name, (uid, _) in after.items()]
        watch.wait()
        restarted += [name for name, uid in dict.fromkeys(seen) if name in before and uid != before[name][0]]
        for name, (uid, restarts) in after.items():
            restarted += [name] * (restarts - (before[name][1] if before.get(name, ("",))[0] == uid else 0))
        pending = {
            broker["name"] for broker in self.status().get("brokers", ()) if broker["state"] != "Applied"
        }
        if forecast:
            assert_as_forecast(forecasts, restarted, pending)
        else:
            assert not forecasts, "the block made an edit, so take away forecast=False"

    @contextmanager
    def cut_off(self, pod):
        """From its peers only, in the sandbox's own network: the operator and the kubelet still reach it."""
        pods = self.namespace.get("pods", "--selector=statefulset.kubernetes.io/pod-name")["items"]
        addresses = {pod["metadata"]["name"]: pod["status"]["podIP"] for pod in pods}
        own, peers = addresses.pop(pod), ",".join(addresses.values())
        rules = [
            ("FORWARD", "-s", caller, "-d", other, "-j", "DROP")
            for caller, other in ((own, peers), (peers, own))
        ]
        for rule in rules:
            self.namespace.sandbox.run("iptables", "--insert", *rule)
        try:
            yield
        finally:
            for rule in rules:
                self.namespace.sandbox.run("iptables", "--delete", *rule)

    def describe(self):
        queries = (("get", "brokerconfig,pods"), ("events",))
        logs = (
            "kubectl",
            "--namespace=brokerconfig",
            "logs",
            "--selector=app.kubernetes.io/instance=brokerconfig",
            "--tail=40",
        )
        parts = [self.kubectl(*query, check=False).stdout[-4000:] for query in queries]
        return "\n".join([*parts, self.namespace.sandbox.run(*logs, check=False).stdout])
