"""`brokerconfig plan`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer
from typer import Option

from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    Bootstrap,
    CommandConfig,
    Context,
    Kubeconfig,
    Namespace,
    Paths,
    cluster_name,
    give_up,
)

if TYPE_CHECKING:
    from brokerconfig.manifests.loading import Input
    from brokerconfig.preview.comparing import Baseline, Comparison

PlanFormat = Literal["text", "json", "markdown"]


def plan(
    paths: Paths,
    against: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            allow_dash=True,
            metavar="PATH",
            help="Compare with these files, and not with the cluster. May be repeated.",
        ),
    ] = None,
    prune: Annotated[
        bool | None,
        Option(
            "--prune/--no-prune",
            help="Take as deleted what the input lacks of its clusters. With --against, the default for "
            "overrides, policies and users.",
        ),
    ] = None,
    delete: Annotated[
        bool, Option("--delete", help="Plan to delete the objects, not to apply them.")
    ] = False,
    bootstrap: Bootstrap = None,
    command_config: CommandConfig = None,
    cluster: Annotated[
        str | None,
        Option(
            parser=cluster_name, metavar="NAME", help="With --bootstrap: which of several clusters it is."
        ),
    ] = None,
    engine: Annotated[
        str,
        Option(
            metavar="NAME", help="With --bootstrap and no BrokerCluster: the kind of broker, if not Kafka."
        ),
    ] = "",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Annotated[PlanFormat, Option("--output", "-o", help="markdown suits a pull request.")] = "text",
) -> None:
    """Show what would change live, and who would restart.

    It changes nothing, and contacts brokers only with --bootstrap, or to list the replicas that would move.
    Exits 1 if anything would restart, stop, be drained or rebalanced, be denied or stall, if data may be
    discarded, or if an active consumer group would lose its rights.
    """
    if bootstrap is not None or command_config is not None:
        from brokerconfig.cli.plan_by_address import plan_by_address

        if against or delete or prune is not None:
            give_up("--bootstrap compares with the brokers, so leave out --against, --prune and --delete")
        given, report = plan_by_address(paths, namespace, bootstrap, command_config, cluster, engine)
        # What the brokers could not tell may be a discard.
        finish(given, report, output, fails=any(plan.unknown for plan in report.plans))
    if cluster or engine:
        give_up("--cluster and --engine need --bootstrap")

    if [*paths, *(against or ())].count(Path("-")) > 1:
        give_up("standard input can be read only once; put one side in a file")
    if against:
        given, baseline = _against_files(paths, against, namespace or "default")
        report = _compared(given, baseline, prune, delete)
        for moving in report.awaiting_layout():
            report.add_layout(moving, "only the brokers know where the replicas are; leave out --against")
        finish(given, report, output)

    from brokerconfig.cli.connection import KubeConnection, with_cluster
    from brokerconfig.cli.gathering import gather
    from brokerconfig.cli.layouts import add_layouts
    from brokerconfig.manifests.loading import load

    async def work(connection: KubeConnection) -> "tuple[Input, Comparison]":
        given = load(paths, connection.namespace)
        baseline = await gather(connection.client, given.objects)
        report = _compared(given, baseline, prune, delete)
        await add_layouts(connection.client, baseline, report)
        given.notes += _created_elsewhere(report, connection.namespace)
        return given, report

    otherwise = "or compare with files: --against PATH"
    finish(*with_cluster(kubeconfig, context, namespace, work, otherwise), output)


def _created_elsewhere(report: "Comparison", namespace: str) -> list[str]:
    """`helm template` names a namespace in each object, so an edit may look like a new cluster."""
    return [
        f"BrokerCluster {plan.identity.name} is planned in {plan.identity.namespace}, as the input says, "
        f"and not in {namespace}; if it is from helm template, give that -n {namespace} too"
        for plan in report.plans
        if plan.action == "create" and plan.identity.namespace != namespace
    ]


def _compared(given: "Input", baseline: "Baseline", prune: bool | None, delete: bool) -> "Comparison":
    from brokerconfig.manifests.objects import OUR_KINDS
    from brokerconfig.preview.comparing import compare
    from brokerconfig.preview.removals import pruned

    objects, deleted, offline = given.objects, set(), baseline.facts is None
    # What could not be read is neither deleted nor lacking.
    is_whole = not any(problem.fails for problem in given.problems)
    if delete:
        objects, deleted = [], {obj.identity for obj in given.objects if obj.kind in OUR_KINDS}
    elif (offline if prune is None else prune) and is_whole:
        deleted = pruned(
            baseline.object_set, objects, baseline.platform, offline=offline, asked_for=bool(prune)
        )
    in_doubt = offline and prune is None and not delete and is_whole
    return compare(baseline, objects, deleted, datetime.now(UTC), in_doubt)


def finish(given: "Input", report: "Comparison", output: PlanFormat, fails: bool = False) -> NoReturn:
    from brokerconfig.cli import plan_report, problems

    report.problems, report.notes = problems.in_order([*given.problems, *report.problems]), given.notes
    if output == "json":
        printing.show_json(plan_report.as_json(report))
    elif output == "markdown":
        printing.show(plan_report.as_markdown(report))
    else:
        printing.show(plan_report.as_text(report))
    disrupts = fails or any(plan.disrupts for plan in report.plans)
    raise typer.Exit(FAILS if disrupts or any(problem.fails for problem in report.problems) else 0)


def _against_files(paths: list[Path], against: list[Path], namespace: str) -> "tuple[Input, Baseline]":
    from brokerconfig.cli.problems import as_line
    from brokerconfig.manifests.loading import load
    from brokerconfig.platforms.choosing import declared_workloads
    from brokerconfig.preview.comparing import Baseline
    from brokerconfig.preview.object_sets import as_settled

    given, earlier = (load(side, namespace) for side in (paths, against))
    # Without the objects of an unreadable file, a restart would look like a first boot.
    if unread := [problem for problem in earlier.problems if problem.fails and not problem.subject]:
        give_up(f"--against cannot be read: {printing.plain(as_line(unread[0]))}")
    given.notes += (
        f"{obj.kind}/{obj.identity.name} in {obj.file} could never be applied, so it counts as absent"
        for obj in earlier.refused
    )
    return given, Baseline(as_settled(earlier.objects), declared_workloads)
