"""`brokerconfig approve`, `restart` and `retry`: each sets one annotation."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from brokerconfig.api import names
from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    ClusterName,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    give_up,
)

Body = dict[str, Any]
Decision = tuple[str | None, str]
"""The annotation's value, or None to leave it; and what to tell the user."""


def approve(
    name: ClusterName,
    revision: Annotated[
        str | None, Option(metavar="HASH", help="Approve only if this is the revision that waits.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.text,
) -> None:
    """Approve the restarts that wait, and no later ones."""

    def decide(body: Body) -> Decision:
        status = body.get("status") or {}
        current = status.get("revision")
        if status.get("observedGeneration") != body["metadata"]["generation"]:
            give_up(f"the operator has not seen the latest spec of {name} yet; try again shortly", FAILS)
        if not current:
            give_up(f"{name} has no revision to approve; see `brokerconfig status {name}`", FAILS)
        if revision not in (None, current):
            give_up(f"the revision of {name} is {current}, not {revision}; look at it again", FAILS)
        if (pending := _holding(body, "RestartPending")) is None:
            return None, "no restart is pending, so there is nothing to approve"
        return current, f"revision {current} is approved: {pending['message']}"

    _annotate(name, names.APPROVE_ANNOTATION, decide, namespace, context, kubeconfig, output)


def restart(
    name: ClusterName,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.text,
) -> None:
    """Restart every broker, one safe step at a time."""

    def decide(body: Body) -> Decision:
        rollout = body["spec"].get("rollout") or {}
        waits = ["approval"] if rollout.get("approval") == "Manual" else []
        waits += ["a window"] if rollout.get("windows") else []
        return _token(), f"a restart is requested{', and waits for ' if waits else ''}{' and '.join(waits)}"

    _annotate(name, names.RESTART_ANNOTATION, decide, namespace, context, kubeconfig, output)


def retry(
    name: ClusterName,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.text,
) -> None:
    """Try once more what was rolled back or shadowed."""

    def decide(body: Body) -> Decision:
        remark = "" if _holding(body, "Stalled") else ", though nothing is stalled"
        return _token(), f"a retry is requested{remark}"

    _annotate(name, names.RETRY_ANNOTATION, decide, namespace, context, kubeconfig, output)


def _annotate(
    name: str,
    annotation: str,
    decide: Callable[[Body], Decision],
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
    output: Format,
) -> None:
    from brokerconfig.cli.connection import Connection, with_cluster
    from brokerconfig.kube.resources import BROKER_CLUSTERS

    async def work(connection: Connection) -> None:
        body = await connection.cluster(name)
        value, message = decide(body)
        if value is not None:
            patch = {"metadata": {"annotations": {annotation: value}}}
            await connection.client.patch(BROKER_CLUSTERS, connection.namespace, name, patch)
            message += "; nothing happens while spec.suspend is true" if body["spec"].get("suspend") else ""
        if output is Format.json:
            place = {"cluster": name, "namespace": connection.namespace}
            printing.show_json({**place, "annotation": annotation, "value": value, "message": message})
        else:
            printing.show([[(f"BrokerCluster {connection.namespace}/{name}", "bold"), f": {message}"]])

    with_cluster(kubeconfig, context, namespace, work)


def _holding(body: Body, kind: str) -> Body | None:
    conditions = (body.get("status") or {}).get("conditions") or ()
    return next((one for one in conditions if (one["type"], one["status"]) == (kind, "True")), None)


def _token() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
