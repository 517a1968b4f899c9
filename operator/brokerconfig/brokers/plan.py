"""The plan of one pass: a pure function of the specs, the ledger and what was observed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerStatus
from brokerconfig.api.problems import Event, Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.brokers import (
    discards,
    last_valid,
    ledger_sync,
    left_out_overrides,
    pod_readiness,
    start_delays,
)
from brokerconfig.brokers.bootstrap import adoption, bootstrapping, volumes
from brokerconfig.brokers.live import live_restarts, reloads
from brokerconfig.brokers.live.keys import plan_live
from brokerconfig.brokers.live.live_secrets import file_live_secrets
from brokerconfig.brokers.status import diagnosis
from brokerconfig.catalog.findings import Finding
from brokerconfig.config import secret_versions
from brokerconfig.config.access import credential_problems
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired, resolve
from brokerconfig.config.overrides import possible_layers
from brokerconfig.config.revision import revision_of
from brokerconfig.discards.proposals import CLUSTER
from brokerconfig.engines.discards import Transitions
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import LogReading
from brokerconfig.members import differences, files, queue_starts
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.members.observation import Observation
from brokerconfig.operations.restart import plan_restarts
from brokerconfig.platforms.topology import Pod
from brokerconfig.resources.queues import misfits
from brokerconfig.resources.quotas import plan_quotas
from brokerconfig.state.ledger import BrokerEntry, Ledger, digest


@dataclass(frozen=True, slots=True)
class Actions:
    """The fields are in the order in which the actions must be taken."""

    ledger: Ledger
    to_fence: Sequence[Pod] = ()
    to_restore_leadership: Sequence[Node] = ()
    readiness: Mapping[str, str] = field(default_factory=dict)
    """By pod: the annotation that its readiness probe reads."""
    config_maps: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By pool. Each pool's Secret, which follows from the ledger, is written just before."""
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    """By pod. A new annotation makes the kubelet bring the new file at once, not a minute later."""
    config_changes: Sequence[ConfigChange] = ()
    quotas: Sequence[ConfigChange] = ()
    reloads: Mapping[Node, Values] = field(default_factory=dict)
    to_evict: Sequence[Pod] = ()
    events: Sequence[Event] = ()
    to_drain: Sequence[Node] = ()
    """The brokers that must hand over their work before they are evicted."""


@dataclass(frozen=True, slots=True)
class Plan:
    problems: Sequence[Problem]
    actions: Actions | None = None
    desired: Desired | None = None
    revision: str = ""
    brokers: Sequence[BrokerStatus] = ()
    pending_restarts: frozenset[Slot] = frozenset()
    repaired_drift: frozenset[Slot] = frozenset()
    wants_uncached: bool = False
    """If the observation was cached, this plan is void: observe again without the cache."""
    wake_times: Sequence[datetime] = ()
    override_problems: Mapping[str, Sequence[Problem]] = field(default_factory=dict)
    """By override: the problems that affect only that override."""
    question: Transitions | None = None
    """If set, this plan is void: ask the brokers what these changes would delete, and plan again."""


def plan(cluster: Cluster, overrides: Sequence[Manifest], stored: Ledger, seen: Observation) -> Plan:
    if cluster.faults:
        planned = _unchanged_plan(cluster, stored, [_invalid(cluster.faults)])
    else:
        planned = _plan(cluster, overrides, stored, seen)
    if faults := cluster.faults or (planned.desired.faults if planned.desired else ()):
        return _on_last_valid_spec(cluster, overrides, stored, seen, planned.problems[0], faults) or replace(
            planned, brokers=last_valid.unchecked_brokers(cluster, seen)
        )
    return planned


def _on_last_valid_spec(
    cluster: Cluster,
    overrides: Sequence[Manifest],
    stored: Ledger,
    seen: Observation,
    cause: Problem,
    faults: Sequence[Finding],
) -> Plan | None:
    """An invalid spec stops new work, but not recovery or reporting."""
    earlier = last_valid.cluster(cluster, stored)
    if earlier is None:
        return None
    known = last_valid.observation(seen, stored)
    planned = _plan(earlier, last_valid.overrides(overrides, stored), stored, known, roll_held_by=cause)
    if planned.desired is None or planned.desired.faults:
        return None
    actions = planned.actions
    if actions and not cluster.faults:
        # The ConfigMap of a pool that the same edit removed was not read, and so cannot be written.
        read = {pool.name for pool in cluster.spec.pools}
        actions = replace(actions, config_maps={k: v for k, v in actions.config_maps.items() if k in read})
    desired = replace(planned.desired, faults=faults)
    return replace(planned, problems=[cause, *planned.problems], actions=actions, desired=desired)


def _plan(
    cluster: Cluster,
    overrides: Sequence[Manifest],
    stored: Ledger,
    seen: Observation,
    roll_held_by: Problem | None = None,
) -> Plan:
    awaited = seen.topology.awaited(cluster)
    nodes = seen.topology.nodes(cluster)
    ledger = Ledger.model_validate_json(stored.model_dump_json())  # a deep copy, at a fifth of the cost
    if not ledger.booted and not (nodes and seen.topology.is_complete(cluster)):
        return _unchanged_plan(
            cluster, stored, awaited or [Problem(Reason.WAITING_FOR_STATEFUL_SET, "no pool has a pod")]
        )

    shortfall = secret_versions.take_in(
        ledger, possible_layers(cluster, overrides, ledger), seen.secrets, seen.delivered
    )
    lacking = shortfall.holding_up(cluster.layers)
    if lacking and not ledger.booted:
        return _unchanged_plan(cluster, stored, lacking)

    bootstrapping.settle(cluster, nodes, ledger, seen)
    if not ledger.booted and seen.queues is None:
        # Wait for the policies: queue keys that are in the first files need no restart later.
        return _unchanged_plan(cluster, stored, [queue_starts.UNREAD])
    queue_starts.take_in(cluster.engine.queues, ledger, seen)
    desired = resolve(cluster, overrides, nodes, ledger, seen.now, shortfall.unbound)
    if desired.faults:
        return replace(
            _unchanged_plan(cluster, stored, lacking or [_invalid(desired.faults)]), desired=desired
        )

    ledger_sync.sync(cluster, desired, ledger)
    review = discards.review(cluster, desired, ledger, seen)
    draft = _draft(cluster, desired, review.desired, ledger, seen, awaited + lacking)
    draft.roll_held_by = roll_held_by or review.roll_held_by
    queue_starts.settle(draft)
    ledger_sync.release_reverted_keys(draft)
    live = plan_live(draft, review.desired.common)
    for broker in draft.brokers:
        needs_restart = (key for name, key in live.plan.needs_restart if name == broker.name)
        broker.differences = differences.find(draft, broker, needs_restart)
    live_restarts.add_to_revision(draft, live.plan.needs_restart)
    ledger_sync.forget_what_is_over(draft)
    volumes.plan_volumes(draft)
    start_delays.note_caches(draft)
    files.settle_files(draft, adoption.withheld(draft))
    if not cluster.spec.suspend:
        queue_starts.hold_roll(draft)
        if not roll_held_by and (
            hold := misfits.roll_hold(draft, desired) or left_out_overrides.roll_hold(draft, desired)
        ):
            draft.roll_held_by = hold
            draft.problems.append(hold)
        plan_restarts(draft)
        pod_readiness.plan_annotations(draft)
    file_live_secrets(draft)
    queue_starts.file_queues(draft)
    quotas, to_reload = plan_quotas(draft, desired.quotas), reloads.plan_reloads(draft)
    draft.problems += [*credential_problems(cluster, seen.secrets), *shortfall.tolerated()]
    held = review.problems.get(CLUSTER, ())
    draft.problems += held
    statuses = discards.with_held_keys(diagnosis.diagnose(draft, live), held)
    ledger_sync.drop_unused_records(draft)
    ledger_sync.drop_unused_secrets(draft)

    pending = diagnosis.pending_restarts(draft)
    expiries = (outcome.in_force.expires_at for outcome in desired.overrides.values() if outcome.in_force)
    return Plan(
        problems=_when_suspended(draft.problems, pending) if cluster.spec.suspend else draft.problems,
        actions=None
        if cluster.spec.suspend
        else _actions(draft, live.plan.config_changes, quotas, to_reload),
        desired=desired,
        revision=draft.revision,
        brokers=statuses,
        pending_restarts=pending,
        repaired_drift=live.repaired,
        wants_uncached=draft.wants_uncached,
        override_problems=review.problems,
        question=review.question,
        wake_times=[time for time in (*draft.wake_times, *expiries) if time and time > seen.now],
    )


def _draft(
    cluster: Cluster,
    declared: Desired,
    desired: Desired,
    ledger: Ledger,
    seen: Observation,
    awaited: list[Problem],
) -> Draft:
    """`desired` has held keys at their running values. The revision is that of `declared`, without holds."""
    unknown = [name for name in desired.brokers if name not in ledger.brokers]
    brokers = []
    for name, wanted in desired.brokers.items():
        entry = ledger.brokers.setdefault(name, BrokerEntry(node=wanted.node))
        entry.node = wanted.node
        log = seen.logs.get(name, LogReading())
        brokers.append(
            Broker(
                wanted=wanted,
                entry=entry,
                template=seen.topology.template(cluster, wanted.node.pool),
                config_map=names.config_map_name(cluster.name, wanted.node.pool),
                pod=seen.pods.get(name),
                report=seen.reports.get(name),
                health=seen.health.members.get(name),
                log=replace(log, error=secret_versions.redact(ledger, log.error)) if log.error else log,
            )
        )
    templates = {other.node.pool: other.template.revision for other in brokers if other.will_mount}
    revision = revision_of(cluster.catalog, declared.brokers.values(), templates, ledger.restart_token)
    draft = Draft(
        cluster, desired.bootstrap, seen, ledger, brokers, revision, awaited, problems=list(awaited)
    )
    for broker in brokers:
        if broker.name in unknown:
            adoption.recover_file(draft, broker)
            broker.entry.recovered = bool(broker.entry.file or (broker.pod and broker.pod.file_hash))
        adoption.learn_from_process(draft, broker)
    return draft


def _actions(
    draft: Draft,
    config_changes: Sequence[ConfigChange],
    quotas: Sequence[ConfigChange],
    to_reload: Mapping[Node, Values],
) -> Actions:
    engine, ledger = draft.cluster.engine, draft.ledger
    file_hashes = {}
    for broker in draft.brokers:
        pod, text = broker.pod, files.file_text(engine, ledger, broker.entry)
        permits = volumes.permits(ledger, broker.node.pool).splitlines()
        file_hash = digest([text, broker.entry.secrets, *permits]) + reloads.stamp(ledger)
        if pod and text and broker.mounts and not pod.terminating and pod.file_hash != file_hash:
            file_hashes[pod.name] = file_hash
    return Actions(
        ledger=ledger,
        to_fence=draft.to_fence,
        to_restore_leadership=draft.to_restore_leadership,
        readiness=draft.readiness,
        config_maps=files.config_maps(
            engine, ledger, dict.fromkeys(entry.node.pool for entry in ledger.brokers.values())
        ),
        file_hashes=file_hashes,
        config_changes=config_changes,
        quotas=quotas,
        reloads=to_reload,
        to_evict=draft.to_evict,
        events=draft.events,
        to_drain=draft.to_drain,
    )


def _unchanged_plan(cluster: Cluster, ledger: Ledger, problems: Sequence[Problem]) -> Plan:
    """Changes nothing, but keeps the files as the ledger has them, so that a broker can still restart."""
    restarts = (entry.restart for entry in ledger.brokers.values() if entry.restart)
    if held := [
        (name, key) for restart in restarts for name, values in restart.held.items() for key in values
    ]:
        message = f"until then {diagnosis.keys_on_brokers(held)} stays as it was set for a restart"
        problems = [*problems, Problem(problems[0].reason, message)]
    if cluster.spec.suspend or ledger.bootstrap is None:
        return Plan(problems)
    pools = {entry.node.pool for entry in ledger.brokers.values()} & {
        pool.name for pool in cluster.spec.pools
    }
    return Plan(
        problems, Actions(ledger, config_maps=files.config_maps(cluster.engine, ledger, sorted(pools)))
    )


def _invalid(faults: Sequence[object]) -> Problem:
    return Problem(Reason.INVALID_CONFIG, "; ".join(map(str, faults)))


def _when_suspended(problems: Sequence[Problem], pending_restarts: frozenset[Slot]) -> list[Problem]:
    """Replaces the problems about work in progress with one Suspended problem."""
    halted = {Reason.RESTARTING, Reason.WAITING_FOR_SAFETY, Reason.APPLYING}
    slots = pending_restarts.union(*(problem.slots or () for problem in problems if problem.reason in halted))
    kept = [problem for problem in problems if problem.reason not in halted]
    message = f"spec.suspend holds back {diagnosis.keys_on_brokers(slots)}"
    return [*kept, Problem(Reason.SUSPENDED, message, slots)] if slots else kept
