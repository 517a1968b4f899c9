"""`brokerconfig plan --bootstrap`: finds the cluster in the files that the address is for."""

from collections.abc import Sequence
from pathlib import Path

from brokerconfig.cli.dialling import client_of, with_brokers
from brokerconfig.cli.options import engine_named, give_up
from brokerconfig.cli.printing import printable
from brokerconfig.manifests.loading import Input, load
from brokerconfig.manifests.objects import CLUSTER
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.attaching import compare_with_brokers, refusal_of
from brokerconfig.preview.comparing import Comparison
from brokerconfig.preview.object_sets import (
    ClusterObjects,
    applied,
    assumed_cluster,
    object_set_of,
    objects_by_cluster,
)
from brokerconfig.preview.validating import repetitions
from brokerconfig.wording import some_of


def plan_by_address(
    paths: Sequence[Path],
    namespace: str | None,
    bootstrap: str | None,
    command_config: Path | None,
    name: str | None,
    engine_name: str,
) -> tuple[Input, Comparison]:
    given = load(paths, namespace or "default")
    object_set = object_set_of(applied(obj, None) for obj in given.objects)
    clusters = list(objects_by_cluster(object_set, declared_workloads, offline=True).values())
    # A file that cannot be read may hold the BrokerCluster, and its clusterId.
    is_unread = any(problem.fails and not problem.subject for problem in given.problems)
    if is_unread or any(obj.kind == CLUSTER for obj in given.refused) or (given.refused and not clusters):
        given.notes.append("the brokers were not asked; correct the faults first")
        return given, Comparison(is_made=False)
    objects = _chosen(clusters, name, bootstrap, command_config)
    if others := some_of(other.identity.name for other in clusters if other is not objects):
        given.notes.append(f"the objects of {others} were left out")
    if objects.source and (refusal := refusal_of(objects)):
        given.notes.append("the brokers were not asked; correct the faults first")
        return given, Comparison(problems=refusal, is_made=False)
    if objects.cluster and engine_name not in ("", objects.cluster.engine.name):
        give_up(f"the engine of {objects.identity.name} is {objects.cluster.engine.name}; leave out --engine")
    if objects.cluster and not objects.cluster.is_external:
        give_up(f"{objects.identity.name} has pools, and no spec.external; plan it without --bootstrap")

    async def work(running: RunningCluster) -> Comparison:
        if objects.cluster:
            await running.observe(objects.cluster, objects.overrides)
            return await compare_with_brokers(running, objects)
        report = await compare_with_brokers(running, await _with_least_cluster(running, objects))
        report.plans[0].notes.append(
            "the BrokerCluster is not in the input, so its clusterId and queueAccess were not checked"
        )
        return report

    engine = objects.cluster.engine if objects.cluster else engine_named(engine_name)
    report = with_brokers(engine, client_of(engine, bootstrap, command_config), work)
    report.problems += repetitions(given.objects)
    return given, report


def _chosen(
    clusters: Sequence[ClusterObjects], name: str | None, bootstrap: str | None, command_config: Path | None
) -> ClusterObjects:
    def lists_the_address(objects: ClusterObjects) -> bool:
        cluster = objects.cluster
        attaching = cluster.engine.attaching if cluster else None
        if cluster is None or attaching is None or (command_config and not attaching.read_client_config):
            return False
        return not set(client_of(cluster.engine, bootstrap, command_config).addresses).isdisjoint(
            cluster.addresses
        )

    if not clusters:
        give_up(
            "the input has no BrokerCluster, BrokerOverride, QueuePolicy or BrokerUser; `import --bootstrap` "
            "writes them"
        )
    listed = printable(some_of(f"{found.identity.namespace}/{found.identity.name}" for found in clusters))
    named = [found for found in clusters if name in (None, found.identity.name)]
    if not named:
        give_up(f"the input has nothing for the cluster {name}, only for {listed}")
    if len(meant := named if len(named) == 1 else list(filter(lists_the_address, named))) != 1:
        is_one_name = len({found.identity.name for found in named}) == 1
        fix = "give the files of one, or the namespace with -n" if is_one_name else "name one with --cluster"
        give_up(f"the input is for several clusters ({listed}), and the address does not tell which; {fix}")
    return meant[0]


async def _with_least_cluster(running: RunningCluster, objects: ClusterObjects) -> ClusterObjects:
    """A team's own repository has policies or users, and no BrokerCluster."""
    cluster = assumed_cluster(objects.identity, await running.least_spec(objects.identity.name))
    objects = objects.within({**objects.object_set, objects.identity: cluster})
    if objects.overrides:
        await running.observe(objects.specs.cluster, objects.overrides)
    return objects
