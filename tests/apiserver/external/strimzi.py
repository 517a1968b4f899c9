"""A broker with Strimzi's listeners, and the least of Strimzi's API that the operator reads."""

import json

from tests.apiserver.external.attached import HOME
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, running_brokers

GROUP = "kafka.strimzi.io"
KINDS = {"Kafka": "kafkas", "KafkaTopic": "kafkatopics"}
_LISTENERS = ("REPLICATION-9091", "PLAIN-9092", "CONTROLPLANE-9090")


def strimzi_broker(directory):
    replication, plain, control = _LISTENERS
    keys = {
        "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in _LISTENERS),
        "inter.broker.listener.name": replication,
        "min.insync.replicas": 1,
        "offsets.topic.replication.factor": 1,
    }

    def renamed(text):
        return text.replace("PLAINTEXT://", f"{replication}://{HOST}:0,{plain}://").replace(
            "CONTROLLER", control
        )

    config = "".join(f"{key}={value}\n" for key, value in keys.items())
    return running_brokers(directory, racks=["a"], config=config, edit=renamed)


class StrimziApi:
    def __init__(self, api_server):
        self.kubectl, self.version = api_server.kubectl, None

    def install(self, version):
        """None removes the CRDs."""
        crds = [f"crd/{plural}.{GROUP}" for plural in KINDS.values()]
        if self.version not in (None, version):
            self.kubectl("delete", *crds)
        if version not in (None, self.version):
            for kind in KINDS:
                self.kubectl("create", "--filename=-", input=json.dumps(_crd(kind, version)))
            self.kubectl("wait", "--for=condition=Established", *crds)
        self.version = version

    def clear(self):
        for plural in KINDS.values() if self.version else ():
            self.kubectl("delete", "--raw", self._path(plural, HOME))

    def kafka(self, name="shop", cluster_id=CLUSTER_ID, **entity_operator):
        """Replaces the spec, if the resource exists."""
        self._put(
            "Kafka",
            HOME,
            {"name": name},
            spec={"entityOperator": entity_operator},
            status={"clusterId": cluster_id},
        )

    def topic(self, name, cluster="shop", namespace=HOME, annotations=None, **spec):
        metadata = {"name": name, "labels": {"strimzi.io/cluster": cluster}, "annotations": annotations or {}}
        self._put("KafkaTopic", namespace, metadata, spec=spec)

    def _put(self, kind, namespace, metadata, **fields):
        body = {"apiVersion": f"{GROUP}/{self.version}", "kind": kind, "metadata": metadata, **fields}
        # By path, since kubectl remembers the versions that it once discovered.
        path = self._path(KINDS[kind], namespace)
        found = self.kubectl("get", "--raw", f"{path}/{metadata['name']}", check=False)
        if found.returncode:
            self.kubectl("create", "--raw", path, "--filename=-", input=json.dumps(body))
        else:
            body["metadata"] = json.loads(found.stdout)["metadata"] | metadata
            self.kubectl(
                "replace", "--raw", f"{path}/{metadata['name']}", "--filename=-", input=json.dumps(body)
            )

    def _path(self, plural, namespace):
        return f"/apis/{GROUP}/{self.version}/namespaces/{namespace}/{plural}"


def _crd(kind, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    # No Cluster Operator runs, so a Kafka gets its status along with its spec.
    status = {"subresources": {"status": {}}} if kind == "KafkaTopic" else {}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{KINDS[kind]}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": KINDS[kind]},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **status}],
        },
    }
