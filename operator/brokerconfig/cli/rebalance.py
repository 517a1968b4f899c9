"""`brokerconfig rebalance`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from brokerconfig.api import names
from brokerconfig.cli.options import (
    FAILS,
    Bootstrap,
    ClusterName,
    CommandConfig,
    Context,
    Kubeconfig,
    Namespace,
    Output,
    engine_named,
    give_up,
)
from brokerconfig.cli.plan import finish
from brokerconfig.cli.requests import Decision, annotate, new_token, requested

if TYPE_CHECKING:
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli.connection import KubeConnection
    from brokerconfig.preview.asking import RunningCluster
    from brokerconfig.preview.comparing import Comparison


def rebalance(
    name: ClusterName,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the moves, as plan does, and ask for none.")
    ] = False,
    cancel: Annotated[bool, Option("--cancel", help="End the requested rebalance where it is.")] = False,
    bootstrap: Bootstrap = None,
    command_config: CommandConfig = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Even out the brokers' replicas, leaders and bytes."""
    by_address = bootstrap is not None or command_config is not None
    if dry_run and cancel:
        give_up("--dry-run shows a new rebalance, so leave out --cancel")
    if by_address and not dry_run:
        give_up("the operator does the rebalance; --bootstrap and --command-config are for --dry-run")
    if not dry_run:
        decide = _cancel if cancel else _request
        annotate(name, names.REBALANCE_ANNOTATION, decide, namespace, context, kubeconfig, output)
        return

    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.manifests.loading import Input

    report = with_cluster(kubeconfig, context, namespace, lambda found: _preview(found, name, by_address))
    if by_address:
        _ask_by_address(report, bootstrap, command_config)
    finish(Input(), report, output)


def _request(cluster: "Manifest") -> Decision:
    _require_moves(cluster)
    follow = f"brokerconfig status {cluster.name} -n {cluster.namespace} --watch"
    return new_token(), f"{requested('a rebalance', cluster)}; follow it with `{follow}`"


def _cancel(cluster: "Manifest") -> Decision:
    if cluster.annotations.get(names.REBALANCE_ANNOTATION, "") not in ("", cluster.status.get("rebalanced")):
        return "", "the rebalance is cancelled; what has moved stays where it is"
    if (cluster.status.get("moves") or {}).get("purpose") == "Rebalance":
        give_up("this rebalance is automatic; to cancel it, set spec.balance.policy to Manual", FAILS)
    return None, "no rebalance is requested, so there is nothing to cancel"


def _require_moves(cluster: "Manifest") -> None:
    if (engine := engine_named(cluster.spec["engine"])).moving is None:
        give_up(f"{engine.name} cannot move replicas between brokers", FAILS)


async def _preview(connection: "KubeConnection", name: str, by_address: bool) -> "Comparison":
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli.gathering import gather
    from brokerconfig.cli.layouts import add_layouts
    from brokerconfig.manifests.objects import Object
    from brokerconfig.preview.comparing import compare

    body = await connection.cluster(name)
    _require_moves(cluster := Manifest.of(body))
    if by_address and not cluster.spec.get("external"):
        give_up(f"{name} has pools, and no spec.external; leave out --bootstrap")
    annotations = {**cluster.annotations, names.REBALANCE_ANNOTATION: new_token()}
    edited = [Object.of({**body, "metadata": {**body["metadata"], "annotations": annotations}}, "")]
    baseline = await gather(connection.client, edited)
    report = compare(baseline, edited, (), datetime.now(UTC))
    # The real request has another token, and so another revision.
    for plan in report.plans:
        plan.revision = None
    if not by_address:
        await add_layouts(connection.client, baseline, report)
    return report


def _ask_by_address(report: "Comparison", bootstrap: str | None, command_config: Path | None) -> None:
    from brokerconfig.cli.dialling import client_of, with_brokers

    async def ask(running: "RunningCluster") -> None:
        await running.observe(cluster)
        report.add_layout(plan, await running.layout(cluster))

    for plan in report.awaiting_layout():
        cluster = report.edited[plan.identity].specs.cluster
        with_brokers(cluster.engine, client_of(cluster.engine, bootstrap, command_config), ask)
