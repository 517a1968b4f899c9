"""`brokerconfig status` with no name: one row for each cluster."""

from collections.abc import Iterator

from brokerconfig.api.base import Manifest
from brokerconfig.api.status import Reason
from brokerconfig.cli import status_report
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.cli.options import give_up
from brokerconfig.cli.printing import Line, Piece, table
from brokerconfig.cli.siblings import SiblingReader, summarized
from brokerconfig.cli.status_operator import OperatorLookup
from brokerconfig.kube.errors import NotFound
from brokerconfig.kube.resources import BROKER_CLUSTERS, Json

_LONGEST_MESSAGE = 100
_HEADER = (
    *("NAMESPACE", "NAME", "ENGINE", "SHARD", "NODES", "STATE"),
    *("UNDER MIN ISR", "OVERRIDES", "NOT APPLIED", "MESSAGE"),
)


async def list_clusters(connection: KubeConnection, namespace: str | None) -> list[Json]:
    try:
        return await connection.client.list(BROKER_CLUSTERS, namespace)
    except NotFound:
        give_up("this cluster does not know the kind BrokerCluster; install the operator's chart")


async def fleet_of(connection: KubeConnection, namespace: str | None) -> Json:
    """With no namespace, of all."""
    bodies = await list_clusters(connection, namespace)
    reader, operators = SiblingReader(connection.client), OperatorLookup(connection.client)
    has_tenants = any(body["spec"].get("queueAccess") for body in bodies)
    by_cluster = await reader.by_cluster(namespace, has_tenants)
    clusters = []
    for body in bodies:
        cluster = Manifest.of(body)
        siblings = summarized(by_cluster.pop((cluster.namespace, cluster.name), ()), reader.unread)
        clusters.append(status_report.state_of(body, siblings, await operators.of(body)))
    strays = (body for place, own in by_cluster.items() if namespace in (None, place[0]) for body in own)
    return {
        "clusters": clusters,
        "withoutCluster": summarized(strays, ())["notApplied"],
        "unread": reader.unread,
    }


def as_text(fleet: Json, namespace: str | None) -> Iterator[Line]:
    if fleet["clusters"]:
        yield from table(_HEADER, list(map(_row, fleet["clusters"])))
    elif namespace:
        yield [f"There is no BrokerCluster in the namespace {namespace}; -A looks in all."]
    else:
        yield ["There is no BrokerCluster in any namespace."]
    yield from status_report.not_applied(fleet["withoutCluster"], "", "WITHOUT A CLUSTER")
    yield from status_report.unread_notes(fleet["unread"])


def _row(state: Json) -> Line:
    doubt, short = status_report.doubt_about(state), state["underMinIsr"]
    message = doubt or ("" if state["reason"] == "Applied" else state["message"])
    return [
        state["namespace"],
        (state["cluster"], "bold"),
        f"{state['engine']} {state['version']}",
        state["operator"]["shard"] or "",
        "?" if doubt else state["appliedBrokers"],
        _state(state, bool(doubt)),
        "" if doubt or not short else (str(short["count"]), "bold red" if short["count"] else ""),
        str(len(state["overrides"])),
        str(len(state["notApplied"])),
        message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}...",
    ]


def _state(state: Json, is_stale: bool) -> Piece:
    text, style = ("Unknown", "bold red") if is_stale else status_report.reason_of(state)
    return (f"Suspended, {text}" if state["suspended"] and text != Reason.SUSPENDED else text), style
