"""`brokerconfig status`."""

import contextlib
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    cluster_name,
    give_up,
)
from brokerconfig.wording import some_of

if TYPE_CHECKING:
    from brokerconfig.cli.connection import KubeConnection
    from brokerconfig.kube.resources import Json

_WATCH_SECONDS = 60
_RETRY_SECONDS = 2


def status(
    name: Annotated[
        str | None,
        Argument(
            parser=cluster_name, metavar="[NAME]", help="The BrokerCluster. By default, a table of all."
        ),
    ] = None,
    all_namespaces: Annotated[
        bool, Option("--all-namespaces", "-A", help="Look for BrokerClusters in every namespace.")
    ] = False,
    watch: Annotated[bool, Option("--watch", "-w", help="Then show each change, until interrupted.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Show a cluster's brokers, overrides and tenants, or list clusters. Exits 1 if anything is stalled."""
    from brokerconfig.cli.connection import with_cluster

    if watch and not name:
        give_up(
            "--watch follows one cluster, so give its NAME; or use `kubectl get brokerclusters -A --watch`"
        )

    async def work(connection: "KubeConnection") -> bool:
        if name is None:
            return await _show_fleet(connection, None if all_namespaces else connection.namespace, output)
        if all_namespaces:
            connection = replace(connection, namespace=await _namespace_of(connection, name))
        return await _show_cluster(connection, name, watch, output)

    with contextlib.suppress(KeyboardInterrupt):
        raise typer.Exit(FAILS if with_cluster(kubeconfig, context, namespace, work) else 0)


async def _show_fleet(connection: "KubeConnection", namespace: str | None, output: Format) -> bool:
    from brokerconfig.cli import status_fleet

    fleet = await status_fleet.fleet_of(connection, namespace)
    if output == "json":
        printing.show_json(fleet)
    else:
        printing.show(status_fleet.as_text(fleet, namespace))
    return any(state["stalled"] for state in fleet["clusters"])


async def _namespace_of(connection: "KubeConnection", name: str) -> str:
    from brokerconfig.api.parsing import did_you_mean
    from brokerconfig.cli.status_fleet import list_clusters

    clusters = [body["metadata"] for body in await list_clusters(connection, None)]
    found = [str(cluster["namespace"]) for cluster in clusters if cluster["name"] == name]
    if not found:
        fix = f"; {did_you_mean(name, sorted({cluster['name'] for cluster in clusters}))}" if clusters else ""
        give_up(f"there is no BrokerCluster {name} in any namespace{fix}")
    if len(found) > 1:
        give_up(f"there is a BrokerCluster {name} in each of {some_of(found)}; choose with -n instead of -A")
    return found[0]


async def _show_cluster(connection: "KubeConnection", name: str, watch: bool, output: Format) -> bool:
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli import status_report
    from brokerconfig.cli.siblings import siblings_of
    from brokerconfig.cli.status_operator import OperatorLookup

    body = await connection.cluster(name)
    siblings = await siblings_of(connection, Manifest.of(body))
    state = status_report.state_of(body, siblings, await OperatorLookup(connection.client).of(body))
    whole = state | await status_report.pods_of(connection, state)
    if output == "json":
        printing.show_json(whole, indent=None if watch else 2)
    else:
        printing.show(status_report.as_text(whole))
    if watch:
        await _follow(connection, body, siblings, state, output)
    return bool(state["stalled"])


async def _follow(
    connection: "KubeConnection", body: "Json", siblings: "Json", shown: "Json", output: Format
) -> None:
    import asyncio
    import time

    from brokerconfig.api.base import Manifest
    from brokerconfig.cli import status_report
    from brokerconfig.cli.siblings import siblings_of, summary_of
    from brokerconfig.cli.status_operator import OperatorLookup
    from brokerconfig.kube.errors import KubeError
    from brokerconfig.kube.resources import BROKER_CLUSTERS

    lost, listed = False, time.monotonic()
    name = shown["cluster"]
    while True:
        try:
            await connection.client.wait_for_change(
                BROKER_CLUSTERS, connection.namespace, name, body, _WATCH_SECONDS
            )
            body, lost = await connection.cluster(name), False
            # There may be thousands, so they are not listed for each step of a roll.
            is_due = time.monotonic() - listed >= _WATCH_SECONDS
            if is_due or summary_of(Manifest.of(body))["reason"] != shown["clusterReason"]:
                siblings, listed = await siblings_of(connection, Manifest.of(body)), time.monotonic()
            operator = await OperatorLookup(connection.client).of(body)
        except KubeError as error:
            if error.status and error.status < 500 and error.status != 429 and not lost:
                raise
            if not lost:
                print(f"lost the API server, and trying again: {error}", file=sys.stderr, flush=True)
            lost = True
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        state = status_report.state_of(body, siblings, operator)
        if output == "json" and state != shown:
            printing.show_json(state, indent=None)
        elif output == "text":
            printing.show(status_report.changes(shown, state))
        shown = state
