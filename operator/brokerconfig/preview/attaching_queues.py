"""What an operator would do to a cluster's queues on attaching to it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import STALLING, Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.queue_overrides import QueueOverride, overridden_queues
from brokerconfig.discards.holds import Hold
from brokerconfig.discards.proposals import Answer
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.queues import OperationError, Queue
from brokerconfig.manifests.objects import OVERRIDE, POLICY
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.plans import observed
from brokerconfig.plans.model import Plan, Scope
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.validating import judge
from brokerconfig.resources.queues import override_reports
from brokerconfig.resources.queues.discards import keys_that_discard
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import Found, QueuePlan, plan_queue
from brokerconfig.resources.queues.policies import Policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.totals import Totals
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of

_MOST_PER_POLICY = 5


class QueueComparison:
    existing = 0
    undeclared = 0
    """How many of the existing queues no policy reaches."""

    def __init__(
        self, running: RunningCluster, objects: ClusterObjects, plan: Plan, overrides: Sequence[QueueOverride]
    ) -> None:
        self._running, self._objects, self._plan, self._overrides = running, objects, plan, overrides
        self._context = running.queue_context(objects.specs.cluster)
        policies = (obj for obj in objects.children if obj.kind == POLICY)
        self._sources = {f"{obj.identity.namespace}/{obj.identity.name}": obj for obj in policies}
        self._answers: dict[str, list[tuple[Transition, Answer]]] = {}
        self._problems: list[InputProblem] = []
        self._told = Counter[str]()
        self._totals = Totals({}) if self._context.has_limits else None

    async def compare(self) -> list[InputProblem]:
        """Adds to the plan, and returns the policies' problems."""
        policies, rules = self._admitted(), self._context.rules
        existing = await self._running.queue_names()
        policies.overrides = self._overrides
        named = {*policies.names, *overridden_queues(self._overrides)}
        patterns = {name: policies.patterns_for(name) for name in sorted({*named, *existing})}
        names = {name: found for name, found in patterns.items() if found or name in named}
        self.existing, self.undeclared = len(existing), len(set(existing).difference(names))
        read = await self._running.queues(
            [name for name in names if not rules.check_name(name)], self._context
        )
        found = {name: _found(name, answer) for name, answer in read.items()}

        plans = await self._plan_each(policies, self._unsettled(policies, names, found), found)
        # The brokers are not asked about a discard that has its token.
        annotated = [
            name
            for name, plan in plans.items()
            if any(source.discard_annotation for source in plan.in_force)
            or any(source.discard_annotation for source in plan.overlay.winners.values())
        ]
        bare = {
            policy.id: replace(policy, discard_annotation="")
            for name in annotated
            for policy in (*plans[name].claimants, *plans[name].patterns)
        }
        unannotated = PolicySet(bare.values())
        unannotated.overrides = [replace(override, discard_annotation="") for override in self._overrides]
        unapproved = plans | await self._plan_each(unannotated, annotated, found)

        taken = {rules.collision_key(name): name for name in existing} if plans else {}
        for name, plan in plans.items():
            self._take(plan, unapproved[name], taken)
            self._report_overrides(plan, existing)
        held, unasked = (list(_holds(side)) for side in (plans, unapproved))
        tokens = {hold.proposal.token for _, hold in held}
        approved = [(name, hold) for name, hold in unasked if hold.proposal.token not in tokens]
        self._plan.changes += observed.discards(held, Scope.QUEUE, approved=False)
        self._plan.changes += observed.discards(approved, Scope.QUEUE, approved=True)
        for pattern in policies.patterns:
            if pattern.obstacle:
                self._report(pattern, pattern.obstacle)
        return self._problems

    def _admitted(self) -> PolicySet:
        """Admission denies only a policy with a fault of its own, so it is asked only about those."""
        policies = self._objects.policy_set(self._context)
        read = filter(None, map(policies.get, self._sources))
        if faulty := [self._sources[policy.id] for policy in read if policy.faults or policy.forbidden]:
            review = judge(self._objects, faulty, {}, Ledger(), self._running.now)
            self._problems += (problem for problem in review.problems if problem.severity is Severity.DENIED)
            for identity in review.denied:
                policies.put(f"{identity.namespace}/{identity.name}", None)
        return policies

    def _unsettled(
        self, policies: PolicySet, reached: Mapping[str, Sequence[Policy]], found: Mapping[str, Found]
    ) -> list[str]:
        """Without the queues that have nothing to do. Of those that differ only by name, one is planned."""
        settled, unsettled = set[str](), []
        for name, patterns in reached.items():
            claimants, queue, likeness = policies.claimants(name), found.get(name), ""
            if len(claimants) < 2 and not any(policy.is_tenant or policy.faults for policy in claimants):
                wanted = [(policy.values, policy.partitions, policy.replicas) for policy in claimants]
                likeness = repr((queue, wanted, [pattern.id for pattern in patterns]))
            if any(name in override.queues for override in self._overrides):
                unsettled.append(name)
                continue
            if likeness in settled:
                continue
            plan = plan_queue(self._context, policies, name, QueueEntry(), queue, totals=self._totals)
            if plan.change or plan.problems or plan.question or plan.moving:
                unsettled.append(name)
            elif likeness:
                settled.add(likeness)
        return unsettled

    async def _plan_each(
        self, policies: PolicySet, names: Sequence[str], found: Mapping[str, Found]
    ) -> dict[str, QueuePlan]:
        plans: dict[str, QueuePlan] = {}
        while names:
            for name in names:
                answers = self._answers.get(name, ())
                plans[name] = plan_queue(
                    self._context,
                    policies,
                    name,
                    QueueEntry(),
                    found.get(name),
                    answers,
                    totals=self._totals,
                )
            questions = {name: asked for name in names if (asked := plans[name].question)}
            for name, answer in (await self._running.losses(questions)).items() if questions else ():
                self._answers.setdefault(name, []).append((questions[name], answer))
            names = list(questions)
        return plans

    def _take(self, plan: QueuePlan, unapproved: QueuePlan, taken: Mapping[str, str]) -> None:
        context, asked = self._context, [question for question, _ in self._answers.get(plan.name, ())]
        tightened = {key for each in asked for key in keys_that_discard(context, each.before, each.after)}
        if refusal := self._refusal(plan, taken):
            self._report(
                plan.in_force[0], Problem(Reason.REJECTED, f"the brokers refuse {plan.name}: {refusal}")
            )
        else:
            harmless = tightened.intersection(unapproved.change.values)
            self._plan.changes += observed.queue_changes(context.catalog, plan, harmless)
        for policy, problem in plan.problems:
            if not isinstance(problem, Hold):
                self._report(policy, problem)
        for policy in plan.in_force:
            for warning in policy.warnings:
                if not plan.change.values.keys().isdisjoint(warning.keys):
                    self._problems.append(self._sources[policy.id].problem(Severity.WARNING, warning))

    def _report_overrides(self, plan: QueuePlan, existing: Collection[str]) -> None:
        for override in plan.overlay.reaching(plan.name):
            source = self._objects.sibling(OVERRIDE, override.name)
            for problem in override_reports.problems_of(override.id, plan, {}, False, existing):
                if source and problem.reason in STALLING and not isinstance(problem, Hold):
                    finding = Finding("", f"{problem.reason}: {problem.message}")
                    self._problems.append(source.problem(Severity.STALLS, finding))

    def _refusal(self, plan: QueuePlan, taken: Mapping[str, str]) -> str:
        """The operator learns this from the brokers' answer to its write."""
        context, queue = self._context, plan.found
        if plan.change.create and (other := taken.get(context.rules.collision_key(plan.name))):
            return "they keep that name for themselves" if other == plan.name else f"it collides with {other}"
        if not plan.change.values or not plan.in_force:
            return ""
        before = queue.own if isinstance(queue, Queue) else {}
        after = {key: value for key, value in {**before, **plan.change.values}.items() if value is not None}
        refusals = [context.refusal(after)]
        if isinstance(queue, Queue):
            refusals += context.rules.check_change(
                {**queue.inherited, **before}, {**queue.inherited, **after}
            )
        return some_of(refusal.message for refusal in refusals if refusal)

    def _report(self, policy: Policy, problem: Problem) -> None:
        """A pattern may have the same problem on thousands of queues."""
        self._told[policy.id] += 1
        if self._told[policy.id] > _MOST_PER_POLICY:
            return
        if problem.reason in STALLING:
            finding = Finding("", f"{problem.reason}: {problem.message}")
            self._problems.append(self._sources[policy.id].problem(Severity.STALLS, finding))
        elif problem.reason is Reason.SUSPENDED:
            self._plan.notes.append(f"QueuePolicy {policy.id}: {problem.message}")
        else:
            self._plan.unknown.append(f"QueuePolicy {policy.id}: {problem.message}")


def _found(name: str, answer: Queue | OperationError) -> Found:
    if isinstance(answer, Queue):
        return answer
    reason = Reason.REJECTED if answer.lasting else Reason.APPLYING
    return Problem(reason, f"{name} cannot be read: {answer.message}")


def _holds(plans: Mapping[str, QueuePlan]) -> Iterator[tuple[str, Hold]]:
    for name, plan in plans.items():
        problems = (problem for _, problem in (*plan.problems, *plan.overlay.problems))
        yield from ((name, problem) for problem in problems if isinstance(problem, Hold))
