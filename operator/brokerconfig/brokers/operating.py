"""The operations beside the restart, in the order in which they get their turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.closing.planning import plan_closing
from brokerconfig.operations.features.planning import plan_features
from brokerconfig.operations.moves.planning import plan_moves
from brokerconfig.operations.quorum.planning import forget_joined, plan_quorum
from brokerconfig.operations.steps import Step
from brokerconfig.state.moves import MovePurpose

Operation = Callable[[ComparedView, Problem | None], Step]

_OPERATIONS: Sequence[Operation] = (plan_quorum, plan_moves, plan_closing, plan_features)
_DRAINING = (Reason.MOVING, Reason.CHANGING_QUORUM)


def plan_operations(view: ComparedView, held_by: Problem | None) -> Step:
    """With `held_by`, what is in flight goes on, and nothing begins."""
    step = Step(view)
    for operation in _OPERATIONS:
        step = step.then(operation(step.view, held_by))
    return step if _has_work_left(step) else replace(step, view=forget_joined(step.view))


def _has_work_left(step: Step) -> bool:
    is_rolling = step.view.ledger.has_restart() or any(broker.restart_keys for broker in step.view.brokers)
    is_busy = any(isinstance(notice, Problem) for notice in step.notices)
    return is_rolling or is_busy or not all(step.drained.values())


def with_drain_states(statuses: Sequence[BrokerStatus], step: Step) -> list[BrokerStatus]:
    """A drain hides a broker's other states: even one that is down can be drained, and then removed."""
    states = {name: _drain_state(name, step) for name in step.drained}
    return [status.model_copy(update={"state": states.get(status.name, status.state)}) for status in statuses]


def _drain_state(name: str, step: Step) -> BrokerState:
    if step.drained[name]:
        return BrokerState.DRAINED
    ledger = step.view.ledger
    # What has been sent to the brokers goes on, even while the next step waits.
    is_copying = ledger.moves and any(each.purpose is MovePurpose.DRAIN for each in ledger.moves.batch)
    is_closed = any(name in drain.held for drain in ledger.group_drains.values())
    is_working = any(isinstance(notice, Problem) and notice.reason in _DRAINING for notice in step.notices)
    return BrokerState.DRAINING if is_copying or is_closed or is_working else BrokerState.DRAIN_PENDING
