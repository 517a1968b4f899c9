"""Holds the resources to `validate`, and takes out each key that it refuses."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from brokerconfig.catalog.values import same, show
from brokerconfig.engines.importing import CannotImportError, Entry, Place
from brokerconfig.importing.resources import Resource
from brokerconfig.manifests import schemas
from brokerconfig.manifests.objects import CLUSTER, Object
from brokerconfig.manifests.problems import Problem, Severity
from brokerconfig.planning.desired import resolve
from brokerconfig.planning.layers import Level
from brokerconfig.planning.ledger import Ledger
from brokerconfig.preview.validating import validate
from brokerconfig.preview.worlds import scenes_of, world_of


def prune(
    resources: Sequence[Resource], around: Sequence[Object], namespace: str, now: datetime
) -> tuple[list[Object], list[Problem]]:
    """What is left, and the warnings. `around` has objects that are not printed."""
    while True:
        wanted = {one.subject: one for one in resources if one.is_wanted}
        objects, problems = [], []
        for resource in wanted.values():
            stored, faults = schemas.admit(resource.body(namespace))
            objects.append(Object.of(resource.body(namespace) if faults else stored, namespace))
            problems += [objects[-1].problem(Severity.DENIED, fault) for fault in faults]
        problems = problems or validate([*objects, *around], now)[0]
        problems = [one for one in problems if one.subject in wanted]
        failing = [one for one in problems if one.fails]
        if not failing:
            return objects, problems
        # What is wrong with the others may only follow from the cluster.
        failing = [one for one in failing if wanted[one.subject].kind == CLUSTER] or failing
        if not sum(_take_out(wanted[one.subject], one) for one in failing):
            first = failing[0]
            raise CannotImportError(f"the result would be invalid: {first.field}: {first.message}")


def _take_out(resource: Resource, problem: Problem) -> bool:
    fields = resource.fields
    named = [one for path, one in fields.items() if f"{problem.field}[".startswith(f"{path}[")]
    if not named:
        named = [one for one in fields.values() if one.name in problem.message][:1]
    entries = [entry for setting in named for entry in setting.entries]
    if not entries and resource.kind != CLUSTER:
        everything = (entry for setting in fields.values() for entry in setting.entries)
        entries = [resource.whole] if resource.whole else list(everything)
    for entry in entries:
        if entry.is_wanted:
            entry.reject(problem.message)
    return bool(entries)


def added_defaults(objects: Sequence[Object], now: datetime) -> Iterator[Entry]:
    """The keys that the source leaves to the broker, and that the operator sets otherwise."""
    for scene in scenes_of(world_of(objects), offline=True).values():
        if (cluster := scene.cluster) is None:
            continue
        nodes, seen = cluster.nodes(scene.stateful_sets), set()
        brokers = resolve(cluster, scene.overrides, nodes, Ledger(), now).brokers.values()
        declared = {key for wanted in brokers for key in wanted.declared(wanted.values)}
        for wanted in brokers:
            for key, value in wanted.defaults.items():
                is_ours = wanted.sources[key].level is Level.DEFAULT and key not in seen
                if is_ours and not same(cluster.catalog.effective(key, {}), value):
                    seen.add(key)
                    where = f" for {wanted.node.name} and its like" if key in declared else ""
                    yield Entry(key, None, Place("")).derive(
                        f"is not set{where}, so the operator writes {show(value)}"
                    )
