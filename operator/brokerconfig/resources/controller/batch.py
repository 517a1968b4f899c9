"""One batch of resources: read, plan, act, read back. The operator may be killed between any two steps."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError, NotFound
from brokerconfig.kube.resources import Json
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.kind import AnyKind, ResourcePlan, Result
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.state.store import ResourceLedger

HANDOVER_GRACE = timedelta(seconds=15)
"""Argo CD renames an object by deleting the old one first, so the new one may not exist yet."""

AnyResult = Result[ResourcePlan[Claim]]


@dataclass(frozen=True, slots=True)
class Batch:
    client: KubeClient
    kind: AnyKind
    ledger: ResourceLedger[Any]
    suspended: bool
    now: datetime
    planning: asyncio.Lock
    """Held from a plan until the ledger has it, so that two batches cannot take the same room in a limit."""

    async def run(
        self, names: Sequence[str], outage: Problem | None, is_unchanged: Callable[[str, object], bool]
    ) -> list[AnyResult]:
        """Raises Conflict, and changes nothing, if the ledger has changed since it was loaded."""
        found = dict.fromkeys(names, outage) if outage else await self._read(names)
        changed = [name for name in names if not is_unchanged(name, found.get(name))]
        async with self._plans(changed, found) as plans:
            results = [Result(plan) for plan in plans]
            if not self.suspended:
                await self._claim(results)
        await each((result for result in results if result.plan.finalizers), self._set_finalizers)
        if self.suspended:
            return results
        await each((result for result in results if result.plan.deletes), self._confirm_deletion)
        acting = [result for result in results if result.plan.change and not result.failures]
        await self._apply(acting)
        await each((result for result in acting if result.deleted), self._release)
        await self._read_back([result for result in acting if not result.deleted])
        return results

    async def _read(self, names: Collection[str]) -> Mapping[str, object]:
        try:
            return await self.kind.read(names) if names else {}
        except UnsupportedError as error:
            return dict.fromkeys(names, Problem(Reason.UNSUPPORTED, str(error)))
        except UnreachableError as error:
            return dict.fromkeys(names, Problem(Reason.BROKER_UNREACHABLE, str(error)))

    @contextlib.asynccontextmanager
    async def _plans(
        self, names: Collection[str], found: Mapping[str, object]
    ) -> AsyncIterator[Sequence[ResourcePlan[Claim]]]:
        """Holds `planning` during the block, but not while the brokers answer a plan's question."""
        while True:
            async with self.planning:
                self.kind.survey(self.ledger.entries)
                plans = await self.kind.plan(names, found, self.ledger.entry, self.now)
                if not any(plan.is_void for plan in plans):
                    yield plans
                    return
            await self.kind.ask(plans)

    def _note(self, plan: ResourcePlan[Claim]) -> bool:
        """Takes the plan's entry for a later write. False if it claims something, and so cannot wait."""
        if plan.entry.must_precede_acting(self.ledger.entry(plan.name)):
            return False
        self.ledger.note(plan.name, plan.entry)
        return True

    async def _claim(self, results: Sequence[AnyResult]) -> None:
        # A deletion claims nothing, but the compare-and-swap proves that the resource has no new owner.
        claiming = [result for result in results if result.plan.deletes or not self._note(result.plan)]
        if not claiming:
            return
        try:
            await self.ledger.store({result.plan.name: result.plan.entry for result in claiming})
        except Conflict:
            raise
        except KubeError as error:
            problem = Problem(Reason.APPLYING, f"the ledger of {self.kind.name} cannot be written: {error}")
            for result in claiming:
                _unrecorded(result, problem)
        else:
            for result in claiming:
                result.events += ((OWNER, event) for event in result.plan.handover_events)

    async def _set_finalizers(self, result: AnyResult) -> None:
        for claim, present in result.plan.finalizers:
            try:
                await set_finalizer(self.client, self.kind, claim, present)
            except KubeError as error:
                result.unfinished = True
                problem = Problem(Reason.APPLYING, f"its finalizer cannot be changed: {error}")
                result.plan.problems.append((claim, problem))

    async def _confirm_deletion(self, result: AnyResult) -> None:
        assert result.plan.owner is not None
        try:
            since = await _deleting_since(self.client, self.kind, result.plan.owner)
        except KubeError as error:
            message = f"a call to Kubernetes failed: {error}"
        else:
            if since and self.now - since >= HANDOVER_GRACE:
                return
            soon = f"{result.plan.name} is deleted in a moment, unless another {self.kind.api.kind} claims it"
            message = soon if since else "it has just changed, and is judged again"
        result.failures = dict.fromkeys(result.plan.parts(), Problem(Reason.APPLYING, message))

    async def _release(self, result: AnyResult) -> None:
        # Remove the finalizer without reading back: a client may recreate the resource, and the new one is
        # not ours to delete.
        assert result.plan.owner is not None
        result.plan.finalizers = [(result.plan.owner, False)]
        await self._set_finalizers(result)

    async def _apply(self, results: Sequence[AnyResult]) -> None:
        failures = await self._send({result.plan.name: result.plan.change for result in results})
        apart = []
        for result in results:
            failure, parts = failures.get(result.plan.name), result.plan.parts()
            if failure and failure.reason is Reason.REJECTED and len(parts) > 1:
                apart.append((result, list(parts.items())))
            else:
                for source, part in parts.items():
                    self._record(result, source, part, failure)
        # A refusal does not name the key's source. So try each source alone, starting with the owner.
        while apart:
            failures = await self._send({result.plan.name: left[0][1] for result, left in apart})
            for result, left in apart:
                source, part = left.pop(0)
                self._record(result, source, part, failures.get(result.plan.name))
                if result.plan.creates and OWNER in result.failures:
                    left.clear()
            apart = [(result, left) for result, left in apart if left]

    async def _send(self, changes: Mapping[str, object]) -> Mapping[str, Problem]:
        try:
            return await self.kind.apply(changes) if changes else {}
        except UnreachableError as error:
            return dict.fromkeys(changes, Problem(Reason.APPLYING, f"a call to the brokers failed: {error}"))

    def _record(self, result: AnyResult, source: str, part: object, failure: Problem | None) -> None:
        if failure:
            result.failures[source] = failure
        else:
            result.deleted |= result.plan.deletes
            if source == OWNER or not result.plan.creates:
                result.events += ((source, event) for event in self.kind.events(result.plan, source, part))

    async def _read_back(self, results: Sequence[AnyResult]) -> None:
        accepted = (result for result in results if result.failures.keys() != result.plan.parts().keys())
        changed = {result.plan.name: result for result in accepted}
        async with self._plans(changed, await self._read(changed)) as plans:
            for plan in plans:
                result = changed[plan.name]
                result.unfinished |= not self._note(plan)
                if result.unfinished:
                    plan.problems += (known for known in result.plan.problems if known not in plan.problems)
                result.plan = plan


def _unrecorded(result: AnyResult, problem: Problem) -> None:
    plan = result.plan
    result.failures, result.unfinished = dict.fromkeys(plan.parts(), problem), True
    plan.finalizers = [(claim, present) for claim, present in plan.finalizers if not present]
    if plan.owner and not plan.change:
        plan.problems.append((plan.owner, problem))


async def set_finalizer(client: KubeClient, kind: AnyKind, planned: Claim | Manifest, present: bool) -> None:
    """Does nothing if the object has changed since it was planned. The next pass plans it again."""
    metadata = await _metadata(client, kind, planned)
    finalizers = metadata.get("finalizers") or ()
    if not metadata or (kind.finalizer in finalizers) == present:
        return
    others = [finalizer for finalizer in finalizers if finalizer != kind.finalizer]
    # The list is replaced as a whole, so the version protects what others add meanwhile.
    patch = {
        "finalizers": [*others, kind.finalizer] if present else others,
        "resourceVersion": metadata["resourceVersion"],
    }
    with contextlib.suppress(NotFound):
        await client.patch(kind.api, metadata["namespace"], metadata["name"], {"metadata": patch})


async def _deleting_since(client: KubeClient, kind: AnyKind, planned: Claim) -> datetime | None:
    """Asks the API server, because an irreversible step must not rely on the cache."""
    metadata = await _metadata(client, kind, planned)
    if kind.finalizer not in (metadata.get("finalizers") or ()):
        return None
    return datetime.fromisoformat(metadata["deletionTimestamp"])


async def _metadata(client: KubeClient, kind: AnyKind, planned: Claim | Manifest) -> Json:
    """Empty if the object has changed or is gone."""
    namespace, _, name = planned.id.partition("/")
    metadata: Json = (await client.get(kind.api, namespace, name) or {}).get("metadata", {})
    unchanged = (metadata.get("uid"), metadata.get("generation")) == (planned.uid, planned.generation)
    return metadata if unchanged else {}
