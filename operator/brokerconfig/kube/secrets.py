"""Reads the Secrets that specs name."""

import base64

from brokerconfig.api import names
from brokerconfig.api.secrets import Secret
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import SECRETS, Json


async def read_secret(client: KubeClient, namespace: str, name: str, cluster: str = "") -> Secret | None:
    """None also if the Secret lacks the label: a spec's author may not be allowed to read every Secret.

    The login that was generated for `cluster` has that cluster's label instead, so no other can name it.
    """
    body = await client.get(SECRETS, namespace, name)
    if body is None:
        return None
    labels = body["metadata"].get("labels") or {}
    is_generated = name == names.generated_login_name(cluster) and labels.get(names.CLUSTER_LABEL) == cluster
    if labels.get(names.READABLE_LABEL) != "true" and not is_generated:
        return None
    return Secret(f"{body['metadata']['uid']}/{body['metadata']['resourceVersion']}", decoded(body))


def decoded(secret: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
