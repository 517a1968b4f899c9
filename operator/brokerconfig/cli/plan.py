"""`brokerconfig plan`."""

from collections.abc import Sequence
from dataclasses import replace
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
    EngineName,
    EngineVersion,
    Kubeconfig,
    Namespace,
    Paths,
    cluster_name,
    engine_and_version,
    give_up,
)

if TYPE_CHECKING:
    from brokerconfig.cli.connection import KubeConnection
    from brokerconfig.manifests.loading import Input
    from brokerconfig.manifests.objects import Object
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
    engine: EngineName = "",
    version: EngineVersion = "",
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
        if version:
            give_up("--bootstrap asks the brokers for their version, so leave out --version")
        given, report = plan_by_address(paths, namespace, bootstrap, command_config, cluster, engine)
        # What the brokers could not tell may be a discard.
        finish(given, report, output, fails=any(plan.unknown for plan in report.plans))
    if cluster:
        give_up("--cluster needs --bootstrap")

    if against:
        from brokerconfig.cli.baselines import against_files
        from brokerconfig.preview.object_sets import stand_ins

        given, baseline = against_files(paths, against, namespace or "default")
        _require_manifests(given, paths)
        sides = [*baseline.object_set.values(), *given.objects]
        assumed = stand_ins(sides, *engine_and_version(engine, version)) if engine or version else []
        report = _compared(given, baseline, prune, delete, assumed)
        for moving in report.awaiting_layout():
            report.add_layout(moving, "only the brokers know where the replicas are; leave out --against")
        finish(given, report, output)

    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.cli.gathering import gather
    from brokerconfig.cli.layouts import add_layouts
    from brokerconfig.manifests.loading import load

    async def work(connection: "KubeConnection") -> "tuple[Input, Comparison]":
        given = load(paths, connection.namespace)
        _require_manifests(given, paths)
        baseline = await gather(connection.client, given.objects, engine_and_version(engine, version))
        report = _compared(given, baseline, prune, delete)
        if not delete:
            await _ask_the_webhooks(connection, given, baseline, report)
        await add_layouts(connection.client, baseline, report)
        given.notes += _created_elsewhere(report, connection.namespace)
        return given, report

    otherwise = "or compare with files: --against PATH"
    finish(*with_cluster(kubeconfig, context, namespace, work, otherwise), output)


def _require_manifests(given: "Input", paths: list[Path]) -> None:
    """Otherwise a chart's values would pass as a change of nothing. A folder may well have other files."""
    has_objects = given.objects or given.problems or given.skipped > given.without_kind
    if given.without_kind and not has_objects and not any(path.is_dir() for path in paths):
        give_up(
            f"{paths[0]} has no Kubernetes object; if it has a chart's values, plan what helm template prints"
        )


async def _ask_the_webhooks(
    connection: "KubeConnection", given: "Input", baseline: "Baseline", report: "Comparison"
) -> None:
    """They know the grants and limits of a BrokerCluster that a tenant may not read."""
    from brokerconfig.cli.server_dry_run import with_server_verdicts
    from brokerconfig.kube.errors import KubeError
    from brokerconfig.preview.object_sets import cluster_of

    unread = {identity for identity, obj in baseline.object_set.items() if obj.is_stand_in}
    tenants = [obj for obj in given.objects if cluster_of(obj) in unread]
    try:
        found = await with_server_verdicts(connection.client, tenants, report.problems) if tenants else ()
    except KubeError as error:
        given.notes.append(f"the grants are not checked, since a dry run failed: {error}")
    else:
        # The other warnings are in the plan.
        report.problems += [problem for problem in found if problem.fails]


def _created_elsewhere(report: "Comparison", namespace: str) -> list[str]:
    """`helm template` names a namespace in each object, so an edit may look like a new cluster."""
    return [
        f"BrokerCluster {plan.identity.name} is planned in {plan.identity.namespace}, as the input says, "
        f"and not in {namespace}; if it is from helm template, give that -n {namespace} too"
        for plan in report.plans
        if plan.action == "create" and plan.identity.namespace != namespace
    ]


def _compared(
    given: "Input", baseline: "Baseline", prune: bool | None, delete: bool, stand_ins: "Sequence[Object]" = ()
) -> "Comparison":
    from brokerconfig.manifests.objects import OUR_KINDS
    from brokerconfig.preview.comparing import compare
    from brokerconfig.preview.object_sets import object_set_of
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
    # They come last, so that nothing prunes them.
    baseline = replace(baseline, object_set={**baseline.object_set, **object_set_of(stand_ins)})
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
