"""The plan of one pass: a pure function of the specs, the ledger and what was observed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerStatus
from brokerconfig.api.problems import Event, Problem, Slot, keys_on_brokers
from brokerconfig.api.status import Reason
from brokerconfig.brokers import (
    diagnosis,
    discards,
    last_valid,
    ledger_sync,
    operating,
    pod_readiness,
    queue_keys,
    rendering,
    roll_holds,
    start_delays,
)
from brokerconfig.brokers.bootstrap import adoption, attaching, bootstrapping, start_values, volumes, voters
from brokerconfig.brokers.discards import BrokerDiscard
from brokerconfig.brokers.live import contests, limits, reloads, restart_only, sensitive
from brokerconfig.brokers.live.keys import LiveOutcome, plan_live
from brokerconfig.brokers.live.trials.scheduling import plan_trials
from brokerconfig.catalog.findings import Finding
from brokerconfig.config import secret_versions
from brokerconfig.config.access import credential_problems
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired, resolve
from brokerconfig.config.overrides import possible_layers
from brokerconfig.config.queue_overrides import QueueOverride, queue_overrides
from brokerconfig.config.revision import revision_of
from brokerconfig.discards.proposals import CLUSTER
from brokerconfig.engines.commands import Command
from brokerconfig.engines.discards import Transitions
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import LogReading
from brokerconfig.members import differences, files
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import Broker, ClusterView, ComparedView, NeedsUncached, Notice, View
from brokerconfig.operations import evictions, gates
from brokerconfig.operations.moves.planning import recover_moves
from brokerconfig.operations.restart.planning import RestartPlan, plan_restarts
from brokerconfig.operations.restart.signals import Verb
from brokerconfig.platforms.topology import Pod
from brokerconfig.resources.registry import DeclaredQuotas
from brokerconfig.state.ledger import BrokerEntry, Ledger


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
    reloads: Mapping[Node, Values] = field(default_factory=dict)
    commands: Sequence[Command] = ()
    to_evict: Sequence[Pod] = ()
    events: Sequence[Event] = ()
    to_hand_over: Sequence[Node] = ()
    """The brokers that must hand over their work before they are evicted."""


@dataclass(frozen=True, slots=True)
class PassPlan:
    problems: Sequence[Problem]
    actions: Actions | None = None
    desired: Desired | None = None
    quotas: DeclaredQuotas | None = None
    """None while no spec can be planned on. The quotas then stay as they are."""
    queue_overrides: Sequence[QueueOverride] | None = None
    """None as for `quotas`."""
    revision: str = ""
    """What an approval names."""
    restart_revision: str = ""
    """Its part for restarts, by which the ledger knows a failed roll."""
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
    discards: Sequence[BrokerDiscard] = ()
    limits: str | None = None
    """What an external cluster lacks or forbids. None where that is not known."""
    status: Mapping[str, object] = field(default_factory=dict)
    """The operations' fields of `ClusterStatus`."""
    queue_problems: Mapping[str, Problem] = field(default_factory=dict)


def plan(cluster: Cluster, overrides: Sequence[Manifest], stored: Ledger, seen: Observation) -> PassPlan:
    if not cluster.faults and last_valid.awaits_restart(cluster, stored):
        cause = Problem(Reason.RESTARTING, "spec.external takes effect once the present restart is over")
        return _on_last_valid_spec(cluster, overrides, stored, seen, cause, ()) or PassPlan([cause])
    if cluster.faults:
        planned = _unchanged_plan(cluster, stored, [_invalid(cluster.faults)])
    else:
        planned = _plan(cluster, overrides, stored, seen)
    if faults := cluster.faults or (planned.desired.faults if planned.desired else ()):
        earlier = _on_last_valid_spec(cluster, overrides, stored, seen, planned.problems[0], faults)
        return earlier or replace(planned, brokers=last_valid.unchecked_brokers(cluster, seen))
    return planned


def _on_last_valid_spec(
    cluster: Cluster,
    overrides: Sequence[Manifest],
    stored: Ledger,
    seen: Observation,
    cause: Problem,
    faults: Sequence[Finding],
) -> PassPlan | None:
    """An invalid spec stops new work, but not recovery or reporting."""
    earlier = last_valid.cluster(cluster, stored)
    # An invalid spec that has moved to another platform has been observed on the new one.
    if earlier is None or (faults and not cluster.faults and earlier.is_external != cluster.is_external):
        return None
    known = last_valid.observation(seen, stored)
    planned = _plan(earlier, last_valid.overrides(overrides, stored), stored, known, roll_held_by=cause)
    if planned.desired is None or planned.desired.faults:
        return None
    actions = planned.actions
    if actions and faults and not cluster.faults:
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
) -> PassPlan:
    """Finds what each broker should run. Until that is known, nothing changes."""
    awaited, nodes = seen.topology.awaited(cluster), seen.topology.nodes(cluster)
    if not cluster.is_external:
        stored = attaching.detach(stored, nodes)
    elif awaited or not seen.topology.cluster_id:
        return PassPlan(awaited, brokers=last_valid.unchecked_brokers(cluster, seen))
    else:
        # A dry run has asked no cluster for its id.
        cluster_id = (seen.is_dry_run and stored.cluster_id) or seen.topology.cluster_id
        stored = attaching.attach(stored, cluster_id, nodes)
        seen = start_values.recall(cluster.catalog, stored, seen)
    if not stored.booted and not (nodes and seen.topology.is_complete(cluster)):
        no_pod = Problem(Reason.WAITING_FOR_STATEFUL_SET, "no pool has a pod")
        return _unchanged_plan(cluster, stored, awaited or [no_pod])
    layers = possible_layers(cluster, overrides, stored)
    ledger, shortfall = secret_versions.take_in(stored, layers, seen.secrets, seen.delivered)
    lacking = shortfall.holding_up(cluster.layers)
    if lacking and not ledger.booted:
        return _unchanged_plan(cluster, stored, lacking)
    ledger = attaching.end_move(bootstrapping.settle(cluster, nodes, ledger, seen))
    ledger = voters.follow(cluster, nodes, ledger, seen)
    if not ledger.booted and seen.queues is None:
        # Wait for the policies: queue keys that are in the first files need no restart later.
        return _unchanged_plan(cluster, stored, [queue_keys.UNREAD])
    ledger = queue_keys.take_in(cluster.engine.queues, ledger, seen)
    desired = resolve(cluster, overrides, nodes, ledger, seen.now, shortfall.unbound)
    if desired.faults:
        unchanged = _unchanged_plan(cluster, stored, lacking or [_invalid(desired.faults)])
        return replace(unchanged, desired=desired)

    seen = limits.with_reservations(cluster, seen)
    possible, unsupported = limits.within_limits(cluster.catalog, desired, seen.reports)
    ledger = contests.count_unseen(cluster, possible, ledger, seen)
    review = discards.review(cluster, possible, ledger_sync.sync(cluster, desired, ledger), seen)
    view, unknown = _view(cluster, review, seen), desired.brokers.keys() - ledger.brokers.keys()
    view = attaching.learn(view) if cluster.is_external else adoption.learn(view, unknown)
    view, live, live_notices = _plan_live(view, desired, review.desired, awaited + lacking)
    view, eviction_notices = evictions.follow(recover_moves(view))
    restarts, restart_notices = _plan_restarts(view, desired, roll_held_by, review.roll_held_by)
    step = operating.plan_operations(restarts.view, roll_held_by)
    restarts = replace(restarts, view=step.view)
    actions, action_notices = _actions(restarts, live)
    statuses, diagnosed = diagnosis.diagnose(restarts, live)

    held, under_min_isr = review.problems.get(CLUSTER, ()), seen.health.under_min_isr
    notices = [
        *(*diagnosed, *awaited, *lacking, *unsupported, *seen.forbidden),
        *(*live_notices, *restart_notices, *restarts.outputs, *step.notices, *action_notices),
        *eviction_notices,
        *(*credential_problems(cluster, seen.secrets), *shortfall.tolerated(), *held),
        *([Problem(Reason.UNDER_MIN_ISR, under_min_isr, frozenset())] if under_min_isr else []),
        *(outcome.in_force.expires_at for outcome in desired.overrides.values() if outcome.in_force),
    ]
    problems = [notice for notice in notices if isinstance(notice, Problem)]
    events = [notice for notice in notices if isinstance(notice, Event)]
    pending = diagnosis.pending_restarts(restarts.view)
    return PassPlan(
        problems=_when_suspended(problems, pending) if cluster.spec.suspend else problems,
        actions=None if cluster.spec.suspend else replace(actions, commands=step.commands, events=events),
        desired=desired,
        quotas=DeclaredQuotas.of(cluster, desired),
        queue_overrides=queue_overrides(desired, seen.now),
        revision=gates.revision(step.view),
        restart_revision=view.revision,
        brokers=operating.with_drain_states(discards.with_held_keys(statuses, [*held, *unsupported]), step),
        status=step.status,
        queue_problems=step.queue_problems,
        pending_restarts=pending,
        repaired_drift=live.repaired,
        wants_uncached=_wants_uncached(notices),
        override_problems=review.problems,
        question=review.question,
        discards=review.discards,
        limits=limits.describe(seen.reports) if cluster.is_external else None,
        wake_times=[notice for notice in notices if isinstance(notice, datetime) and notice > seen.now],
    )


def _view(cluster: Cluster, review: discards.BrokerDiscardReview, seen: Observation) -> ClusterView:
    """Each broker wants its held keys at their running values."""
    ledger, brokers = review.ledger, []
    for name, wanted in review.desired.brokers.items():
        entry, log = ledger.brokers.get(name), seen.logs.get(name, LogReading())
        brokers.append(
            Broker(
                wanted=wanted,
                entry=replace(entry, node=wanted.node) if entry else BrokerEntry(node=wanted.node),
                template=seen.topology.template(cluster, wanted.node.pool),
                config_map=names.config_map_name(cluster.name, wanted.node.pool),
                pod=seen.pods.get(name),
                report=seen.reports.get(name),
                health=seen.health.members.get(name),
                log=replace(log, error=secret_versions.redact(ledger, log.error)) if log.error else log,
            )
        )
    ledger = ledger.with_entries(broker.entry for broker in brokers)
    return View(cluster, seen, review.desired.bootstrap, ledger, brokers)


def _plan_live(
    view: ClusterView, declared: Desired, with_holds: Desired, awaited: Sequence[Problem]
) -> tuple[ComparedView, LiveOutcome, list[Notice]]:
    """Plans what needs no restart. Whatever then still differs takes one."""
    templates = {broker.node.pool: broker.template.revision for broker in view.brokers if broker.will_mount}
    # The revision is that of the declared values, so a hold does not void an approval.
    token = view.ledger.restart_token
    revision = revision_of(view.cluster.catalog, declared.brokers.values(), templates, token)
    queues = queue_keys.find_lacking(view, revision)
    awaited = [*awaited, *queues.awaited]
    view = queues.view if awaited else ledger_sync.release_reverted_keys(queues.view)
    trials = plan_trials(view, queues.revision)
    held = frozenset(
        key
        for name, wanted in with_holds.brokers.items()
        for key, value in wanted.live.items()
        if value != declared.brokers[name].live.get(key)
    )
    live = plan_live(trials, with_holds, held)
    compared = differences.compare(
        live.view, live.plan.needs_restart, queues.by_broker, queues.revision, [*awaited, *trials.awaited]
    )
    compared, wake_times = restart_only.add_to_revision(compared, live.plan.needs_restart)
    return ledger_sync.forget_what_is_over(compared), live, [*trials.notices, *live.notices, *wake_times]


def _plan_restarts(
    view: ComparedView, declared: Desired, invalid_spec: Problem | None, held_discard: Problem | None
) -> tuple[RestartPlan, list[Notice]]:
    """Chooses what each broker would start on, and which brokers restart."""
    if view.cluster.is_external:
        return RestartPlan(view), []
    view, notices = volumes.plan_volumes(start_delays.note_caches(view))
    withheld, mismatches = adoption.withheld(view)
    view = files.settle_files(view, withheld)
    if view.cluster.spec.suspend:
        return RestartPlan(view), [*notices, *mismatches]
    view, waits = queue_keys.await_policies(view)
    hold = None if invalid_spec else roll_holds.find(view, declared)
    restarts = plan_restarts(view, invalid_spec or hold or held_discard)
    return restarts, [*notices, *mismatches, *waits, *filter(None, [hold])]


def _actions(restarts: RestartPlan, live: LiveOutcome) -> tuple[Actions, list[Notice]]:
    """Completes the files with the keys that go together with a restart, and renders them."""
    readiness, polls = pod_readiness.plan_annotations(restarts)
    queues, omissions = queue_keys.file_queues(restarts)
    entries = (replace(entry, queues=queues[entry.node.name]) for entry in sensitive.file_secrets(restarts))
    view, to_reload, reloading = reloads.plan_reloads(restarts.view.with_entries(entries))
    ledger = ledger_sync.without_unused(view)
    pools = dict.fromkeys(entry.node.pool for entry in ledger.brokers.values() if entry.node.pool)
    actions = Actions(
        ledger=ledger,
        to_fence=[broker.pod for broker in restarts.commanded(Verb.FENCE) if broker.pod],
        to_restore_leadership=[broker.node for broker in restarts.commanded(Verb.RESTORE_LEADERSHIP)],
        readiness=readiness,
        config_maps=rendering.config_maps(view.cluster.engine, ledger, pools),
        file_hashes=rendering.new_file_hashes(view.with_ledger(ledger)),
        config_changes=live.plan.config_changes,
        reloads=to_reload,
        to_evict=[broker.pod for broker in restarts.commanded(Verb.EVICT) if broker.pod],
        to_hand_over=[broker.node for broker in restarts.commanded(Verb.HAND_OVER)],
    )
    return actions, [*polls, *omissions, *reloading]


def _wants_uncached(notices: Iterable[object]) -> bool:
    return NeedsUncached() in notices


def _unchanged_plan(cluster: Cluster, ledger: Ledger, problems: Sequence[Problem]) -> PassPlan:
    """Changes nothing, but keeps the files as the ledger has them, so that a broker can still restart."""
    restarts = (entry.restart for entry in ledger.brokers.values() if entry.restart)
    if held := [(name, key) for restart in restarts for name in restart.held for key in restart.held[name]]:
        message = f"until then {keys_on_brokers(held)} stays as it was set for a restart"
        problems = [*problems, Problem(problems[0].reason, message)]
    if cluster.spec.suspend or ledger.bootstrap is None or cluster.is_external:
        return PassPlan(problems)
    known = {entry.node.pool for entry in ledger.brokers.values()}
    pools = sorted(known.intersection(pool.name for pool in cluster.spec.pools))
    config_maps = rendering.config_maps(cluster.engine, ledger, pools)
    return PassPlan(problems, Actions(ledger, config_maps=config_maps))


def _invalid(faults: Sequence[object]) -> Problem:
    return Problem(Reason.INVALID_CONFIG, "; ".join(map(str, faults)))


def _when_suspended(problems: Sequence[Problem], pending_restarts: frozenset[Slot]) -> list[Problem]:
    """Replaces the problems about work in progress with one Suspended problem."""
    halted = {Reason.RESTARTING, Reason.WAITING_FOR_SAFETY, Reason.APPLYING}
    slots = pending_restarts.union(*(problem.slots or () for problem in problems if problem.reason in halted))
    kept = [problem for problem in problems if problem.reason not in halted]
    message = f"spec.suspend holds back {keys_on_brokers(slots)}"
    return [*kept, Problem(Reason.SUSPENDED, message, slots)] if slots else kept
