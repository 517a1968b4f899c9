"""QueuePolicies for the queues that exist. The reconciler's planner confirms that they change none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import OperationError, Queue
from brokerconfig.importing import spelling
from brokerconfig.importing.drafts import Drafts, Names
from brokerconfig.importing.folding import Pattern, fold
from brokerconfig.importing.pools import label
from brokerconfig.kube.resources import Json
from brokerconfig.manifests.objects import POLICY
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import Policy, read_policy
from brokerconfig.resources.queues.policy_set import PolicySet


@dataclass(frozen=True, slots=True, eq=False)
class _Declarable:
    """What a policy can say of a queue. Queues that differ only by name share one."""

    counts: Json | None
    """None if the queue can have no policy."""
    values: Values
    left_out: Mapping[str, str]
    """By key, or under "" for the whole queue."""


class QueueImport:
    def __init__(self, drafts: Drafts, context: QueueContext, declared: Sequence[Values]) -> None:
        """`declared` is what queues inherit as far as the specs tell, which is all that admission knows."""
        self._drafts, self._context, self._rules = drafts, context, context.rules
        self._admission = replace(context, inherited=declared)
        self._objection = lru_cache(None, typed=True)(
            partial(spelling.objection, context.catalog, context.rules)
        )
        self._patterns: dict[str, Policy] = {}

    def add(self, queues: Mapping[str, Queue | OperationError], with_patterns: bool) -> list[Pattern]:
        found, alike = dict[str, _Declarable](), dict[str, _Declarable]()
        reserved = self._rules.reserved(self._drafts.cluster, self._context.nodes, {})
        for name, queue in sorted(queues.items()):
            why = "has the BrokerCluster's name; choose another --name" if name in reserved else ""
            if why := why or self._rules.check_name(name) or _obstacle(queue):
                found[name] = _Declarable(None, {}, {"": why})
            elif isinstance(queue, Queue):
                if (likeness := repr(queue)) not in alike:
                    alike[likeness] = self._declarable(name, queue)
                found[name] = alike[likeness]
            for key, why in found[name].left_out.items():
                self._drafts.leave_out(f"queue {name}", key, why)

        values = {name: declarable.values for name, declarable in found.items()}
        patterns = fold(values, self._for_pattern) if with_patterns else []
        titles, reaching = Names(), dict[str, list[Pattern]]()
        names = titles.take_all([name for name in found if found[name].counts is not None])
        reference = {"clusterRef": {"name": self._drafts.cluster}}
        for pattern in patterns:
            title = titles.take(f"all-{label(pattern.prefix)}")
            self._drafts.add(POLICY, title, reference | self._pattern_spec(pattern.glob, pattern.values))
            for name in pattern.queues:
                reaching.setdefault(name, []).append(pattern)

        specs: dict[object, Json] = {}
        for name, title in names.items():
            around, queue = reaching.get(name, ()), queues[name]
            if (case := (found[name], *(pattern.prefix for pattern in around))) not in specs:
                assert isinstance(queue, Queue)
                specs[case] = self._own_spec(name, queue, found[name], around)
            self._drafts.add(
                POLICY, title, reference | ({} if title == name else {"queue": name}) | specs[case]
            )
        return patterns

    def _declarable(self, name: str, queue: Queue) -> _Declarable:
        counts, left_out = {"partitions": queue.partitions}, {}
        if queue.moving or len(set(queue.replicas)) > 1:
            left_out["replicas"] = "are being moved" if queue.moving else "differ between its partitions"
        elif queue.replicas:
            counts["replicas"] = queue.replicas[0]
        for key, value in queue.own.items():
            if why := self._objection(key, value):
                left_out[key] = why
        values = {key: value for key, value in queue.own.items() if key not in left_out}

        while fault := self._fault(policy := self._policy(name, counts | self._fields(values)), queue):
            named = [key for key in (*fault.keys, fault.path.rpartition("spec.config.")[2]) if key in values]
            if (count := fault.path.removeprefix("spec.")) in counts:
                del counts[count]
                left_out[count] = fault.message
            elif values:
                for key in named[:1] or list(values):
                    del values[key]
                    left_out[key] = fault.message
            else:
                return _Declarable(None, {}, {"": fault.message})
        if not self._changes_nothing(policy, queue, ()):
            return _Declarable(None, {}, {"": "any policy would change it; import again once it is at rest"})
        return _Declarable(counts, values, left_out)

    def _fault(self, policy: Policy, queue: Queue) -> Finding | None:
        replicas = min(queue.replicas, default=None)
        faults = list(policy.faults)
        if policy.replicas is None:
            faults += self._rules.check(self._context.catalog, policy.values, replicas)
        if faults:
            return faults[0]
        misfits = (side.misfit(policy.values, None, replicas) for side in (self._context, self._admission))
        return next(filter(None, misfits), None) or self._admission.refusal(policy.values)

    def _for_pattern(self, glob: str, shared: Values) -> Values:
        pattern = self._patterns[glob] = self._policy(glob, self._pattern_spec(glob, shared))
        misfits = (side.objection(shared, None) for side in (self._context, self._admission))
        return {} if pattern.faults or any(misfits) else shared

    def _own_spec(self, name: str, queue: Queue, found: _Declarable, patterns: Sequence[Pattern]) -> Json:
        """Without what the patterns set, unless a rule between keys needs them side by side."""
        assert found.counts is not None
        rest = {
            key: value for key, value in found.values.items() if all(key not in p.values for p in patterns)
        }
        spec = found.counts | self._fields(rest)
        if patterns:
            policy = self._policy(name, spec)
            if self._fault(policy, queue) or not self._changes_nothing(policy, queue, patterns):
                return found.counts | self._fields(found.values)
        return spec

    def _changes_nothing(self, policy: Policy, queue: Queue, patterns: Sequence[Pattern]) -> bool:
        policies = PolicySet([*(self._patterns[pattern.glob] for pattern in patterns), policy])
        plan = plan_queue(self._context, policies, policy.subject, QueueEntry(), queue)
        return not (plan.change or plan.problems or plan.question or plan.moving)

    def _pattern_spec(self, glob: str, values: Values) -> Json:
        return {"match": glob} | self._fields(values)

    def _fields(self, values: Values) -> Json:
        return spelling.policy_fields(self._context.catalog, self._rules, values)

    def _policy(self, name: str, spec: Json) -> Policy:
        manifest = PolicyManifest("default", name, {"clusterRef": {"name": self._drafts.cluster}, **spec})
        return read_policy(manifest, self._context, Access.FULL)


def _obstacle(queue: Queue | OperationError) -> str:
    if isinstance(queue, OperationError):
        return f"cannot be read: {queue.message}"
    return f"{queue.patchy}, which a policy would change" if queue.patchy else queue.unseen
