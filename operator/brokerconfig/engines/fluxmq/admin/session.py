"""FluxMQ's side of `Admin`."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import same
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.fluxmq import offline_messages, safety
from brokerconfig.engines.fluxmq.admin import serving
from brokerconfig.engines.fluxmq.admin.probing import Prober
from brokerconfig.engines.fluxmq.config.keys import MAX_QOS, MAX_SESSIONS
from brokerconfig.engines.fluxmq.safety import NodeState
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Health, Report, UnreachableError
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

_PATIENCE = 5.0
_POLL = 0.25


class FluxAdmin(Admin):
    def __init__(self) -> None:
        self._prober = Prober()
        self._served: dict[str, Values] = {}
        self._states: dict[str, NodeState] = {}

    async def read(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, Report | str]:
        self._prober.point_at(targets, cluster_id)
        answers = await self._prober.ask_all(self._prober.targets)
        self._states = {name: answer for name, answer in answers.items() if isinstance(answer, NodeState)}
        return {
            name: answer if isinstance(answer, str) else answer.report for name, answer in answers.items()
        }

    async def health(self, nodes: Sequence[Node], uncached: bool) -> Health:
        earlier = dict(self._states)
        cut_off = any(state.in_quorum is False for state in earlier.values())
        if not uncached or cut_off or len(earlier) != len(nodes) or len(nodes) == 1:
            return safety.judge(nodes, earlier)
        # A restart may follow, so each node's word on the quorum must be newer than this look.
        await self._ask_again([name for name, state in earlier.items() if state.round is not None])
        rounds = {name: state.round for name, state in self._states.items() if state.round is not None}
        stale = await self._await(list(rounds), lambda name, state: state.round != rounds[name])
        return safety.judge(nodes, self._states, stale)

    async def alter(self, config_changes: Sequence[ConfigChange], nodes: Sequence[Node]) -> Sequence[Refusal]:
        def lacking(name: str, state: NodeState) -> list[ConfigChange]:
            running = state.report.effective
            own = (change for change in config_changes if change.scope == name)
            return [change for change in own if not same(running.get(change.key), change.value)]

        names = sorted({change.scope for change in config_changes})
        # A refusal may be of the file before this one, which the next pass then finds out.
        late = await self._await(names, lambda name, state: bool(state.refusal) or not lacking(name, state))
        if late or (late := [name for name in names if name not in self._states]):
            raise UnreachableError(f"the new file has not reached {some_of(late)} yet")
        return [
            Refusal(change, self._states[name].refusal)
            for name in names
            for change in lacking(name, self._states[name])
        ]

    async def probe(self, node: Node, keys: Sequence[str]) -> str:
        if (state := self._states.get(node.name)) is None:
            return "it does not answer"
        target, report = self._prober.targets[node.name], state.report
        if MAX_QOS in keys and (reason := serving.lacks_qos(report)):
            return reason
        if MAX_SESSIONS in keys and (reason := await serving.lacks_room(self._prober.client, target, report)):
            return reason
        # Probe only once for these values, or the probes would use up a limit on connections.
        if self._served.get(node.name) != report.effective:
            if reason := await serving.refuses_a_client(target.host, report):
                return reason
            self._served[node.name] = report.effective
        return ""

    async def losses(self, transitions: Transitions, catalog: Catalog) -> Sequence[Loss]:
        async def loss_on(name: str) -> Loss | None:
            sessions = await self._prober.client.sessions(self._prober.targets[name])
            return offline_messages.loss(catalog, name, transitions[name], sessions)

        if silent := sorted(transitions.keys() - self._states.keys()):
            raise UnreachableError(f"{some_of(silent)} does not answer")
        return [loss for loss in await asyncio.gather(*map(loss_on, sorted(transitions))) if loss]

    async def reload(self, node: Node, files: Values) -> Sequence[Refusal]:
        state = await self._prober.ask(self._prober.targets[node.name], reload=True)
        config_changes = (ConfigChange(node.name, key, path) for key, path in files.items())
        return [Refusal(change, state.refusal) for change in config_changes if state.refusal]

    async def close(self) -> None:
        await self._prober.client.close()

    async def _ask_again(self, names: Sequence[str]) -> None:
        """Asks these nodes again, with a reload. A node that does not answer loses its state."""
        for name, answer in (await self._prober.ask_all(names, reload=True)).items():
            if isinstance(answer, str):
                self._states.pop(name, None)
            else:
                self._states[name] = answer

    async def _await(self, names: Sequence[str], is_done: Callable[[str, NodeState], bool]) -> list[str]:
        """Returns those that answer and are still not done."""
        waiting = list(names)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while waiting:
                    await asyncio.sleep(_POLL)
                    await self._ask_again(waiting)
                    states = self._states
                    waiting = [name for name in waiting if name in states and not is_done(name, states[name])]
        return waiting
