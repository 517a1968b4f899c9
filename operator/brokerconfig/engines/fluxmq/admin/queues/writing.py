"""Creates, changes and deletes queues through the API."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from brokerconfig.catalog.values import Value
from brokerconfig.engines.fluxmq.admin.client import FluxClient, RefusedError
from brokerconfig.engines.fluxmq.config import rules
from brokerconfig.engines.fluxmq.queues import keys, wire
from brokerconfig.engines.fluxmq.queues.dead_letters import needed_write
from brokerconfig.engines.fluxmq.queues.rules import default_durability
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import OperationError, QueueChange
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

# Time for the followers to apply what the leader has committed.
_RAFT_LAG = 0.3


class _WaitError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Writer:
    client: FluxClient
    targets: Mapping[str, Target]
    reports: Mapping[str, Report]
    nodes: Sequence[Node]
    """Those that do not answer too."""

    async def make(self, change: QueueChange) -> OperationError | None:
        name = change.queue
        held = {node: report.queues[name] for node, report in self.reports.items() if name in report.queues}
        usual = keys.defaults(name)
        values = {key: usual[key] if value is None else value for key, value in change.values.items()}
        try:
            if change.create or change.spread:
                await self._keep_dead_letters(name, held, values)
            if change.delete:
                await self._delete(name, held)
            elif change.create:
                await self._create(name, values, change.replicas or 1)
            elif change.replicas and not change.spread:
                await self._replicate(name, held, change.replicas)
            else:
                await self._update(name, held, values, change.spread)
        except _WaitError as error:
            return OperationError(str(error), lasting=False)
        except RefusedError as error:
            # Such as a client's creating the queue at the same moment, or an election.
            passing = error.code in ("already_exists", "not_found") or "leader" in str(error)
            return OperationError(str(error), lasting=not passing)
        return None

    async def _keep_dead_letters(self, name: str, held: Mapping[str, Values], values: Values) -> None:
        for node, report in self.reports.items():
            # A queue that is created now gets `dlq.topic` only at the next restart.
            source = held.get(node) or {key: value for key, value in values.items() if key != keys.DLQ_TOPIC}
            if write := needed_write(name, source, report.queues):
                method = "CreateQueue" if write.create else "UpdateQueue"
                await self._write(method, [node], write.queue, write.values)

    async def _create(self, name: str, values: Values, replicas: int) -> None:
        usual = keys.defaults(name)
        values = {keys.TOPICS: usual[keys.TOPICS], keys.MAX_AGE: keys.USUAL_AGE, **values}
        # What takes a restart must be there before it is replicated, and can then change no more.
        born = [usual | {keys.DURABILITY: self._lasting_default(node)} for node in self.reports]
        at_start = values.keys() & keys.STORED_AS.keys() - {keys.TOPICS}
        if replicas == 1 or any(initial[key] != values[key] for initial in born for key in at_start):
            for node in self.reports:
                await self._write("CreateQueue", [node], name, values)
        else:
            self._require_raft()
            await self._write("CreateQueue", self.reports, name, {**values, keys.REPLICATED: True}, replicas)

    async def _update(self, name: str, held: Mapping[str, Values], values: Values, spread: bool) -> None:
        through_raft = self._through_raft(held)
        for node, has in held.items():
            own: dict[str, Value] = dict(values)
            if not has[wire.AGED]:
                own.setdefault(keys.MAX_AGE, has[keys.MAX_AGE])
            if own:
                replicas = len(self.nodes) if has[keys.REPLICATED] else 0
                await self._write("UpdateQueue", held if through_raft else [node], name, own, replicas)
            if through_raft:
                break
        for node in sorted(self.reports.keys() - held.keys()) if spread else ():
            if through_raft:
                raise _WaitError(f"Raft has not brought it to {node}")
            # An ephemeral one is a client's doing, and the worse model.
            model = max(held.values(), key=lambda copy: (bool(copy.get(keys.DURABLE)), bool(copy[wire.AGED])))
            await self._write("CreateQueue", [node], name, {**model, **values})

    async def _replicate(self, name: str, held: Mapping[str, Values], replicas: int) -> None:
        values = {keys.REPLICATED: replicas > 1}
        if replicas == 1:
            for nodes in [list(held)] if self._through_raft(held) else [[node] for node in held]:
                await self._write("UpdateQueue", nodes, name, values)
            return
        self._require_raft()
        self._require_all()
        for node, has in held.items():
            if (has.get(keys.DURABILITY) or default_durability(self.reports[node])) == "fsync":
                raise _WaitError(f"it is fsync on {node}, and {rules.NEVER_SYNCED}")
            if not has.get(keys.DURABILITY) and self._lasting_default(node) == "fsync":
                raise _WaitError(
                    f"it would inherit fsync on {node}, until a restart has stored its durability"
                )
            info = await self.client.call(self.targets[node], "GetQueueInfo", {"queueName": name})
            if int(info.get("tailOffset", 0)):
                raise RefusedError(
                    f"it has had messages on {node}, which Raft would not copy; declare a new queue instead"
                )
        await self._write("UpdateQueue", held, name, values, replicas)

    async def _delete(self, name: str, held: Mapping[str, Values]) -> None:
        self._require_all()
        for nodes in [list(held)] if self._through_raft(held) else [[node] for node in held]:
            try:
                await self._call_leader("DeleteQueue", nodes, {"name": name})
            except RefusedError as error:
                # The Raft leader deletes it twice, and reports the second time.
                if "queue not found" not in str(error):
                    raise

    async def _write(
        self, method: str, nodes: Collection[str], name: str, values: Values, replicas: int = 0
    ) -> None:
        tagged = any(self.reports[node].marker is None for node in nodes)
        body: dict[str, Any] = {"name": name, "config": wire.to_api(values, replicas, tagged)}
        if method == "CreateQueue":
            body["topics"] = values[keys.TOPICS]
        await self._call_leader(method, nodes, body)

    async def _call_leader(self, method: str, nodes: Collection[str], body: Mapping[str, Any]) -> None:
        """A follower does not pass a change on, so each is tried."""
        for position, node in enumerate(nodes, start=1):
            try:
                await self.client.call(self.targets[node], method, body)
            except RefusedError as error:
                if position == len(nodes) or "leader" not in str(error):
                    raise
            else:
                await asyncio.sleep(_RAFT_LAG if len(nodes) > 1 else 0)
                return

    def _lasting_default(self, node: str) -> Value | None:
        """A default of fsync counts as soon as it is asked for: a replicated queue could never escape it."""
        is_coming = any(config.get(rules.DURABILITY) == "fsync" for config in self.targets[node].configs[-1:])
        return "fsync" if is_coming else default_durability(self.reports[node])

    def _through_raft(self, held: Mapping[str, Values]) -> bool:
        replicating = (self.reports[node] for node, has in held.items() if has[keys.REPLICATED])
        return any(report.marker is None or report.started.get(rules.RAFT) for report in replicating)

    def _require_raft(self) -> None:
        # Without Raft the broker would accept the setting, but store only one copy.
        if off := [node for node, report in self.reports.items() if not report.started.get(rules.RAFT)]:
            raise _WaitError(f"{some_of(off)} is not known to run with {rules.RAFT}")

    def _require_all(self) -> None:
        if absent := [node.name for node in self.nodes if node.name not in self.reports]:
            raise _WaitError(f"{some_of(absent)} does not answer")
