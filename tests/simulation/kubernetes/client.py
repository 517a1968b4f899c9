"""Stands in for `KubeClient`."""

from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_CLUSTERS, CONFIG_MAPS


class Client:
    def __init__(self, link, store, kubelet, referee):
        self._link, self._store, self._kubelet, self._referee = link, store, kubelet, referee

    async def get(self, resource, namespace, name):
        return await self._link.read(lambda: self._store.get(resource, name), KubeError)

    async def list(self, resource, namespace, label_selector=None):
        wanted = dict(pair.split("=") for pair in (label_selector or "").split(",") if pair).items()
        found = await self._link.read(lambda: self._store.list(resource), KubeError)
        return [body for body in found if wanted <= body["metadata"].get("labels", {}).items()]

    async def read_log(self, namespace, pod, container, previous, tail_lines):
        return await self._link.read(lambda: self._kubelet.log(pod, previous), KubeError)

    async def read_recent_log(self, namespace, pod, container, seconds):
        return await self._link.read(lambda: self._kubelet.log(pod, False), KubeError)

    async def create(self, resource, namespace, body):
        return await self._write("create", resource, lambda: self._store.create(resource, body))

    async def replace(self, resource, namespace, body):
        return await self._write("replace", resource, lambda: self._store.replace(resource, body))

    async def patch(self, resource, namespace, name, merge_patch):
        return await self._write("patch", resource, lambda: self._store.patch(resource, name, merge_patch))

    async def patch_status(self, resource, namespace, name, merge_patch):
        return await self._write("status", resource, lambda: self._store.patch(resource, name, merge_patch))

    async def evict(self, namespace, name, uid, resource_version):
        def evict(sent_by):
            self._store.admit_eviction(name, {"uid": uid, "resourceVersion": resource_version})
            self._referee.on_eviction(sent_by, name)
            self._store.terminate(name)

        await self._link.write(f"evict {name}", evict, KubeError)

    async def _write(self, verb, resource, change):
        def write(sent_by):
            body = change()
            if resource == CONFIG_MAPS:
                self._referee.on_files(sent_by, body["data"])
            elif resource == BROKER_CLUSTERS:
                self._referee.on_status(sent_by, body["status"])
            return body

        return await self._link.write(f"{verb} {resource.kind}", write, KubeError)
