"""The Services and pods that a BrokerCluster may reach with no entry in `externalHosts`."""

import asyncio
from ipaddress import ip_address

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import PODS, SERVICES
from brokerconfig.platforms.external.hosts import NamespaceContents

# Kubernetes soon gives a freed address to another pod.
_FRESH_FOR = 2.0


class NamespaceReader:
    """The connections of one pass share a reading."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._readings: dict[str, asyncio.Task[NamespaceContents]] = {}

    async def read(self, namespace: str) -> NamespaceContents:
        if namespace not in self._readings:
            reading = self._readings[namespace] = asyncio.create_task(_read(self._client, namespace))
            forget = asyncio.get_running_loop().call_later
            reading.add_done_callback(lambda _: forget(_FRESH_FOR, self._readings.pop, namespace))
        return await asyncio.shield(self._readings[namespace])


async def _read(client: KubeClient, namespace: str) -> NamespaceContents:
    try:
        pods, services = await asyncio.gather(client.list(PODS, namespace), client.list(SERVICES, namespace))
    except KubeError as error:
        raise UnreachableError(f"the Services and pods of {namespace} cannot be listed: {error}") from None
    # A pod on the host's network has its node's address, and one that has ended keeps its last address.
    running = (pod for pod in pods if pod.get("status", {}).get("phase") == "Running")
    found = [
        entry["ip"]
        for pod in running
        if not pod["spec"].get("hostNetwork")
        for entry in pod["status"].get("podIPs", ())
    ]
    selecting = (service["spec"] for service in services if service["spec"].get("selector"))
    found += (address for spec in selecting for address in spec.get("clusterIPs", ()) if address != "None")
    return NamespaceContents(
        {service["metadata"]["name"] for service in services}, set(map(ip_address, found))
    )
