"""One batch of queues: read, plan, act, read back. The operator may be killed between any two steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.discards.proposals import Answer
from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, QueueAdmin, QueueChange
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.finalizers import deleting_since, set_finalizer
from brokerconfig.resources.controller.plan_cache import PlanCache
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.outcomes import events_of, handover_events
from brokerconfig.resources.queues.plan import Found, QueuePlan, plan_queue
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.queue_ledger import NO_ENTRY, OWNER
from brokerconfig.state.queue_store import QueueLedgerStore

HANDOVER_GRACE = timedelta(seconds=15)
"""Argo CD renames a policy by deleting the old one first, so the new one may not exist yet."""


@dataclass(slots=True)
class QueueResult:
    plan: QueuePlan
    failures: dict[str, Problem] = field(default_factory=dict)
    """By source: why that source's part of the change failed."""
    events: list[tuple[str, Event]] = field(default_factory=list)
    """Each Event with its source."""
    deleted: bool = False
    unfinished: bool = False
    """A call to Kubernetes failed, and must be retried."""

    def fail(self, problem: Problem) -> None:
        self.failures = dict.fromkeys(self.plan.parts(), problem)


class Batch:
    def __init__(
        self,
        client: KubeClient,
        admin: QueueAdmin,
        store: QueueLedgerStore,
        context: QueueContext,
        policy_set: PolicySet,
        now: datetime,
    ) -> None:
        self._now = now
        self._answers: dict[str, list[tuple[Transition, Answer]]] = {}
        self._client = client
        self._admin = admin
        self._store = store
        self._context = context
        self._policy_set = policy_set

    async def run(
        self, queues: Sequence[str], outage: Problem | None, plan_cache: PlanCache
    ) -> list[QueueResult]:
        """Raises Conflict, and changes nothing, if the ledger has changed since it was loaded."""
        found = dict.fromkeys(queues, outage) if outage else await self._read(queues)
        changed = [name for name in queues if not plan_cache.still_holds(name, found.get(name))]
        results = [QueueResult(plan) for plan in await self._plan(changed, found)]
        if not self._context.suspended:
            await self._claim(results)
        await each((result for result in results if result.plan.finalizers), self._set_finalizers)
        if self._context.suspended:
            return results
        await each((result for result in results if result.plan.change.delete), self._confirm_deletion)
        acting = [result for result in results if result.plan.change and not result.failures]
        await self._apply(acting)
        await each((result for result in acting if result.deleted), self._release)
        await self._read_back([result for result in acting if not result.deleted])
        return results

    async def _plan(self, queues: Collection[str], found: Mapping[str, Found]) -> list[QueuePlan]:
        """Plans each queue. If a plan needs a loss count, asks the brokers and plans that queue again."""
        plans: dict[str, QueuePlan] = {}
        while queues:
            async for name in in_turns(queues):
                entry, answers = self._store.entries.get(name, NO_ENTRY), self._answers.get(name, ())
                plans[name] = plan_queue(
                    self._context, self._policy_set, name, entry, found.get(name), answers
                )
            queues = questions = {name: asked for name in queues if (asked := plans[name].question)}
            await self._ask(questions)
        return list(plans.values())

    async def _ask(self, questions: Mapping[str, Transition]) -> None:
        losses: Mapping[str, Loss | OperationError]
        try:
            losses = await self._admin.losses(questions) if questions else {}
        except UnreachableError as error:
            losses = dict.fromkeys(questions, OperationError(str(error), lasting=False))
        for name, question in questions.items():
            loss = losses.get(name)
            answer = loss.message if isinstance(loss, OperationError) else [loss] if loss else []
            self._answers.setdefault(name, []).append((question, answer))

    async def _read(self, queues: Collection[str]) -> Mapping[str, Found]:
        legal = [name for name in queues if not self._context.rules.check_name(name)]
        try:
            answers = await self._admin.read(legal, self._context.catalog) if legal else {}
        except UnreachableError as error:
            return dict.fromkeys(queues, Problem(Reason.BROKER_UNREACHABLE, str(error)))
        return {
            name: _problem(name, answer) if isinstance(answer, OperationError) else answer
            for name, answer in answers.items()
        }

    async def _claim(self, results: Sequence[QueueResult]) -> None:
        claiming = []
        for claimed in results:
            plan = claimed.plan
            # A deletion claims nothing, but the compare-and-swap proves that the queue has no new owner.
            if plan.change.delete or plan.entry.must_precede_acting(
                self._store.entries.get(plan.name, NO_ENTRY)
            ):
                claiming.append(claimed)
            else:
                self._store.note({plan.name: plan.entry})
        if not claiming:
            return
        earlier = [self._store.entries.get(result.plan.name, NO_ENTRY) for result in claiming]
        try:
            await self._store.store({result.plan.name: result.plan.entry for result in claiming})
        except Conflict:
            raise
        except KubeError as error:
            self._unrecorded(claiming, str(error))
        else:
            for result, entry in zip(claiming, earlier, strict=True):
                result.events += ((OWNER, event) for event in handover_events(result.plan, entry))

    def _unrecorded(self, results: Sequence[QueueResult], why: str) -> None:
        problem = Problem(Reason.APPLYING, f"the queue ledger cannot be written: {why}")
        for result in results:
            result.fail(problem)
            result.unfinished = True
            result.plan.finalizers = [finalizer for finalizer in result.plan.finalizers if not finalizer[1]]
            if result.plan.owner and not result.plan.change:
                result.plan.problems.append((result.plan.owner, problem))

    async def _set_finalizers(self, result: QueueResult) -> None:
        for policy, present in result.plan.finalizers:
            try:
                await set_finalizer(self._client, policy.id, policy.uid, policy.generation, present)
            except KubeError as error:
                result.unfinished = True
                problem = Problem(Reason.APPLYING, f"its finalizer cannot be changed: {error}")
                result.plan.problems.append((policy, problem))

    async def _confirm_deletion(self, result: QueueResult) -> None:
        owner = result.plan.owner
        assert owner is not None
        try:
            since = await deleting_since(self._client, owner.id, owner.uid, owner.generation)
            if since is None:
                result.fail(Problem(Reason.APPLYING, "it has just changed, and is judged again"))
            elif self._now - since < HANDOVER_GRACE:
                message = f"{owner.subject} is deleted in a moment, unless another policy claims it"
                result.fail(Problem(Reason.APPLYING, message))
        except KubeError as error:
            result.fail(Problem(Reason.APPLYING, f"a call to Kubernetes failed: {error}"))

    async def _release(self, result: QueueResult) -> None:
        # Remove the finalizer without reading back: a client may recreate the queue, and the new queue is not
        # ours to delete.
        assert result.plan.owner is not None
        result.plan.finalizers = [(result.plan.owner, False)]
        await self._set_finalizers(result)

    async def _apply(self, results: Sequence[QueueResult]) -> None:
        failures = await self._send([result.plan.change for result in results])
        apart = []
        for result in results:
            failure, parts = failures.get(result.plan.name), result.plan.parts()
            if failure and failure.reason is Reason.REJECTED and len(parts) > 1:
                apart.append((result, parts))
            else:
                for source, part in parts.items():
                    _record(result, source, part, failure)
        # A refusal does not name the key's source. So try each source alone, starting with the owner.
        while apart:
            this_round = [
                (result, source, parts.pop(source))
                for result, parts in apart
                for source in [next(iter(parts))]
            ]
            failures = await self._send([part for _, _, part in this_round])
            for result, source, part in this_round:
                _record(result, source, part, failures.get(part.queue))
            apart = [
                (result, parts)
                for result, parts in apart
                if parts and not (result.plan.change.create and OWNER in result.failures)
            ]

    async def _send(self, changes: Sequence[QueueChange]) -> Mapping[str, Problem]:
        try:
            errors = await self._admin.apply(changes, self._context.nodes) if changes else {}
        except UnreachableError as error:
            return {
                change.queue: Problem(Reason.APPLYING, f"a call to the brokers failed: {error}")
                for change in changes
            }
        return {name: _problem(name, error) for name, error in errors.items()}

    async def _read_back(self, results: Sequence[QueueResult]) -> None:
        changed = {
            result.plan.name: result
            for result in results
            if result.failures.keys() != result.plan.parts().keys()
        }
        for plan in await self._plan(changed, await self._read(changed)):
            result = changed[plan.name]
            if plan.entry.must_precede_acting(self._store.entries.get(plan.name, NO_ENTRY)):
                result.unfinished = True
            else:
                self._store.note({plan.name: plan.entry})
            plan.problems += (
                problem
                for problem in result.plan.problems
                if result.unfinished and problem not in plan.problems
            )
            result.plan = plan


def _record(result: QueueResult, source: str, part: QueueChange, failure: Problem | None) -> None:
    if failure:
        result.failures[source] = failure
    else:
        result.deleted |= part.delete
        if source == OWNER or not result.plan.change.create:
            result.events += ((source, event) for event in events_of(result.plan, source, part))


def _problem(queue: str, error: OperationError) -> Problem:
    if error.lasting:
        return Problem(Reason.REJECTED, f"the brokers refuse {queue}: {error.message}")
    return Problem(Reason.APPLYING, f"{queue} has to wait: {error.message}")
