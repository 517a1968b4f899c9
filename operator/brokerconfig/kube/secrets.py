"""Reads the Secrets that specs name."""

import base64

from brokerconfig.api import names
from brokerconfig.api.secrets import Secret
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import SECRETS, Json


async def read_secret(client: KubeClient, namespace: str, name: str) -> Secret | None:
    """None also if the Secret lacks the label: a spec's author may not be allowed to read every Secret."""
    body = await client.get(SECRETS, namespace, name)
    if body is None or (body["metadata"].get("labels") or {}).get(names.READABLE_LABEL) != "true":
        return None
    return Secret(f"{body['metadata']['uid']}/{body['metadata']['resourceVersion']}", decoded(body))


def decoded(secret: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
