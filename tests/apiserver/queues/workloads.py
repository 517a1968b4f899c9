"""The objects by which a real operator process finds the loopback brokers, as an adopted cluster."""

import json
from collections.abc import Sequence

from brokerconfig.api.names import CLUSTER_LABEL
from brokerconfig.kube.resources import Json
from devtools.apiserver import ApiServer
from tests.apiserver.queues.brokers import HOST, VERSION

API = "brokerconfig.dev/v1alpha1"


def adopt_brokers(api_server: ApiServer, namespace: str, ports: Sequence[int], **spec: object) -> None:
    pools = pools_for(api_server, namespace, ports, "orders")
    cluster = {"engine": "kafka", "version": VERSION, "pools": pools, **spec}
    body = {"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": "orders"}, "spec": cluster}
    api_server.kubectl(f"--namespace={namespace}", "create", "--filename=-", input=json.dumps(body))


def pools_for(api_server: ApiServer, namespace: str, ports: Sequence[int], cluster: str) -> list[Json]:
    """One pool for each, since they share an address and differ in their ports."""

    def kubectl(*words: str, body: Json | None = None) -> str:
        return api_server.kubectl(f"--namespace={namespace}", *words, input=json.dumps(body)).stdout

    pools = []
    for id, port in enumerate(ports):
        name = f"b{id}"
        created = json.loads(
            kubectl("create", "--filename=-", "--output=json", body=_stateful_set(name, cluster))
        )
        kubectl("create", "--filename=-", body=_pod(created))
        kubectl("patch", "pod", f"{name}-0", "--subresource=status", "--patch", json.dumps(RUNNING))
        roles = ["broker"] if id else ["broker", "controller"]
        pools.append(
            {"name": name, "statefulSet": name, "roles": roles, "firstId": id, "admin": {"port": port}}
        )
    return pools


def _stateful_set(name: str, cluster: str) -> Json:
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "kafka", "image": "example.invalid/kafka"}]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "labels": {CLUSTER_LABEL: cluster}},
        "spec": {"serviceName": name, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def _pod(stateful_set: Json) -> Json:
    name, uid = stateful_set["metadata"]["name"], stateful_set["metadata"]["uid"]
    metadata = {
        "name": f"{name}-0",
        "labels": {"app": name, "statefulset.kubernetes.io/pod-name": f"{name}-0"},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": uid}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": stateful_set["spec"]["template"]["spec"],
    }


RUNNING = {
    "status": {
        "podIP": HOST,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "kafka", "ready": True, "restartCount": 0, "state": {"running": {}}}],
    }
}
