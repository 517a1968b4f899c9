"""`brokerconfig status`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, ClusterName, Context, Format, Kubeconfig, Namespace, Output

if TYPE_CHECKING:
    from brokerconfig.cli.connection import KubeConnection
    from brokerconfig.kube.resources import Json

_WATCH_SECONDS = 60
_RETRY_SECONDS = 2


def status(
    name: ClusterName,
    watch: Annotated[bool, Option("--watch", "-w", help="Then show each change, until interrupted.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Show each broker's and user's state. Exits 1 if the cluster, or an object of it, is stalled."""
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli import status_report
    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.cli.siblings import siblings_of

    async def work(connection: "KubeConnection") -> bool:
        body = await connection.cluster(name)
        siblings = await siblings_of(connection, Manifest.of(body))
        state = status_report.state_of(body, siblings)
        state |= await status_report.pods_of(connection, state)
        if output == "json":
            printing.show_json(state, indent=None if watch else 2)
        else:
            printing.show(status_report.as_text(state))
        if watch:
            await _follow(connection, body, siblings, output)
        return bool(state["stalled"])

    with contextlib.suppress(KeyboardInterrupt):
        raise typer.Exit(FAILS if with_cluster(kubeconfig, context, namespace, work) else 0)


async def _follow(connection: "KubeConnection", body: "Json", siblings: "Json", output: Format) -> None:
    import asyncio
    import time

    from brokerconfig.api.base import Manifest
    from brokerconfig.cli import status_report
    from brokerconfig.cli.siblings import siblings_of, summary_of
    from brokerconfig.kube.errors import KubeError
    from brokerconfig.kube.resources import BROKER_CLUSTERS

    shown, lost, listed = status_report.state_of(body, siblings), False, time.monotonic()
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
        except KubeError as error:
            if error.status and error.status < 500 and error.status != 429 and not lost:
                raise
            if not lost:
                print(f"lost the API server, and trying again: {error}", file=sys.stderr, flush=True)
            lost = True
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        state = status_report.state_of(body, siblings)
        if output == "json" and state != shown:
            printing.show_json(state, indent=None)
        elif output == "text":
            printing.show(status_report.changes(shown, state))
        shown = state
