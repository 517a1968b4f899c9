"""The problems and Events of each policy on one queue."""

from collections.abc import Iterator, Mapping

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import show
from brokerconfig.engines.queues import Queue, QueueChange
from brokerconfig.resources.queues.merging import source_of
from brokerconfig.resources.queues.plan import QueuePlan
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.wording import counted, some_of


def problems_of(
    policy: Policy, plan: QueuePlan, failures: Mapping[str, Problem], suspended: bool
) -> list[Problem]:
    """`plan` is from the latest reading. `failures` says, by source, why a part of the change failed."""
    problems = [problem for subject, problem in plan.problems if subject.id == policy.id]
    if policy not in plan.in_force:
        return problems
    parts = plan.parts() if plan.change else {}
    source = source_of(policy)
    # A pattern must not wait for a queue to be created or moved, or for the keys that a move needs.
    if policy.is_pattern and (plan.moving or not plan.change.values):
        parts.pop(OWNER, None)
    waiting = [part for other, part in parts.items() if other not in failures]
    if source in parts and source in failures:
        problems.append(failures[source])
    elif waiting and suspended:
        problems.append(Problem(Reason.SUSPENDED, f"the cluster's spec.suspend holds back {_of(waiting[0])}"))
    elif plan.moving and not policy.is_pattern and isinstance(plan.found, Queue):
        problems.append(Problem(Reason.APPLYING, _progress(policy, plan.found)))
    elif waiting and waiting[0].spread and isinstance(plan.found, Queue):
        problems.append(Problem(Reason.APPLYING, f"{plan.name} {plan.found.patchy}"))
    elif waiting:
        problems.append(Problem(Reason.APPLYING, f"the brokers do not show {_of(waiting[0])} yet"))
    return problems


def events_of(plan: QueuePlan, source: str, change: QueueChange) -> Iterator[Event]:
    """The Events for the part of `plan` that the brokers have accepted from this source."""
    if change.delete:
        yield Event("QueueDeleted", f"the queue {plan.name} was deleted")
    elif change.create and plan.repairs:
        yield Event("DriftRepaired", f"someone had deleted the queue {plan.name}; it is back, empty", True)
    elif change.create:
        yield Event("QueueCreated", f"the queue {plan.name} was created")
    else:
        steps = {
            key: f"{key} was unset" if value is None else f"{key} was set to {show(value)}"
            for key, value in change.values.items()
        }
        if change.partitions:
            steps["partitions"] = f"partitions were raised to {change.partitions}"
        if change.replicas:
            steps["replicas"] = f"a move to {counted(change.replicas, 'replica')} was started"
        if repaired := [text for what, text in steps.items() if what in plan.repairs]:
            message = f"on {plan.name}, {', '.join(repaired)}, where someone had changed it"
            yield Event("DriftRepaired", message, warning=True)
        # A pattern may change thousands of queues, so it reports them together in its status.
        if source == OWNER and (rest := [text for what, text in steps.items() if what not in plan.repairs]):
            yield Event("QueueChanged", f"on {plan.name}, {', '.join(rest)}")


def _of(change: QueueChange) -> str:
    if change.create or change.delete:
        return f"the {'creation' if change.create else 'deletion'} of {change.queue}"
    counts = [name for name in ("partitions", "replicas") if getattr(change, name)]
    if changed := some_of([*counts, *change.values]):
        return f"the change of {changed} on {change.queue}"
    return f"the spreading of {change.queue} to every broker"


def _progress(policy: Policy, queue: Queue) -> str:
    if policy.replicas is None or set(queue.replicas) == {policy.replicas}:
        return "an earlier change of replicas is still under way"
    return (
        f"copying: {queue.replicas.count(policy.replicas)} of {counted(queue.partitions, 'partition')} "
        f"at {counted(policy.replicas, 'replica')}"
    )
