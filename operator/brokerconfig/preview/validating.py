"""The verdict on files alone."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from brokerconfig.catalog.findings import Finding
from brokerconfig.manifests.objects import OUR_KINDS, Identity, Object
from brokerconfig.manifests.problems import Problem, Severity
from brokerconfig.planning.ledger import Ledger
from brokerconfig.preview.judging import judge, stalls
from brokerconfig.preview.worlds import applied, cluster_of, scenes_of, world_of


def validate(objects: Sequence[Object], now: datetime) -> tuple[list[Problem], list[str]]:
    """The problems, and what was assumed."""
    objects = [applied(one, None) for one in objects]
    world = world_of(objects)
    problems, notes = list(repetitions(objects)), []
    given: dict[Identity | None, list[Object]] = {}
    for one in objects:
        given.setdefault(cluster_of(one), []).append(one)

    denied: set[Identity] = set()
    for identity, scene in scenes_of(world, offline=True).items():
        verdict = judge(scene, given[identity], {}, Ledger(), now)
        problems += verdict.problems
        denied |= verdict.denied
        notes += scene.assumptions()
    admitted = {identity: one for identity, one in world.items() if identity not in denied}
    for scene in scenes_of(admitted, offline=True).values():
        problems += stalls(scene, Ledger(), now, judged=admitted)
    return list(dict.fromkeys(problems)), notes


def repetitions(objects: Sequence[Object]) -> Iterator[Problem]:
    last = world_of(objects)
    for one in objects:
        if one.kind in OUR_KINDS and (later := last[one.identity]).body["spec"] != one.body["spec"]:
            place = later.problem(Severity.WARNING, Finding("", ""))
            message = f"is declared again at {place.file}:{place.line}, which would replace it"
            yield one.problem(Severity.WARNING, Finding("", message))
