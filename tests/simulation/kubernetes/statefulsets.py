"""The StatefulSet controller, with parallel pod management."""

import json
import zlib

from brokerconfig.kube.resources import PODS, STATEFUL_SETS
from tests.simulation import clock
from tests.simulation.kubernetes.store import is_ready, is_terminating

_REACTION = 0.1


class StatefulSetController:
    def __init__(self, store):
        self._store = store
        self._due = False
        self._may_create = True
        store.watchers.append(self._on_change)
        store.expected_pods = lambda: sum(
            stateful_set["spec"]["replicas"] for stateful_set in store.list(STATEFUL_SETS)
        )

    def allow_pods(self, allowed):
        """As a ResourceQuota does."""
        self._may_create = allowed
        self._sync()

    def _on_change(self, resource, name, old, new):
        if resource in (PODS, STATEFUL_SETS) and not self._due:
            self._due = True
            clock.later(_REACTION, self._sync)

    def _sync(self):
        self._due = False
        for body in self._store.list(STATEFUL_SETS):
            self._sync_one(body)

    def _sync_one(self, body):
        name, spec, revision = body["metadata"]["name"], body["spec"], revision_of(body)
        status = {"observedGeneration": body["metadata"]["generation"], "updateRevision": revision}
        self._store.patch(STATEFUL_SETS, name, {"status": status})
        wanted = pod_names(body)
        for pod in self._store.list(PODS):
            if pod["metadata"]["labels"]["app"] == name and pod["metadata"]["name"] not in wanted:
                self._store.terminate(pod["metadata"]["name"])
        pods = [self._store.get(PODS, pod_name) for pod_name in wanted]
        for pod_name, pod in zip(wanted, pods, strict=True):
            if pod is None and self._may_create:
                self._store.create(PODS, _new_pod(body, pod_name, revision))
        if spec["updateStrategy"]["type"] == "RollingUpdate" and all(pods):
            self._roll(pods, revision)

    def _roll(self, pods, revision):
        for pod in reversed(pods):
            if template_of(pod) != revision and not is_terminating(pod):
                self._store.terminate(pod["metadata"]["name"])
                return
            if not is_ready(pod):
                return


def pod_names(body):
    return [f"{body['metadata']['name']}-{ordinal}" for ordinal in range(body["spec"]["replicas"])]


def revision_of(body):
    return f"{zlib.crc32(json.dumps(body['spec']['template'], sort_keys=True).encode()):08x}"


def template_of(pod):
    return pod["metadata"]["labels"]["controller-revision-hash"]


def _new_pod(body, name, revision):
    owner = body["metadata"]["name"]
    labels = {"app": owner, "statefulset.kubernetes.io/pod-name": name, "controller-revision-hash": revision}
    owners = [{"kind": "StatefulSet", "name": owner}]
    return {
        "metadata": {"name": name, "labels": labels, "ownerReferences": owners},
        "spec": body["spec"]["template"]["spec"],
    }
