"""Runs the pods: their mounts, their one container and its crash loop."""

import asyncio

from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import CONFIG_MAPS, PODS
from tests.simulation import clock
from tests.simulation.kubernetes.statefulsets import template_of
from tests.simulation.kubernetes.store import is_terminating

MISSING_IMAGE = "kafka:missing"
OVERSIZED_IMAGE = "kafka:oversized"

_SYNC_PERIOD = 60
_REACTION = 0.2
_STOPPING = 0.5
_FIRST_BACKOFF, _LAST_BACKOFF = 10, 300


class Kubelet:
    def __init__(self, store, kafka, spawn):
        self.store, self.kafka, self.spawn = store, kafka, spawn
        self.plain_files = {}
        """What the pods that mount no ConfigMap start on."""
        self.pods = {}
        self.probe_delay = 0
        """From a process listening to its pod being ready."""
        store.watchers.append(self._on_change)

    def log(self, name, previous):
        pod = self.pods.get(name)
        logs = [run.log for run in pod.runs] + ([[pod.awaited]] if pod.awaited else []) if pod else []
        if len(logs) <= previous:
            raise KubeError("the container has no such log", 400)
        return "\n".join(logs[-1 - previous])

    def _on_change(self, resource, name, old, new):
        if resource == CONFIG_MAPS:
            for pod in self.pods.values():
                clock.later(_REACTION if pod.mount is None else _SYNC_PERIOD, pod.sync_mount)
        elif resource != PODS:
            return
        elif old is None:
            self.pods[name] = RunningPod(self, new)
        elif new is None:
            self.pods.pop(name).stop(gracefully=False)
        elif is_terminating(new) and not is_terminating(old):
            self.pods[name].stop(gracefully=True)
            clock.later(_STOPPING, self._remove, name, self.pods[name])
        elif old["metadata"].get("annotations") != new["metadata"].get("annotations"):
            clock.later(_REACTION, self.pods[name].sync_mount)

    def _remove(self, name, pod):
        if self.pods.get(name) is pod:
            self.store.delete(PODS, name)


class RunningPod:
    def __init__(self, kubelet, body):
        self._kubelet, self._store = kubelet, kubelet.store
        self.name, self.uid = body["metadata"]["name"], body["metadata"]["uid"]
        self.ip = f"{self.uid}.pods.invalid"
        self.template = template_of(body)
        self.container = body["spec"]["containers"][0]
        self._config_map = next((volume["configMap"]["name"] for volume in body["spec"]["volumes"]), None)
        self.mount = None
        self.runs = []
        self.awaited = ""
        """What its start script says, while that waits."""
        self._mounted = clock.Signal()
        self._status = {"name": self.container["name"], "restartCount": 0}
        self._readiness = {"type": "Ready", "status": "False", "lastTransitionTime": clock.stamp()}
        self._task = kubelet.spawn(self._live())

    def sync_mount(self):
        if self._config_map is None:
            self.mount = self._kubelet.plain_files
        elif found := self._store.get(CONFIG_MAPS, self._config_map):
            self.mount = found["data"]
        self._mounted.send()

    def stop(self, gracefully):
        self._task.cancel()
        if self.runs:
            self._kubelet.kafka.stop(self.runs[-1], gracefully)

    async def _live(self):
        await asyncio.sleep(_REACTION)
        if self.container["image"] == OVERSIZED_IMAGE:
            why = {"reason": "Unschedulable", "message": "0/3 nodes are available: 3 Insufficient memory."}
            conditions = [{"type": "PodScheduled", "status": "False", **why}]
            self._store.patch(PODS, self.name, {"status": {"conditions": conditions}})
            return
        if self.container["image"] == MISSING_IMAGE:
            self._report({"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}})
            return
        self.sync_mount()
        await self._mounted.until(lambda: self.mount is not None)
        backoff = 0
        while True:
            began = clock.now()
            await self._run_container()
            ended = {"terminated": {"startedAt": clock.stamp(began), "finishedAt": clock.stamp()}}
            backoff = 0 if clock.now() - began > 2 * _LAST_BACKOFF else backoff
            self._report(ended)
            await asyncio.sleep(_REACTION)
            self._status["lastState"] = ended
            if backoff:
                self._report({"waiting": {"reason": "CrashLoopBackOff"}})
                await asyncio.sleep(backoff)
            backoff = min(_LAST_BACKOFF, 2 * backoff or _FIRST_BACKOFF)
            self._status["restartCount"] += 1
            self.sync_mount()

    async def _run_container(self):
        running, file = {"running": {"startedAt": clock.stamp()}}, f"{self.name}.properties"
        self._report(running)
        kafka = self._kubelet.kafka
        token = kafka.volumes.new_token()

        def may_start():
            self.awaited = kafka.volumes.awaited(self.name, self.mount, token) if self._config_map else ""
            return file in self.mount and not self.awaited

        await self._mounted.until(may_start)
        kafka.volumes.prepare(self.name, self.mount, token)
        self.runs.append(kafka.launch(self, self.mount[file]))
        await kafka.run(self.runs[-1], on_listening=lambda: self._probe(self.runs[-1], running))

    def _probe(self, process, state):
        def succeed():
            if not process.killed:
                self._report(state, ready=True)

        if delay := self._kubelet.probe_delay:
            clock.later(delay, succeed)
        else:
            succeed()

    def _report(self, state, ready=False):
        if self._readiness["status"] != str(ready):
            self._readiness = {"type": "Ready", "status": str(ready), "lastTransitionTime": clock.stamp()}
        containers = [{**self._status, "state": state}]
        status = {"podIP": self.ip, "conditions": [self._readiness], "containerStatuses": containers}
        self._store.patch(PODS, self.name, {"status": status})
