"""FluxMQ's side of `QueueAdmin`. A queue is defined node by node, unless it is replicated."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from time import time

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import Loss, Transition, Transitions
from brokerconfig.engines.fluxmq.admin.client import RefusedError
from brokerconfig.engines.fluxmq.admin.probing import Prober
from brokerconfig.engines.fluxmq.admin.queues.losses import MessageLog, loss_on_node, total
from brokerconfig.engines.fluxmq.admin.queues.writing import Writer
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.combining import combine
from brokerconfig.engines.fluxmq.queues.wire import AGED
from brokerconfig.engines.fluxmq.safety import NodeState
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.engines.queues import OperationError, Queue, QueueAdmin, QueueChange
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

_PATIENCE = 3.0
_POLL = 0.2
_QUEUES_AT_ONCE = 16


class FluxQueueAdmin(QueueAdmin):
    def __init__(self) -> None:
        self._prober = Prober()
        self._reports: dict[str, Report] = {}
        self._unsettled: frozenset[str] = frozenset()
        self._nodes: Sequence[Node] = ()

    def expect(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        self._prober.point_at(targets, cluster_id)
        if not targets:
            raise UnreachableError("no broker answers")

    async def names(self) -> Sequence[str]:
        states = await self._look()
        names = {name for state in states.values() for name in (*state.report.queues, *state.unsettled)}
        return sorted(name for name in names if keys.NAME.fullmatch(name) and name != keys.OWN_QUEUE)

    async def read(self, names: Collection[str], catalog: Catalog) -> Mapping[str, Queue | OperationError]:
        states = await self._look_until(
            lambda states: not any(state.unsettled & set(names) for state in states if not state.unheard)
        )
        found: dict[str, Queue | OperationError] = {}
        for name in names:
            if behind := [node for node, state in states.items() if name in state.unsettled]:
                why = ", and refuses its file" if all(states[node].unheard for node in behind) else ""
                message = f"{some_of(behind)} has not shown how it stores it{why}"
                found[name] = OperationError(message, lasting=False)
            elif queue := combine(name, self._reports):
                found[name] = queue
        return found

    async def apply(
        self, changes: Sequence[QueueChange], nodes: Sequence[Node]
    ) -> Mapping[str, OperationError]:
        writer = Writer(self._prober.client, self._prober.targets, self._reports, nodes)
        errors = {change.queue: error for change in changes if (error := await writer.make(change))}
        made = [change for change in changes if change.queue not in errors]
        states = await self._look_until(
            lambda states: all(_has_arrived(change, state) for change in made for state in states)
        )
        return errors | {
            change.queue: OperationError(f"{node} still has it", lasting=False)
            for change in made
            for node, state in states.items()
            if change.delete and not _has_arrived(change, state)
        }

    async def losses(self, transitions: Transitions) -> Mapping[str, Loss | OperationError]:
        """Each node has its own messages, so no loss can be counted while a node is down."""
        if absent := [node.name for node in self._nodes if node.name not in self._reports]:
            error = OperationError(f"{some_of(absent)} does not answer", lasting=False)
            return dict.fromkeys(transitions, error)
        names = list(transitions)
        found: dict[str, Loss | OperationError] = {}
        for start in range(0, len(names), _QUEUES_AT_ONCE):
            batch = names[start : start + _QUEUES_AT_ONCE]
            losses = await asyncio.gather(*(self._loss(name, transitions[name]) for name in batch))
            found |= {name: loss for name, loss in zip(batch, losses, strict=True) if loss}
        return found

    async def close(self) -> None:
        await self._prober.client.close()

    async def _loss(self, name: str, change: Transition) -> Loss | OperationError | None:
        if name in self._unsettled:
            return OperationError("it has just changed", lasting=False)
        holders = {node: report for node, report in self._reports.items() if name in report.queues}
        losses = []
        for node, report in holders.items():
            try:
                log = await MessageLog.read(self._prober.client, self._prober.targets[node], name)
                losses.append(await loss_on_node(log, report, change, time()))
            except (RefusedError, UnreachableError) as error:
                return OperationError(f"{node} does not show its messages: {error}", lasting=False)
        return total(losses, all(report.queues[name][keys.REPLICATED] for report in holders.values()))

    async def _look(self) -> dict[str, NodeState]:
        """Every node must answer: a queue that is read on fewer would be taken for more than it is."""
        answers = await self._prober.ask_all(self._prober.targets)
        states = {name: answer for name, answer in answers.items() if isinstance(answer, NodeState)}
        for name in answers.keys() - states.keys():
            raise UnreachableError(f"{name} is unreachable: {answers[name]}")
        self._reports = {name: state.report for name, state in states.items()}
        self._unsettled = frozenset(name for state in states.values() for name in state.unsettled)
        return states

    async def _look_until(self, is_done: Callable[[Collection[NodeState]], bool]) -> dict[str, NodeState]:
        states = await self._look()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while not is_done(states.values()):
                    await asyncio.sleep(_POLL)
                    states = await self._look()
        return states


def _has_arrived(change: QueueChange, state: NodeState) -> bool:
    stored = state.report.queues.get(change.queue)
    if change.delete:
        return stored is None and change.queue not in state.unsettled
    # A first maximum age can look the same through the API, so only the store tells that it is there.
    return stored is None or bool(stored[AGED])
