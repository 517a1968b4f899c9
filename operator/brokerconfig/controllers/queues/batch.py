"""One batch of queues: read, plan, act, read back. The order makes it safe to be killed at any step."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brokerconfig.api.status import Reason
from brokerconfig.controllers.queues.calm import Calm
from brokerconfig.controllers.queues.sharing import each, in_turns
from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import Change, QueueAdmin, Setback
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.finalizers import deleting_since, set_guard
from brokerconfig.kube.queue_ledgers import QueueLedgerStore
from brokerconfig.planning.concerns import Concern, Note
from brokerconfig.planning.discards.proposals import Answer
from brokerconfig.planning.queues.ledger import NO_ENTRY, OWNER
from brokerconfig.planning.queues.outcomes import handover_notes, notes_of
from brokerconfig.planning.queues.plan import Found, QueuePlan, plan_queue
from brokerconfig.planning.queues.roster import Roster
from brokerconfig.planning.queues.terms import Terms

HANDOVER_GRACE = timedelta(seconds=15)
"""Argo CD renames an object by deleting the old one first, so its successor may be yet to come."""


@dataclass(slots=True)
class Result:
    plan: QueuePlan
    failures: dict[str, Concern] = field(default_factory=dict)
    """By source: why its part of the change was not made."""
    notes: list[tuple[str, Note]] = field(default_factory=list)
    """Each with its source."""
    deleted: bool = False
    unfinished: bool = False
    """A call to Kubernetes has failed, and must be made again."""

    def fail(self, concern: Concern) -> None:
        self.failures = dict.fromkeys(self.plan.parts(), concern)


class Batch:
    def __init__(
        self,
        client: KubeClient,
        admin: QueueAdmin,
        store: QueueLedgerStore,
        terms: Terms,
        roster: Roster,
        now: datetime,
    ) -> None:
        self._now = now
        self._answers: dict[str, list[tuple[Transition, Answer]]] = {}
        self._client = client
        self._admin = admin
        self._store = store
        self._terms = terms
        self._roster = roster

    async def run(self, queues: Sequence[str], outage: Concern | None, calm: Calm) -> list[Result]:
        """Raises Conflict, with nothing changed, if the ledger is not as it was loaded."""
        found = dict.fromkeys(queues, outage) if outage else await self._read(queues)
        stirred = [name for name in queues if not calm.still_holds(name, found.get(name))]
        results = [Result(plan) for plan in await self._plan(stirred, found)]
        if not self._terms.suspended:
            await self._claim(results)
        await each((one for one in results if one.plan.guards), self._guard)
        if self._terms.suspended:
            return results
        await each((one for one in results if one.plan.change.delete), self._confirm_deletion)
        acting = [one for one in results if one.plan.change and not one.failures]
        await self._apply(acting)
        await each((one for one in acting if one.deleted), self._release)
        await self._read_back([one for one in acting if not one.deleted])
        return results

    async def _plan(self, queues: Collection[str], found: Mapping[str, Found]) -> list[QueuePlan]:
        """A queue whose plan has a question for the brokers is planned again with their answer."""
        plans: dict[str, QueuePlan] = {}
        while queues:
            async for name in in_turns(queues):
                entry, answers = self._store.entries.get(name, NO_ENTRY), self._answers.get(name, ())
                plans[name] = plan_queue(self._terms, self._roster, name, entry, found.get(name), answers)
            queues = questions = {name: asked for name in queues if (asked := plans[name].question)}
            await self._ask(questions)
        return list(plans.values())

    async def _ask(self, questions: Mapping[str, Transition]) -> None:
        losses: Mapping[str, Loss | Setback]
        try:
            losses = await self._admin.losses(questions) if questions else {}
        except UnreachableError as error:
            losses = dict.fromkeys(questions, Setback(str(error), lasting=False))
        for name, question in questions.items():
            loss = losses.get(name)
            answer = loss.message if isinstance(loss, Setback) else [loss] if loss else []
            self._answers.setdefault(name, []).append((question, answer))

    async def _read(self, queues: Collection[str]) -> Mapping[str, Found]:
        legal = [name for name in queues if not self._terms.rules.check_name(name)]
        try:
            answers = await self._admin.read(legal, self._terms.catalog) if legal else {}
        except UnreachableError as error:
            return dict.fromkeys(queues, Concern(Reason.BROKER_UNREACHABLE, str(error)))
        return {
            name: _concern(name, one) if isinstance(one, Setback) else one for name, one in answers.items()
        }

    async def _claim(self, results: Sequence[Result]) -> None:
        claiming = []
        for one in results:
            plan = one.plan
            # A deletion claims nothing, but the swap proves that nobody else has taken the queue.
            if plan.change.delete or plan.entry.must_precede_acting(
                self._store.entries.get(plan.name, NO_ENTRY)
            ):
                claiming.append(one)
            else:
                self._store.note({plan.name: plan.entry})
        if not claiming:
            return
        earlier = [self._store.entries.get(result.plan.name, NO_ENTRY) for result in claiming]
        try:
            await self._store.store({one.plan.name: one.plan.entry for one in claiming})
        except Conflict:
            raise
        except KubeError as error:
            self._unrecorded(claiming, str(error))
        else:
            for result, entry in zip(claiming, earlier, strict=True):
                result.notes += ((OWNER, note) for note in handover_notes(result.plan, entry))

    def _unrecorded(self, results: Sequence[Result], why: str) -> None:
        concern = Concern(Reason.APPLYING, f"the queue ledger cannot be written: {why}")
        for one in results:
            one.fail(concern)
            one.unfinished = True
            one.plan.guards = [guard for guard in one.plan.guards if not guard[1]]
            if one.plan.owner and not one.plan.change:
                one.plan.concerns.append((one.plan.owner, concern))

    async def _guard(self, result: Result) -> None:
        for policy, guarded in result.plan.guards:
            try:
                await set_guard(self._client, policy.id, policy.uid, policy.generation, guarded)
            except KubeError as error:
                result.unfinished = True
                concern = Concern(Reason.APPLYING, f"its finalizer cannot be changed: {error}")
                result.plan.concerns.append((policy, concern))

    async def _confirm_deletion(self, result: Result) -> None:
        owner = result.plan.owner
        assert owner is not None
        try:
            since = await deleting_since(self._client, owner.id, owner.uid, owner.generation)
            if since is None:
                result.fail(Concern(Reason.APPLYING, "it has just changed, and is judged again"))
            elif self._now - since < HANDOVER_GRACE:
                message = f"{owner.subject} is deleted in a moment, unless another policy claims it"
                result.fail(Concern(Reason.APPLYING, message))
        except KubeError as error:
            result.fail(Concern(Reason.APPLYING, f"a call to Kubernetes failed: {error}"))

    async def _release(self, result: Result) -> None:
        # At once, and not after a reading: a client may create the queue anew, and that one is not ours.
        assert result.plan.owner is not None
        result.plan.guards = [(result.plan.owner, False)]
        await self._guard(result)

    async def _apply(self, results: Sequence[Result]) -> None:
        failures = await self._send([one.plan.change for one in results])
        apart = []
        for one in results:
            failure, parts = failures.get(one.plan.name), one.plan.parts()
            if failure and failure.reason is Reason.REJECTED and len(parts) > 1:
                apart.append((one, parts))
            else:
                for source, part in parts.items():
                    _record(one, source, part, failure)
        # A refusal does not say whose key it is for, so each source is tried alone, the owner first.
        while apart:
            turn = [
                (one, source, parts.pop(source)) for one, parts in apart for source in [next(iter(parts))]
            ]
            failures = await self._send([part for _, _, part in turn])
            for one, source, part in turn:
                _record(one, source, part, failures.get(part.queue))
            apart = [
                (one, parts)
                for one, parts in apart
                if parts and not (one.plan.change.create and OWNER in one.failures)
            ]

    async def _send(self, changes: Sequence[Change]) -> Mapping[str, Concern]:
        try:
            setbacks = await self._admin.apply(changes, self._terms.nodes) if changes else {}
        except UnreachableError as error:
            return {
                one.queue: Concern(Reason.APPLYING, f"a call to the brokers failed: {error}")
                for one in changes
            }
        return {name: _concern(name, setback) for name, setback in setbacks.items()}

    async def _read_back(self, results: Sequence[Result]) -> None:
        changed = {one.plan.name: one for one in results if one.failures.keys() != one.plan.parts().keys()}
        for plan in await self._plan(changed, await self._read(changed)):
            result = changed[plan.name]
            if plan.entry.must_precede_acting(self._store.entries.get(plan.name, NO_ENTRY)):
                result.unfinished = True
            else:
                self._store.note({plan.name: plan.entry})
            plan.concerns += (
                one for one in result.plan.concerns if result.unfinished and one not in plan.concerns
            )
            result.plan = plan


def _record(result: Result, source: str, part: Change, failure: Concern | None) -> None:
    if failure:
        result.failures[source] = failure
    else:
        result.deleted |= part.delete
        if source == OWNER or not result.plan.change.create:
            result.notes += ((source, note) for note in notes_of(result.plan, source, part))


def _concern(queue: str, setback: Setback) -> Concern:
    if setback.lasting:
        return Concern(Reason.REJECTED, f"the brokers refuse {queue}: {setback.message}")
    return Concern(Reason.APPLYING, f"{queue} has to wait: {setback.message}")
