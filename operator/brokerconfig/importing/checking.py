"""Holds the resources to `validate`, and takes out each key that it refuses."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from brokerconfig.catalog.values import Value, same, show
from brokerconfig.config.desired import resolve
from brokerconfig.config.layers import Level
from brokerconfig.engines.importing import CannotImportError, Fate, ImportedKey, Place
from brokerconfig.importing.resources import ImportedResource
from brokerconfig.manifests import schemas
from brokerconfig.manifests.objects import CLUSTER, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
from brokerconfig.preview.validating import validate
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


def prune(
    resources: Sequence[ImportedResource], around: Sequence[Object], namespace: str, now: datetime
) -> tuple[list[Object], list[InputProblem]]:
    """What is left, and the warnings. `around` has objects that are not printed."""
    while True:
        objects, problems = _judge(resources, around, namespace, now)
        failing = [problem for problem in problems if problem.fails]
        if not failing:
            return objects, problems
        wanted = {resource.subject: resource for resource in resources if resource.is_wanted}
        # What is wrong with the others may only follow from the cluster.
        failing = [problem for problem in failing if wanted[problem.subject].kind == CLUSTER] or failing
        if sum(_take_out(wanted[problem.subject], problem) for problem in failing):
            continue
        # The fault names only keys that are not set, so each one that is set is tried.
        first = failing[0]
        for setting in list(wanted[first.subject].fields.values()):
            fates = [entry.fate for entry in setting.entries]
            for entry in setting.entries:
                entry.fate = Fate.REJECTED
            is_cause = first not in _judge(resources, around, namespace, now)[1]
            for entry, fate in zip(setting.entries, fates, strict=True):
                entry.fate = fate
                if is_cause:
                    entry.reject(first.message)
            if is_cause:
                break
        else:
            raise CannotImportError(f"the result would be invalid: {first.field}: {first.message}")


def _judge(
    resources: Sequence[ImportedResource], around: Sequence[Object], namespace: str, now: datetime
) -> tuple[list[Object], list[InputProblem]]:
    wanted = {resource.subject: resource for resource in resources if resource.is_wanted}
    objects, problems = [], []
    for resource in wanted.values():
        stored, faults = schemas.admit(resource.body(namespace))
        objects.append(Object.of(resource.body(namespace) if faults else stored, namespace))
        problems += [objects[-1].problem(Severity.DENIED, fault) for fault in faults]
    problems = problems or validate([*objects, *around], declared_workloads, now)[0]
    return objects, [problem for problem in problems if problem.subject in wanted]


def _take_out(resource: ImportedResource, problem: InputProblem) -> bool:
    fields = resource.fields
    named = [setting for path, setting in fields.items() if f"{problem.field}[".startswith(f"{path}[")]
    if not named:
        named = [entry for entry in fields.values() if entry.name in problem.message][:1]
    entries = [entry for setting in named for entry in setting.entries]
    if not entries and resource.kind != CLUSTER:
        everything = (entry for setting in fields.values() for entry in setting.entries)
        entries = [resource.whole] if resource.whole else list(everything)
    for entry in entries:
        if entry.is_wanted:
            entry.reject(problem.message)
    return bool(entries)


def added_defaults(objects: Sequence[Object], now: datetime) -> Iterator[ImportedKey]:
    """The keys that the source leaves to the broker, and that the operator sets otherwise."""
    clusters = objects_by_cluster(object_set_of(objects), declared_workloads, offline=True)
    for cluster_objects in clusters.values():
        if (cluster := cluster_objects.cluster) is None:
            continue
        nodes = cluster_objects.specs.nodes
        pods: dict[str, dict[Value, list[str]]] = {}
        for wanted in resolve(cluster, cluster_objects.overrides, nodes, Ledger(), now).brokers.values():
            for key, value in wanted.defaults.items():
                if wanted.sources[key].level is Level.DEFAULT:
                    pods.setdefault(key, {}).setdefault(value, []).append(wanted.node.name)
        for key, by_value in pods.items():
            if all(same(cluster.catalog.effective(key, {}), value) for value in by_value):
                continue
            for value, names in by_value.items():
                where = "" if len(names) == len(nodes) else f" for {some_of(names, 3)}"
                reason = f"is not set{where}, so the operator writes {show(value)}"
                yield ImportedKey(key, None, Place("")).derive(reason)
