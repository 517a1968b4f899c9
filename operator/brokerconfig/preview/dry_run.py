"""Runs the planner on brokers that are assumed to run what the ledger says."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.brokers.live.restart_only import added_keys
from brokerconfig.brokers.plan import Plan, plan
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import resolve
from brokerconfig.config.layers import mode_of, with_modes
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Report
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST
from brokerconfig.members.observation import Observation
from brokerconfig.operations.restart.machine import cancelled
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.preview import queues
from brokerconfig.preview.cluster_preview import UNKNOWN
from brokerconfig.preview.facts import Facts
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.secrets import secrets_for
from brokerconfig.state.ledger import BrokerEntry, Ledger
from brokerconfig.state.queue_ledger import QueueEntry


@dataclass(slots=True)
class AssumedBrokers:
    """A cluster as it runs."""

    ledger: Ledger = field(default_factory=Ledger)
    pods: dict[str, Pod] = field(default_factory=dict)
    unknown: dict[str, Collection[str]] = field(default_factory=dict)
    """By broker: the keys whose running value is unknown, except that it is not the wanted one."""
    queues: Mapping[str, Values] = field(default_factory=dict)
    """The keys that take a restart, as the policies asked for them."""
    queue_entries: Mapping[str, QueueEntry] = field(default_factory=dict)

    def start(self, name: str, stateful_set: StatefulSet, now: datetime) -> None:
        """Starts the broker on its file and on this StatefulSet's template."""
        entry = self.ledger.brokers[name]
        entry = replace(entry, good=entry.file, good_live=entry.live, foreign=stateful_set.mounted is None)
        self.ledger = self.ledger.with_entries([entry])
        self.pods[name] = healthy_pod(name, stateful_set, now)

    def reports(self, cluster: Cluster, wanted_queues: Mapping[str, Values]) -> dict[str, Report]:
        found = {}
        for name, entry in self.ledger.brokers.items():
            if name in self.pods and _answers(entry, self.pods[name]):
                unknown = self.unknown.get(name, ())
                held = queues.as_held(
                    cluster, self.queues, wanted_queues, unknown, self.queue_entries, self.ledger.constraints
                )
                found[name] = replace(_report(cluster, self.ledger, entry, unknown), queues=held)
        return found


def healthy_pod(name: str, stateful_set: StatefulSet, now: datetime) -> Pod:
    mounted, template = stateful_set.mounted, stateful_set.template
    return Pod(name, stateful_set.name, name, "1", now, "", mounted, template, running=True, ready=True)


def plan_dry_run(
    cluster_objects: ClusterObjects,
    stateful_sets: StatefulSets,
    brokers: AssumedBrokers,
    now: datetime,
) -> Plan:
    """One pass, as if the cluster were not suspended."""
    assert cluster_objects.cluster
    cluster = replace(
        cluster_objects.cluster, spec=cluster_objects.cluster.spec.model_copy(update={"suspend": False})
    )
    nodes = [node.name for node in stateful_sets.nodes(cluster)]
    at_start = {}
    if cluster.engine.queues.restart_keys:
        desired = resolve(
            cluster, cluster_objects.overrides, stateful_sets.nodes(cluster), brokers.ledger, now
        )
        at_start = queues.wanted_at_start(cluster_objects, desired, brokers.ledger)
    reports = {name: report for name, report in brokers.reports(cluster, at_start).items() if name in nodes}
    seen = Observation(
        now,
        stateful_sets,
        pods={name: pod for name, pod in brokers.pods.items() if name in nodes},
        reports=reports,
        health=Health(
            {
                name: BrokerHealth(HealthState.SERVING if name in reports else HealthState.DOWN)
                for name in nodes
            }
        ),
        secrets=secrets_for(cluster_objects, brokers.ledger),
        quotas={},
        queues=at_start,
        uncached=True,
        is_dry_run=True,
    )
    # No broker is asked, so each discard is taken to pass. The preview says what would hold it.
    while (planned := plan(cluster, cluster_objects.overrides, brokers.ledger, seen)).question is not None:
        seen = replace(seen, losses=[*seen.losses, (planned.question, ())])
    return planned


def boot(cluster_objects: ClusterObjects, now: datetime) -> AssumedBrokers:
    """The cluster as if it had always run these specs. Empty if it could not start on them."""
    if cluster_objects.cluster is None:
        return AssumedBrokers()
    first = plan_dry_run(cluster_objects, cluster_objects.stateful_sets, AssumedBrokers(), now)
    if first.actions is None:
        return AssumedBrokers()
    brokers = AssumedBrokers(first.actions.ledger, queues=first.actions.ledger.queues)
    for name, entry in brokers.ledger.brokers.items():
        brokers.start(name, stateful_set_of(cluster_objects, entry), now)
    # The brokers started on this bootstrap, so it need not be read from them.
    seals = queues.seals(cluster_objects, brokers.queues)
    brokers.ledger = replace(brokers.ledger, booted=True, volumes_unread=False, constraints=seals)
    second = plan_dry_run(cluster_objects, cluster_objects.stateful_sets, brokers, now)
    return replace(brokers, ledger=second.actions.ledger) if second.actions else brokers


def stateful_set_of(cluster_objects: ClusterObjects, entry: BrokerEntry) -> StatefulSet:
    assert cluster_objects.cluster
    return cluster_objects.stateful_sets[cluster_objects.cluster.pool(entry.node.pool).stateful_set]


def resume(cluster_objects: ClusterObjects, facts: Facts, now: datetime) -> AssumedBrokers:
    """A real cluster, with any begun restart counted as finished. Without a ledger, the status is used."""
    stored, pods, cluster = facts.ledger, facts.pods, cluster_objects.cluster
    brokers = AssumedBrokers(stored, queues=stored.queues) if stored else boot(cluster_objects, now)
    if cluster is None:
        return brokers
    ledger, brokers.queue_entries = brokers.ledger, facts.queues
    pending = {
        broker["name"]: broker.get("pendingKeys", [])
        for broker in cluster.manifest.status.get("brokers") or ()
    }
    for name, entry in (
        (node.name, ledger.brokers.get(node.name)) for node in cluster_objects.stateful_sets.nodes(cluster)
    ):
        if entry is None:
            continue
        pod, stateful_set, keys = (
            pods.get(name),
            stateful_set_of(cluster_objects, entry),
            pending.get(name, []),
        )
        restart = entry.restart
        brokers.ledger = brokers.ledger.with_entries([replace(entry, restart=None)])
        if restart and (
            restart.begun or (pods and (pod is None or pod.terminating or pod.uid != restart.pod_uid))
        ):
            brokers.start(name, stateful_set, now)
            brokers.unknown[name] = [key for key in keys if split_queue_key(key) and key not in restart.keys]
            if pod and not pod.terminating and (pod.crashing or pod.blocked):
                brokers.pods[name] = pod
            continue
        entry = cancelled(entry)
        if pod and not pod.terminating:
            brokers.pods[name] = pod
        elif entry.good or entry.foreign:
            template = "outdated" if POD_TEMPLATE in keys and not pods else stateful_set.template
            brokers.pods[name] = healthy_pod(name, replace(stateful_set, template=template), now)
        if stored and not entry.foreign:
            # The ledger knows more about the broker's restart keys than the status does.
            keys = [key for key in keys if split_queue_key(key) or mode_of(cluster.catalog, key) is Mode.LIVE]
        brokers.unknown[name] = [*keys, *entry.shadowed]
        if stored is None and RESTART_REQUEST in keys and entry.good:
            marker, earlier = f"{entry.good}0", replace(ledger.records[entry.good], restart_token=UNKNOWN)
            entry = replace(entry, good=marker, file=marker)
            brokers.ledger = replace(brokers.ledger, records={**brokers.ledger.records, marker: earlier})
        brokers.ledger = brokers.ledger.with_entries([entry])
    return brokers


def _answers(entry: BrokerEntry, pod: Pod) -> bool:
    has_served = entry.foreign or entry.good is not None or (entry.file is not None and pod.ready)
    return has_served and not pod.crashing and not pod.blocked


def _report(cluster: Cluster, ledger: Ledger, entry: BrokerEntry, unknown: Collection[str]) -> Report:
    assert ledger.bootstrap
    catalog, marker = cluster.catalog, entry.good or entry.file
    at_start: dict[str, Value] = expand(ledger.records[marker].values, entry.node) if marker else {}
    if entry.foreign and entry.fixed is not None:
        at_start = {**with_modes(catalog, at_start, Mode.RESTART), **entry.fixed}
    at_start = {**entry.identity, **at_start}
    started = {**at_start, **(entry.live if entry.good_live is None else entry.good_live)}
    text = cluster.engine.render(started, marker or "", ledger.bootstrap)
    hidden = added_keys(catalog, text, started)

    own = [key for key in unknown if key not in (POD_TEMPLATE, RESTART_REQUEST) and not split_queue_key(key)]
    differing = {key: UNKNOWN for key in own if mode_of(catalog, key) is Mode.RESTART}
    # A live value that has not arrived may be in its file already.
    live = {key: value for key, value in entry.live.items() if key not in own}
    values = {
        **{key: started[key] for key in own if key in started},
        **at_start,
        **live,
        **entry.applied,
        **differing,
    }
    defaults = {key.name: catalog.effective(key.name, values) for key in catalog if not key.head}
    effective = {key: value for key, value in defaults.items() if value is not None} | values
    if entry.foreign:
        hidden = frozenset()
    report = Report(
        ledger.bootstrap.cluster_id, None if entry.foreign else marker, effective, started | differing, hidden
    )
    filed = cluster.engine.read_file(catalog, text)
    return replace(report, needs_restart=filed.needs_restart) if filed else report
