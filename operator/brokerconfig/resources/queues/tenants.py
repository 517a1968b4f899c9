"""What a tenant's policy may not do, given the brokers, the other policies and the queue as it is.

A tenant is a QueuePolicy outside its BrokerCluster's namespace. policies.py checks the spec by itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import same, show
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.grants import matches
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.merging import merge
from brokerconfig.resources.queues.policies import Policy, values_of
from brokerconfig.state.resource_ledger import OWNER


def check_creation(
    context: QueueContext, policy: Policy, patterns: Sequence[Policy], lookalikes: Iterable[Policy]
) -> list[Finding]:
    """Why the policy may not create its queue. `lookalikes` claim the names that collide with its own."""
    if not policy.is_tenant:
        return []
    given = {key: value for key, value in policy.values.items() if not context.is_set_by_creation(key)}
    defaults = context.restart_defaults(policy.subject)
    restarts = (
        finding
        for inherited in context.inherited or [{}]
        for finding in _check_restarts(policy, {**defaults, **inherited}, given.keys() & defaults.keys())
    )
    unsafe = _interruption(context, policy, patterns, policy.replicas, {})
    return [
        *_check_name(context, policy, lookalikes),
        *dict.fromkeys(restarts),
        *_located(policy, unsafe),
        *_check_patterns(context, policy, patterns),
    ]


def check_update(
    context: QueueContext, policy: Policy, patterns: Sequence[Policy], queue: Queue, entry: QueueEntry
) -> list[Finding]:
    """Why the policy may not be applied to its queue, which exists."""
    if not policy.is_tenant:
        return []
    own = entry.without_temporary(queue.own)
    dropped = entry.keys_from(OWNER) & own.keys()
    changing = {*policy.values, *dropped} & context.restart_defaults(policy.subject).keys()
    findings = list(_check_restarts(policy, {**queue.implicit, **own}, changing))

    inherited = [queue.inherited] if queue.inherited else []
    replicas = min(queue.replicas, default=None)
    unmanaged = {key: value for key, value in own.items() if key not in entry.settings}
    # A pattern that does not fit the new replica count is left out, and its keys stay on the queue.
    kept = {key: value for key, value in own.items() if key not in dropped}
    unsafe = _interruption(context, policy, patterns, policy.replicas or replicas, unmanaged, inherited)
    if not unsafe and policy.replicas and set(queue.replicas) != {policy.replicas}:
        unsafe = _interruption(context, policy, patterns, policy.replicas, kept, inherited)
    if unsafe:
        # A policy may adopt a queue that is unsafe already, unless the policy asks for the unsafe values.
        is_asked_for = policy.replicas or not policy.values.keys().isdisjoint(unsafe.keys)
        is_caused = not dropped.isdisjoint(unsafe.keys) and not context.interruption(own, replicas, inherited)
        if is_asked_for or is_caused:
            findings += _located(policy, unsafe)
    return [*findings, *_check_patterns(context, policy, patterns)]


def kept_at_start(context: QueueContext, wanted: Values, entry: QueueEntry) -> Values:
    """A tenant's restart keys that its queue already has, perhaps only by inheritance.

    They start no roll. A roll that changes the inherited values stores these keys, so the queue keeps them.
    """
    return {
        key: value
        for key, value in wanted.items()
        if any(key in inherited for inherited in context.inherited)
        if (setting := entry.settings.get(key)) and setting.seen and same(setting.value, value)
    }


def _check_patterns(context: QueueContext, policy: Policy, patterns: Sequence[Policy]) -> Iterator[Finding]:
    """A pattern that conflicts with a queue's own keys would be left out there, along with its limits."""
    for pattern in (pattern for pattern in patterns if not pattern.is_tenant and not pattern.obstacle):
        for fault in context.rules.check(context.catalog, {**pattern.values, **policy.values}, None):
            message = f"does not go with the cluster's pattern {pattern.subject}: {fault.message}"
            yield Finding(policy.path_of(fault.keys), message)


def _interruption(
    context: QueueContext,
    policy: Policy,
    patterns: Sequence[Policy],
    replicas: int | None,
    staying: Values,
    inherited: Sequence[Values] = (),
) -> Finding | None:
    """Ignores tenants' patterns: the queue must stay safe when one of those is deleted."""
    trusted = [pattern for pattern in patterns if not pattern.is_tenant]
    variants = [values_of(trusted)]
    if trusted:
        # A pattern that conflicts with the policy's keys is left out, and then sets nothing on the queue.
        variants.append(merge(context, policy.subject, [policy, *trusted], {}, replicas).values)
    outcomes = ({**staying, **values, **policy.values} for values in variants)
    findings = (context.interruption(values, replicas, inherited) for values in outcomes)
    return next(filter(None, findings), None)


def _located(policy: Policy, finding: Finding | None) -> Iterator[Finding]:
    if finding:
        yield replace(finding, path=policy.path_of(finding.keys, "spec.replicas"))


def _check_restarts(policy: Policy, running: Values, keys: Iterable[str]) -> Iterator[Finding]:
    for key in sorted(keys):
        if not same(running.get(key), policy.values.get(key)):
            message = (
                f"{key} {show(running.get(key))} -> {show(policy.values.get(key))} takes a restart of the "
                "brokers, which a tenant never causes; keep the queue's value, or have the cluster's "
                "namespace declare the queue"
            )
            yield Finding(policy.path_of([key]), message, (key,))


def _check_name(context: QueueContext, policy: Policy, lookalikes: Iterable[Policy]) -> Iterator[Finding]:
    name, fold = policy.subject, context.rules.collision_key
    folded = fold(name)
    declared = (other.subject for other in lookalikes if not other.is_tenant)
    taken = [f"{other}, which the cluster's namespace declares" for other in declared]
    # Other tenants' names are found through their grants, so it does not matter who comes first.
    taken += (
        f"a name in {glob}, which spec.queueAccess gives to others"
        for prefix, glob in context.tenants.globs
        if folded.startswith(prefix) and glob not in policy.granted
        if matches(folded, fold(glob)) and not matches(name, glob)
    )
    if taken:
        message = f"{name} collides with {taken[0]}, and only one of the two can exist; choose another name"
        yield Finding("spec.queue", message)
