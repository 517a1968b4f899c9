"""BrokerUsers in the sandbox, for any engine."""

import base64

import yaml

from devtools import REPO
from devtools.waiting import wait_for
from tests.e2e.cluster import API


def declare_user(cluster, name, namespace=None, **spec):
    """Returns the user's Secret, once there is one."""
    namespace = namespace or cluster.namespace
    spec = {"clusterRef": {"name": cluster.release.name, "namespace": cluster.namespace.name}, **spec}
    namespace.apply({"apiVersion": API, "kind": "BrokerUser", "metadata": {"name": name}, "spec": spec})
    return await_secret(namespace, name)


def example(name):
    return yaml.safe_load((REPO / "examples" / "logins" / name).read_text())


def await_user(namespace, name):
    waited = namespace.kubectl(
        "wait", f"brokeruser/{name}", "--for=condition=Applied", "--timeout=120s", check=False
    )
    assert waited.returncode == 0, namespace.get(f"brokeruser/{name}").get("status")


def await_secret(namespace, name):
    def exists():
        return namespace.kubectl("get", f"secret/{name}", check=False).returncode == 0

    try:
        wait_for(f"the Secret {name}", exists, timeout=120, interval=0.5)
    except TimeoutError as error:
        raise AssertionError(namespace.kubectl("get", "brokerconfig", "--output=yaml").stdout) from error
    data = namespace.get(f"secret/{name}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def assert_shown_nowhere(cluster, *passwords):
    operator = ("--namespace=brokerconfig", "logs", "--selector=app.kubernetes.io/instance=brokerconfig")
    run = cluster.namespace.sandbox.run
    places = {
        "ours": run("kubectl", "get", "brokerconfig,events", "--all-namespaces", "--output=yaml").stdout,
        "the pods' objects": cluster.kubectl("get", "configmaps,pods", "--output=yaml").stdout,
        "operator": run("kubectl", *operator, "--tail=-1").stdout,
        "helm": cluster.namespace.run(
            "helm", "get", "all", cluster.release.name, input=None, check=True
        ).stdout,
        **{pod: cluster.kubectl("logs", pod).stdout for pod in cluster.release.instances()},
    }
    assert [place for place, text in places.items() if any(word in text for word in passwords)] == []
