"""The API server of one namespace. A stored object is never changed, only replaced."""

import itertools

from brokerconfig.kube.errors import Conflict, KubeError, NotFound, TooManyRequests
from brokerconfig.kube.resources import PODS, QUEUE_POLICIES, SECRETS
from brokerconfig.kube.secrets import decoded
from tests.simulation import clock

_DELETION_TIMEOUT = 120


class Store:
    def __init__(self):
        self.has_second_budget = False
        self.max_unavailable = None
        """The PodDisruptionBudget over all pods, which always lets an unready one go."""
        self.expected_pods = lambda: 0
        self.watchers = []
        self._objects = {}
        self._charged_until = {}
        self._serials = itertools.count(1)

    def get(self, resource, name):
        return self._of(resource).get(name)

    def list(self, resource):
        return [body for _, body in sorted(self._of(resource).items())]

    def create(self, resource, body):
        serial = next(self._serials)
        name = body["metadata"].get("name") or f"{body['metadata']['generateName']}{serial:06}"
        if self.get(resource, name):
            raise Conflict(f"{resource.kind} {name} already exists", 409)
        born = {"name": name, "uid": f"uid-{serial}", "creationTimestamp": clock.stamp(), "generation": 1}
        return self._put(resource, None, merged(body, {"metadata": born}))

    def replace(self, resource, body):
        return self._put(resource, self._current(resource, body["metadata"]["name"], body["metadata"]), body)

    def patch(self, resource, name, patch):
        old = self._current(resource, name, patch.get("metadata", {}))
        body = self._put(resource, old, merged(old, patch))
        if resource == QUEUE_POLICIES and is_terminating(body) and not body["metadata"].get("finalizers"):
            self.delete(resource, name)
        return body

    def delete(self, resource, name):
        if old := self._of(resource).pop(name, None):
            self._announce(resource, name, old, None)

    def terminate(self, name):
        """Deletes a pod gracefully: it stays until its kubelet has stopped it."""
        if (pod := self.get(PODS, name)) and not is_terminating(pod):
            self.patch(PODS, name, {"metadata": {"deletionTimestamp": clock.stamp()}})

    def admit_eviction(self, name, preconditions):
        """As in Kubernetes, the budget is charged first, and stays so if a precondition then fails."""
        pod = self._current(PODS, name, {})
        if self.has_second_budget:
            raise KubeError("This pod has more than one PodDisruptionBudget", 500)
        if is_ready(pod) and self.max_unavailable is not None:
            healthy = sum(
                is_ready(other) and self._charged_until.get(other["metadata"]["uid"], -1) < clock.now()
                for other in self.list(PODS)
            )
            if self.expected_pods() - healthy >= self.max_unavailable:
                causes = {"DisruptionBudget": "orders has no pod to spare"}
                raise TooManyRequests("it would violate the pod's disruption budget", 429, causes)
            self._charged_until[pod["metadata"]["uid"]] = clock.now() + _DELETION_TIMEOUT
        self._current(PODS, name, preconditions)

    def _of(self, resource):
        return self._objects.setdefault(resource.plural, {})

    def _current(self, resource, name, preconditions):
        if (body := self.get(resource, name)) is None:
            raise NotFound(f"{resource.kind} {name} not found", 404)
        for field in ("uid", "resourceVersion"):
            if preconditions.get(field) not in (None, body["metadata"][field]):
                raise Conflict(f"{resource.kind} {name} has another {field}", 409)
        return body

    def _put(self, resource, old, body):
        if body == old:
            return old
        if resource == SECRETS and sum(map(len, decoded(body).values())) > 2**20:
            raise KubeError("data: Too long: may not be more than 1048576 bytes", 422)
        metadata = {**body["metadata"], "resourceVersion": str(next(self._serials))}
        if old and (old.get("spec"), is_terminating(old)) != (body.get("spec"), is_terminating(body)):
            metadata["generation"] += 1
        body = self._of(resource)[metadata["name"]] = {**body, "metadata": metadata}
        self._announce(resource, metadata["name"], old, body)
        return body

    def _announce(self, resource, name, old, new):
        for watcher in list(self.watchers):
            watcher(resource, name, old, new)


def merged(body, patch):
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    result = dict(body) if isinstance(body, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_ready(pod):
    conditions = pod.get("status", {}).get("conditions", ())
    ready = any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)
    return ready and not is_terminating(pod)
