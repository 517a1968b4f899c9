"""Carries out a plan. The order of the steps makes it safe to kill the operator between any two."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from brokerconfig.api import names
from brokerconfig.api.problems import Event, Problem, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.brokers.plan import Actions
from brokerconfig.catalog.values import has_reference
from brokerconfig.config import secret_versions
from brokerconfig.engines.commands import Command
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, Refusal
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError, NotFound
from brokerconfig.platforms.interface import Workloads
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.store import store_ledger
from brokerconfig.wording import some_of


@dataclass(slots=True)
class ActionOutcome:
    altered: list[ConfigChange] = field(default_factory=list)
    reloaded: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


@dataclass
class Actor:
    client: KubeClient
    workloads: Workloads
    admin: Admin
    key: ClusterKey
    snapshot: Snapshot
    actions: Actions
    outcome: ActionOutcome = field(default_factory=ActionOutcome)
    has_evicted: bool = False

    async def act(self, live_by_file: bool) -> ActionOutcome:
        """Raises Conflict. After another error of Kubernetes, returns what was done before it."""
        try:
            await self._act(live_by_file)
        except Conflict:
            raise
        except KubeError as error:
            # A ResourceQuota or an admission policy may refuse our objects forever, so report the error.
            self.outcome.problems.append(Problem(Reason.APPLYING, f"a call to Kubernetes failed: {error}"))
        return self.outcome

    async def _act(self, live_by_file: bool) -> None:
        actions, pods = self.actions, self.snapshot.pods
        for pod in actions.to_fence:
            await self.workloads.annotate(pod, names.FENCE_ANNOTATION, pod.resource_version, as_read=True)
        for node in actions.to_restore_leadership:
            with contextlib.suppress(UnreachableError):
                await self.admin.restore_leadership(node)
        if actions.ledger != self.snapshot.stored.ledger:
            await store_ledger(self.client, self.key, self.snapshot.stored, actions.ledger)
        self.outcome.events += actions.events
        for name, said in actions.readiness.items():
            # Annotate only the pod version that was read: the next process may not have caught up.
            with contextlib.suppress(Conflict, NotFound):
                await self.workloads.annotate(pods[name], names.READINESS_ANNOTATION, said, as_read=True)
        for pool, data in actions.config_maps.items():
            await self.workloads.deliver(pool, data, secret_versions.pool_secret(actions.ledger, pool))
        # Do not annotate a pod that is due for eviction: that would void the eviction. A pod that must take
        # live keys first is not evicted yet, and may need its new file for those keys.
        altering = {change.scope for change in actions.config_changes}
        due = {pod.name for pod in actions.to_evict if not (pod.ready and pod.name in altering)}
        stale = sorted(actions.file_hashes.keys() - due)
        # Refreshing a file loads the kubelet, so live keys that need no file are sent first.
        if live_by_file or any(has_reference(change.value or "") for change in actions.config_changes):
            await self._refresh_files(stale)
            live_keys_settled = await self._alter(actions.config_changes, at_once=live_by_file)
        else:
            live_keys_settled = await self._alter(actions.config_changes, at_once=live_by_file)
            await self._refresh_files(stale)
        for command in actions.commands:
            await self._perform(command)
        if not self._changed_a_running_broker():
            for pod in actions.to_evict:
                if live_keys_settled or not pod.ready:
                    await self._evict(pod)
            for node in actions.to_hand_over:
                await self._hand_over(node)
        for node, files in actions.reloads.items():
            await self._reload(node, files)

    async def _refresh_files(self, pods: Iterable[str]) -> None:
        for name in pods:
            pod, file_hash = self.snapshot.pods[name], self.actions.file_hashes[name]
            with contextlib.suppress(NotFound):
                await self.workloads.annotate(pod, names.FILE_HASH_ANNOTATION, file_hash)

    async def _alter(self, changes: Sequence[ConfigChange], at_once: bool) -> bool:
        """Writes each scope separately, so that an unreachable broker does not delay or hide other writes."""
        # The cluster default sorts last. The broker validates each scope against the earlier writes.
        scopes = sorted({change.scope for change in changes}, reverse=True)
        writes = (self._alter_scope([item for item in changes if item.scope == scope]) for scope in scopes)
        return all(await asyncio.gather(*writes) if at_once else [await write for write in writes])

    async def _alter_scope(self, changes: Sequence[ConfigChange]) -> bool:
        nodes = [entry.node for entry in self.actions.ledger.brokers.values()]
        try:
            refusals = await self.admin.alter(changes, nodes)
        except UnreachableError as error:
            message = f"cannot apply {some_of(change.key for change in changes)}: {error}"
            self.outcome.problems.append(Problem(Reason.BROKER_UNREACHABLE, message, self._slots(changes)))
            return False
        self.outcome.problems += map(self._rejected, refusals)
        refused = {refusal.config_change for refusal in refusals}
        self.outcome.altered += (change for change in changes if change not in refused)
        return True

    async def _perform(self, command: Command) -> None:
        try:
            reason, why = Reason.REJECTED, await self.admin.perform(command)
        except UnreachableError as error:
            reason = Reason.UNSUPPORTED if isinstance(error, UnsupportedError) else Reason.BROKER_UNREACHABLE
            why = str(error)
        if why:
            self.outcome.problems.append(Problem(reason, f"cannot {command.action()}: {why}", frozenset()))
        elif event := command.event():
            self.outcome.events.append(event)

    async def _hand_over(self, node: Node) -> None:
        try:
            await self.admin.hand_over(node)
        except UnreachableError as error:
            message = f"{node.name} cannot hand over its work: {error}"
            self.outcome.problems.append(Problem(Reason.WAITING_FOR_SAFETY, message, whole([node.name])))
        else:
            message = f"{node.name} hands over its work before it restarts"
            self.outcome.events.append(Event("HandingOver", message))

    async def _reload(self, node: Node, files: Values) -> None:
        try:
            refusals = await self.admin.reload(node, files)
        except UnreachableError:
            return  # it stays due, and the status says so
        self.outcome.problems += map(self._rejected, refusals)
        if not refusals:
            self.outcome.reloaded.append(node.name)

    def _rejected(self, refusal: Refusal) -> Problem:
        why = secret_versions.redact(self.actions.ledger, refusal.message)
        message = f"{refusal.config_change.key} was refused: {why}"
        return Problem(Reason.REJECTED, message, self._slots([refusal.config_change]))

    def _slots(self, changes: Sequence[ConfigChange]) -> frozenset[tuple[str, str]]:
        brokers = self.actions.ledger.brokers
        return frozenset(
            (name, change.key)
            for change in changes
            for name in ([change.scope] if change.scope != ALL_BROKERS else brokers)
        )

    def _changed_a_running_broker(self) -> bool:
        """A live change, such as a new min ISR, can invalidate the safety check of an eviction."""
        failing = {pod.name for pod in self.actions.to_evict if not pod.ready}
        return any(change.scope not in failing for change in self.outcome.altered)

    async def _evict(self, pod: Pod) -> None:
        eviction = await self.workloads.evict(pod)
        if eviction.refusal:
            self.outcome.problems.append(eviction.refusal)
            if self.has_evicted and eviction.by_budget:
                fix = "raise the PodDisruptionBudget's maxUnavailable"
                message = f"{pod.name} cannot restart with its rack: {fix}"
                self.outcome.events.append(Event("BatchSplit", message, warning=True))
            # A crashing container restarts by itself, and reads the new file once the pod has it.
            if not pod.ready and pod.name in self.actions.file_hashes:
                await self._refresh_files([pod.name])
        if eviction.accepted:
            self.has_evicted = True
            restart = self.actions.ledger.brokers[pod.name].restart
            cause = restart.cause() if restart else "is restarting"
            self.outcome.events.append(Event("Restarting", f"{pod.name} {cause}"))
