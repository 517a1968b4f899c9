"""`brokerconfig status`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import FAILS, ClusterName, Context, Format, Kubeconfig, Namespace, Output

if TYPE_CHECKING:
    from brokerconfig.cli.connection import Connection

_WATCH_SECONDS = 60
_RETRY_SECONDS = 2


def status(
    name: ClusterName,
    watch: Annotated[bool, Option("--watch", "-w", help="Then show each change, until interrupted.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.text,
) -> None:
    """Show each broker's state. Exits 1 if the cluster is stalled."""
    from brokerconfig.cli import status_report
    from brokerconfig.cli.connection import with_cluster

    async def work(connection: "Connection") -> bool:
        body = await connection.cluster(name)
        state = status_report.state_of(body) | await status_report.siblings_of(connection, name)
        state |= await status_report.pods_of(connection, state)
        if output is Format.json:
            printing.show_json(state, indent=None if watch else 2)
        else:
            printing.show(status_report.as_text(state))
        if watch:
            await _follow(connection, body, output)
        return bool(state["stalled"])

    with contextlib.suppress(KeyboardInterrupt):
        raise typer.Exit(FAILS if with_cluster(kubeconfig, context, namespace, work) else 0)


async def _follow(connection: "Connection", body: dict[str, object], output: Format) -> None:
    import asyncio

    from brokerconfig.cli import status_report
    from brokerconfig.kube.errors import KubeError
    from brokerconfig.kube.resources import BROKER_CLUSTERS

    shown, lost = status_report.state_of(body), False
    name = shown["cluster"]
    while True:
        try:
            await connection.client.wait_for_change(
                BROKER_CLUSTERS, connection.namespace, name, body, _WATCH_SECONDS
            )
            body, lost = await connection.cluster(name), False
        except KubeError as error:
            if error.status and error.status < 500 and error.status != 429 and not lost:
                raise
            if not lost:
                print(f"lost the API server, and trying again: {error}", file=sys.stderr, flush=True)
            lost = True
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        state = status_report.state_of(body)
        if output is Format.json and state != shown:
            printing.show_json(state, indent=None)
        elif output is Format.text:
            printing.show(status_report.changes(shown, state))
        shown = state
