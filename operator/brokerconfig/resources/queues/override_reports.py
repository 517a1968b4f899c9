"""What the plans of queues mean for each BrokerOverride. The broker reconciler writes its status."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.parsing import nearest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.queue_overrides import QueueOverride, override_id
from brokerconfig.discards import holds
from brokerconfig.resources.controller.problem_index import ProblemIndex
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import QueuePlan
from brokerconfig.resources.queues.statuses import describe
from brokerconfig.resources.registry import QueueOverrideReport
from brokerconfig.wording import some_of


class OverrideReports:
    def __init__(self) -> None:
        self._declared: dict[str, QueueOverride] = {}
        self._unchecked: dict[str, set[str]] = {}
        """By id: the queues that have not been planned since the override changed."""
        self._problems = ProblemIndex()

    def follow(self, overrides: Iterable[QueueOverride], entries: Mapping[str, QueueEntry]) -> set[str]:
        """Returns the queues whose overrides have changed."""
        before, self._declared = self._declared, {override.id: override for override in overrides}
        changed = {id for id in {*before, *self._declared} if before.get(id) != self._declared.get(id)}
        reached = {
            id: {queue for side in (before, self._declared) if id in side for queue in side[id].queues}
            for id in changed
        }
        for queue, entry in entries.items() if changed else ():
            for record in (entry.overridden or {}).values():
                reached.get(override_id(record.name), set()).add(queue)
        self._unchecked = {
            id: self._unchecked.get(id, set()) | reached.get(id, set()) for id in self._declared
        }
        return {queue for queues in reached.values() for queue in queues}

    def record(
        self, plan: QueuePlan, failures: Mapping[str, Problem], suspended: bool, existing: Collection[str]
    ) -> list[Problem]:
        """`existing` has the names of the cluster's queues, as far as they are known."""
        for unchecked in self._unchecked.values():
            unchecked.discard(plan.name)
        overlay = plan.overlay
        ids = {found.id for found in overlay.reaching(plan.name)} | {*map(overlay.source_of, overlay.keys)}
        problems = {id: list(problems_of(id, plan, failures, suspended, existing)) for id in ids if id}
        self._problems.record(plan.name, problems)
        return [problem for found in problems.values() for problem in found]

    def reports(self) -> dict[str, QueueOverrideReport]:
        return {
            override.name: QueueOverrideReport(override, holds.merged(self._problems.of(id)))
            for id, override in self._declared.items()
            if not self._unchecked[id]
        }


def for_statuses(
    declared: Iterable[QueueOverride],
    reports: Mapping[str, QueueOverrideReport],
    manifests: Iterable[Manifest],
) -> tuple[dict[str, Sequence[Problem]], set[str]]:
    """By name: each override's problems, and those whose status stands until their queues have been read."""
    observed = {manifest.name for manifest in manifests if is_observed(manifest)}
    problems: dict[str, Sequence[Problem]] = {}
    standing = set()
    for override in declared:
        if (report := reports.get(override.name)) and report.checked == override:
            problems[override.name] = report.problems
        elif override.name in observed:
            standing.add(override.name)
        else:
            problems[override.name] = [
                Problem(Reason.APPLYING, f"reading {some_of(sorted(override.queues))}")
            ]
    return problems, standing


def problems_of(
    id: str, plan: QueuePlan, failures: Mapping[str, Problem], suspended: bool, existing: Collection[str]
) -> Iterator[Problem]:
    yield from (problem for subject, problem in plan.overlay.problems if subject == id)
    if isinstance(plan.found, Problem):
        yield Problem(plan.found.reason, plan.found.message)
    elif plan.found is None and plan.creates:
        yield Problem(Reason.APPLYING, f"it waits until {plan.name} is created")
    elif plan.found is None:
        yield Problem(Reason.TARGET_NOT_FOUND, f"spec.target.queues: {no_such_queue(plan.name, existing)}")
    elif part := plan.parts().get(id) if plan.change else None:
        if id in failures:
            yield failures[id]
        elif suspended:
            yield Problem(Reason.SUSPENDED, f"the cluster's spec.suspend holds back {describe(part)}")
        else:
            yield Problem(Reason.APPLYING, f"the brokers do not show {describe(part)} yet")


def no_such_queue(name: str, existing: Collection[str]) -> str:
    close: Sequence[str] = nearest(name, existing)
    fix = f"did you mean {' or '.join(close)}?" if close else "name one that exists, or create it first"
    return f"the cluster has no queue {name}; {fix}"
