"""Validates files alone, with no cluster."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from brokerconfig.catalog.findings import Finding
from brokerconfig.manifests.objects import OUR_KINDS, Identity, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.preview.judging import judge, stalls
from brokerconfig.preview.object_sets import applied, cluster_of, object_set_of, objects_by_cluster
from brokerconfig.state.ledger import Ledger


def validate(objects: Sequence[Object], now: datetime) -> tuple[list[InputProblem], list[str]]:
    """The problems, and what was assumed."""
    objects = [applied(obj, None) for obj in objects]
    object_set = object_set_of(objects)
    problems, notes = list(repetitions(objects)), []
    given: dict[Identity | None, list[Object]] = {}
    for obj in objects:
        given.setdefault(cluster_of(obj), []).append(obj)

    denied: set[Identity] = set()
    for identity, cluster_objects in objects_by_cluster(object_set, offline=True).items():
        review = judge(cluster_objects, given[identity], {}, Ledger(), now)
        problems += review.problems
        denied |= review.denied
        notes += cluster_objects.assumptions()
    admitted = {identity: obj for identity, obj in object_set.items() if identity not in denied}
    for cluster_objects in objects_by_cluster(admitted, offline=True).values():
        problems += stalls(cluster_objects, Ledger(), now, judged=admitted)
    return list(dict.fromkeys(problems)), notes


def repetitions(objects: Sequence[Object]) -> Iterator[InputProblem]:
    last = object_set_of(objects)
    for obj in objects:
        if obj.kind in OUR_KINDS and (later := last[obj.identity]).body["spec"] != obj.body["spec"]:
            place = later.problem(Severity.WARNING, Finding("", ""))
            message = f"is declared again at {place.file}:{place.line}, which would replace it"
            yield obj.problem(Severity.WARNING, Finding("", message))
