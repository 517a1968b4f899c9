"""The Secret that `admin.auth.generate` asks for. It is only ever created, so none is overwritten."""

import base64
import re
import secrets
from collections.abc import Iterator
from string import Template

from brokerconfig.api import names
from brokerconfig.api.problems import Event
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import NodeLogin
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import SECRETS

USERNAME = "cluster-admin"
_PASSWORD = re.compile(r"[0-9a-f]{64}")


async def create_if_missing(client: KubeClient, cluster: Cluster, snapshot: Snapshot) -> Event | None:
    """Returns an Event if it has created the Secret. Raises Conflict if another leader was quicker."""
    login, name = cluster.engine.node_login, names.generated_login_name(cluster.name)
    if login is None or not cluster.generates_login or cluster.faults or cluster.spec.suspend:
        return None
    # Somebody else's that is not readable is not in the snapshot, and shows as WaitingForSecret.
    if name in snapshot.secrets or await client.get(SECRETS, cluster.manifest.namespace, name):
        return None
    password = next(_passwords_in_use(login, snapshot), None)
    if password:
        event = Event("SecretRestored", f"Secret {name} was gone, and is back with the nodes' password")
    elif str(SecretKey(name, login.key)) in snapshot.stored.ledger.bindings:
        return None  # the nodes run on somebody's own Secret, and would refuse a new password
    else:
        password = secrets.token_hex(32)
        event = Event("SecretGenerated", f"Secret {name} has the login of the nodes and the operator")
    data = {"username": USERNAME, "password": password, login.key: _for_nodes(login, password)}
    body = {
        "metadata": {
            "name": name,
            "labels": {names.CLUSTER_LABEL: cluster.name},
        },
        "data": {key: base64.b64encode(text.encode()).decode() for key, text in data.items()},
    }
    await client.create(SECRETS, cluster.manifest.namespace, body)
    return event


def _for_nodes(login: NodeLogin, password: str) -> str:
    return Template(login.template).substitute(username=USERNAME, password=password)


def _passwords_in_use(login: NodeLogin, snapshot: Snapshot) -> Iterator[str]:
    """From the copies in the ledger and in the pools' Secrets. One that a node has served on comes first."""
    ledger = snapshot.stored.ledger
    stored = {entry: base64.b64decode(value) for entry, value in ledger.secret_versions.items()}
    copies = {**snapshot.delivered, **stored}
    served = str([ledger.records[entry.good].values for entry in ledger.brokers.values() if entry.good])
    for entry in sorted(copies, key=lambda entry: entry not in served):
        text = copies[entry].decode(errors="replace")
        if (found := _PASSWORD.search(text)) and text == _for_nodes(login, found[0]):
            yield found[0]
