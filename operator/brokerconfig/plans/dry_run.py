"""Runs the reconciler's planner on brokers that are assumed to run what the ledger says."""

import base64
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.secrets import Secret, Secrets
from brokerconfig.brokers.plan import PassPlan, plan
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired, resolve
from brokerconfig.config.layers import mode_of, with_modes
from brokerconfig.config.overrides import possible_layers
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import BrokerHealth, FeatureReport, Health, HealthState, Report
from brokerconfig.engines.queues import queue_key, split_queue_key
from brokerconfig.members import feature_levels
from brokerconfig.members.differences import POD_TEMPLATE, RESTART_REQUEST
from brokerconfig.members.observation import UNKNOWN, Observation
from brokerconfig.operations.restart.machine import cancelled
from brokerconfig.platforms.topology import Pod, PodTemplate, Topology
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.state.ledger import BrokerEntry, Ledger, digest

_ASSIGNED = re.compile(r"^([\w.-]+) ?=", re.MULTILINE)


@dataclass(frozen=True)
class Specs:
    """One cluster's objects, before or after an edit."""

    cluster: Cluster
    overrides: Sequence[Manifest]
    topology: Topology
    policies: Sequence[PolicyManifest] = ()
    read_secret: Callable[[str], Mapping[str, bytes]] = lambda name: {}
    """The content of a Secret, if it is at hand."""
    queue_keys: Callable[[Ledger, datetime], Mapping[str, Values]] = lambda ledger, now: {}
    """The restart keys that the queue reconciler would request from the broker reconciler."""

    @cached_property
    def nodes(self) -> list[Node]:
        return self.topology.nodes(self.cluster)

    def template(self, node: Node) -> PodTemplate:
        return self.topology.template(self.cluster, node.pool)

    def mounts(self, node: Node) -> bool:
        return self.template(node).mounted == names.config_map_name(self.cluster.name, node.pool)

    def resolve(self, ledger: Ledger, now: datetime) -> Desired:
        return resolve(self.cluster, self.overrides, self.nodes, ledger, now)

    def queue_context(self, desired: Desired | None) -> QueueContext:
        return replace(QueueContext.of(self.cluster, self.nodes), inherited=passed_on(self.cluster, desired))

    def secret_sources(self, ledger: Ledger) -> list[SecretKey]:
        layers = possible_layers(self.cluster, self.overrides, ledger)
        return sorted({source for layer in layers for source in layer.secrets.values()})

    def seal(self, policy: PolicyManifest) -> Values:
        """Empty unless no restart can change the policy's queue as it is now."""
        restart_keys = self.cluster.engine.queues.restart_keys
        return restart_keys.seal(policy.status.get("replicas", 1)) if restart_keys else {}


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
    hidden: dict[str, frozenset[str]] = field(default_factory=dict)
    """By external broker: the declared keys whose values it does not tell, such as Kafka's super.users."""

    def start(self, name: str, template: PodTemplate, now: datetime) -> None:
        """Starts the broker on its file and on this template."""
        entry = self.ledger.brokers[name]
        entry = replace(entry, good=entry.file, good_live=entry.live, foreign=template.mounted is None)
        self.ledger = self.ledger.with_entries([entry])
        self.pods[name] = _healthy_pod(name, template, now)


def dry_run(specs: Specs, brokers: AssumedBrokers, now: datetime) -> tuple[PassPlan, dict[str, Report]]:
    """One pass, as if the cluster were not suspended, and the reports that it was given."""
    cluster = replace(specs.cluster, spec=specs.cluster.spec.model_copy(update={"suspend": False}))
    seen = observation(specs, brokers, now)
    return plan(cluster, specs.overrides, brokers.ledger, seen), dict(seen.reports)


def observation(specs: Specs, brokers: AssumedBrokers, now: datetime) -> Observation:
    """What a pass would see of these brokers."""
    cluster, ledger, nodes = specs.cluster, brokers.ledger, [node.name for node in specs.nodes]
    queues = specs.queue_keys(ledger, now) if cluster.engine.queues.restart_keys else {}
    pods = {name: pod for name, pod in brokers.pods.items() if name in nodes}
    queues_with = cache(lambda unknown: _queues_on(unknown, cluster, brokers, queues))
    reports = {
        name: replace(
            _report(cluster, brokers, entry), queues=queues_with(frozenset(brokers.unknown.get(name, ())))
        )
        for name, entry in ledger.brokers.items()
        if name in pods and _answers(entry, pods[name])
    }
    if levels := ledger.feature_levels:
        reports = {
            name: replace(own, features=FeatureReport(levels, levels)) for name, own in reports.items()
        }
    states = {name: HealthState.SERVING if name in reports else HealthState.DOWN for name in nodes}
    return Observation(
        now,
        specs.topology,
        pods,
        reports=reports,
        health=Health({name: BrokerHealth(state) for name, state in states.items()}),
        secrets=_secrets(specs, ledger),
        queues=queues,
        uncached=True,
        is_dry_run=True,
    )


def after_replacing(
    nodes: Sequence[Node], specs: Specs, brokers: AssumedBrokers, first: PassPlan, now: datetime
) -> PassPlan:
    """Replaced pods start on the files of `first`, so a restart key then needs another restart."""
    if first.actions is None or first.desired is None or first.desired.faults:
        return first
    if any(first.actions.ledger.brokers[node.name].file is None for node in nodes):
        return first
    later = replace(
        brokers, ledger=first.actions.ledger, pods=dict(brokers.pods), unknown=dict(brokers.unknown)
    )
    for node in nodes:
        later.start(node.name, specs.template(node), now)
        if later.ledger.brokers[node.name].foreign:
            later.unknown.pop(node.name, None)
    return dry_run(specs, later, now)[0]


def boot(specs: Specs, now: datetime) -> AssumedBrokers:
    """The cluster as if it had always run these specs. Empty if it could not start on them."""
    if (first := dry_run(specs, AssumedBrokers(), now)[0].actions) is None:
        return AssumedBrokers()
    brokers = AssumedBrokers(first.ledger, queues=first.ledger.queues)
    for name, entry in first.ledger.brokers.items():
        brokers.start(name, specs.template(entry.node), now)
    seals = {
        queue_key(policy.subject, key): value
        for policy in specs.policies
        if policy.subject in brokers.queues and policy.owns_queue
        for key, value in specs.seal(policy).items()
    }
    # The brokers started on this bootstrap, so it need not be read from them.
    brokers.ledger = replace(brokers.ledger, booted=True, volumes_unread=False, constraints=seals)
    second = dry_run(specs, brokers, now)[0].actions
    return replace(brokers, ledger=second.ledger) if second else brokers


def resume(specs: Specs, stored: Ledger | None, pods: Mapping[str, Pod], now: datetime) -> AssumedBrokers:
    """A real cluster, with any begun restart counted as finished. Without a ledger, the status is used."""
    cluster = specs.cluster
    brokers = AssumedBrokers(stored, queues=stored.queues) if stored else boot(specs, now)
    if stored is None and (features := cluster.engine.features):
        levels = feature_levels.from_status(features, cluster.manifest.status) or cluster.features
        brokers.ledger = replace(brokers.ledger, feature_levels=levels)
    ledger, statuses = brokers.ledger, cluster.manifest.status.get("brokers") or ()
    pending = {status["name"]: status.get("pendingKeys", []) for status in statuses}
    for node in (node for node in specs.nodes if node.name in ledger.brokers):
        name, template = node.name, specs.template(node)
        entry, pod, keys = ledger.brokers[name], pods.get(name), pending.get(name, [])
        restart = entry.restart
        brokers.ledger = brokers.ledger.with_entries([replace(entry, restart=None)])
        if restart and (
            restart.begun or (pods and (pod is None or pod.terminating or pod.uid != restart.pod_uid))
        ):
            brokers.start(name, template, now)
            brokers.unknown[name] = [key for key in keys if split_queue_key(key) and key not in restart.keys]
            if pod and not pod.terminating and (pod.crashing or pod.blocked):
                brokers.pods[name] = pod
            continue
        entry = cancelled(entry)
        if pod and not pod.terminating:
            brokers.pods[name] = pod
        elif entry.good or entry.foreign:
            if POD_TEMPLATE in keys and not pods:
                template = replace(template, revision="outdated")
            brokers.pods[name] = _healthy_pod(name, template, now)
        if stored and not entry.foreign:
            # The ledger knows more about the broker's restart keys than the status does.
            keys = [key for key in keys if split_queue_key(key) or mode_of(cluster.catalog, key) is Mode.LIVE]
        brokers.unknown[name] = [*keys, *entry.shadowed]
        if stored and stored.external and name in pending and is_observed(cluster.manifest):
            brokers.hidden[name] = _hidden_keys(cluster, entry) - set(pending[name])
        if stored is None and RESTART_REQUEST in keys and entry.good:
            marker, earlier = f"{entry.good}0", replace(ledger.records[entry.good], restart_token=UNKNOWN)
            entry = replace(entry, good=marker, file=marker)
            brokers.ledger = replace(brokers.ledger, records={**brokers.ledger.records, marker: earlier})
        brokers.ledger = brokers.ledger.with_entries([entry])
    return brokers


def _hidden_keys(cluster: Cluster, entry: BrokerEntry) -> frozenset[str]:
    """The declared restart keys that the ledger does not show it to run. Some of them are pending instead."""
    told = {**entry.own_file, **entry.reported}
    return frozenset(
        key
        for key, value in cluster.layers[0].values.items()
        if key not in told and mode_of(cluster.catalog, key) is not Mode.LIVE
        if cluster.catalog.effective(key, told) != value
    )


def _healthy_pod(name: str, template: PodTemplate, now: datetime) -> Pod:
    mounted, revision = template.mounted, template.revision
    return Pod(name, template.workload, name, "1", now, "", mounted, revision, running=True, ready=True)


def _secrets(specs: Specs, ledger: Ledger) -> Secrets:
    """A missing Secret gets the values that the ledger last saw in it, or else made-up values."""
    data: dict[str, dict[str, bytes]] = {}
    for source in specs.secret_sources(ledger):
        known = ledger.secret_versions.get(ledger.bindings.get(str(source), ""))
        value = base64.b64decode(known) if known else f"the value of {source}".encode()
        data.setdefault(source.name, {})[source.key] = value
    # The version names a new value's entry in the ledger, so two values must not share one.
    return {
        name: Secret(digest({key: value.hex() for key, value in values.items()}), values)
        for name, assumed in data.items()
        for values in [{**assumed, **specs.read_secret(name)}]
    }


def _answers(entry: BrokerEntry, pod: Pod) -> bool:
    has_served = entry.foreign or entry.good is not None or (entry.file is not None and pod.ready)
    return has_served and not pod.crashing and not pod.blocked


def _report(cluster: Cluster, brokers: AssumedBrokers, entry: BrokerEntry) -> Report:
    ledger, unknown = brokers.ledger, brokers.unknown.get(entry.node.name, ())
    assert ledger.bootstrap
    if ledger.external:
        report = _external_report(cluster, ledger.bootstrap.cluster_id, entry, unknown)
        return replace(report, hidden=brokers.hidden.get(entry.node.name, frozenset()))
    catalog, marker = cluster.catalog, entry.good or entry.file
    at_start: dict[str, Value] = expand(ledger.records[marker].values, entry.node) if marker else {}
    if entry.foreign and entry.fixed is not None:
        at_start = {**with_modes(catalog, at_start, Mode.RESTART), **entry.fixed}
    at_start = {**entry.identity, **at_start}
    started = {**at_start, **(entry.live if entry.good_live is None else entry.good_live)}
    text = cluster.engine.render(started, marker or "", ledger.bootstrap)
    # The process has the keys that the engine adds to its file, but does not report them.
    added = () if entry.foreign else _ASSIGNED.findall(text)
    hidden = frozenset(name for name in added if name not in started and catalog.find(name))

    own = [key for key in unknown if key not in (POD_TEMPLATE, RESTART_REQUEST) and not split_queue_key(key)]
    differing = {key: UNKNOWN for key in own if mode_of(catalog, key) is Mode.RESTART}
    # A live value that has not arrived may be in its file already.
    live = {key: value for key, value in entry.live.items() if key not in own}
    values = {**{key: started[key] for key in own if key in started}, **at_start, **live, **entry.applied}
    defaults = {key.name: catalog.effective(key.name, values) for key in catalog if not key.head}
    effective = {key: value for key, value in defaults.items() if value is not None} | values
    reported_marker = None if entry.foreign else marker
    report = Report(ledger.bootstrap.cluster_id, reported_marker, effective, started | differing, hidden)
    filed = cluster.engine.read_file(catalog, text)
    return replace(report, needs_restart=filed.needs_restart) if filed else report


def _external_report(
    cluster: Cluster, cluster_id: str, entry: BrokerEntry, unknown: Collection[str]
) -> Report:
    started = entry.own_file
    # With no ledger, the spec stands in for the brokers' files, and only the status knows of a difference.
    declared = cluster.layers[0].values
    differing = {key: UNKNOWN for key in unknown if key in started and started[key] == declared.get(key)}
    values = {**started, **entry.reported}
    defaults = {
        key.name: cluster.catalog.effective(key.name, values) for key in cluster.catalog if not key.head
    }
    effective = {key: value for key, value in defaults.items() if value is not None} | values
    return Report(cluster_id, None, effective, started | differing)


def _queues_on(
    unknown: frozenset[str], cluster: Cluster, brokers: AssumedBrokers, wanted: Mapping[str, Values]
) -> dict[str, Values]:
    """The queues on a broker with these unknown keys, once the new ones are created."""
    rules = cluster.engine.queues
    if (restart_keys := rules.restart_keys) is None:
        return {}
    unset = {key.name: key.default or False for key in rules.catalog(cluster.catalog.version)}
    held: dict[str, Values] = {}
    seen: dict[str, dict[str, Value]] = {}
    for name, value in brokers.ledger.constraints.items():
        if parts := split_queue_key(name):
            seen.setdefault(parts[0], {})[parts[1]] = value
    for queue in {*brokers.queues, *wanted, *seen}:
        defaults, entry = restart_keys.defaults(queue), brokers.queue_entries.get(queue)
        created = {
            key: value for key, value in wanted.get(queue, {}).items() if restart_keys.is_set_by_creation(key)
        }
        values = dict(brokers.queues.get(queue, created))
        for key in (key for key in values if queue_key(queue, key) in unknown):
            values[key] = _before(entry, key, values[key], defaults[key])
        # A key that a deleted policy left behind is still on the queue.
        left = entry.settings.items() if entry else ()
        kept = {key: setting.value for key, setting in left if setting.seen and key in defaults}
        held[queue] = {**unset, **defaults, **kept, **values, **seen.get(queue, {})}
    return held


def _before(entry: QueueEntry | None, key: str, asked_for: Value, default: Value) -> Value:
    setting = entry.settings.get(key) if entry else None
    if setting is None:
        return UNKNOWN
    earlier = setting.value if setting.seen else default
    return UNKNOWN if same(earlier, asked_for) else earlier
