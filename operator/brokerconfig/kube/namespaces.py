"""The labels of a namespace. They are read and not watched, which needs no cluster-wide right."""

import logging
from collections.abc import Mapping

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import Resource

log = logging.getLogger(__name__)

NAMESPACES = Resource("", "v1", "namespaces", "Namespace")


async def read_labels(client: KubeClient, namespace: str) -> Mapping[str, str] | None:
    """None if they cannot be read now."""
    try:
        body = await client.get(NAMESPACES, None, namespace)
    except KubeError as error:
        log.warning("cannot read the namespace %s: %s", namespace, error)
        return None
    return dict(body["metadata"].get("labels") or {}) if body else None
