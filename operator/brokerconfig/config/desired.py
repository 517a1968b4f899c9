"""From a cluster and its overrides to what each broker should run.

An override that would make the result invalid falls back to its last good spec, or is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Slot
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.catalog.values import Value, has_placeholder
from brokerconfig.config import features, merging, secret_versions, validation
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Layer, Level, with_modes
from brokerconfig.config.merging import Tie, Wanted
from brokerconfig.config.overrides import Override, missing_targets, read_override
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.state.ledger import Ledger


@dataclass(slots=True)
class OverrideOutcome:
    written: Override
    discard_annotation: str = ""
    retry_request: str = ""
    in_force: Override | None = None
    faults: list[Finding] = field(default_factory=list)
    ties: set[Tie] = field(default_factory=set)
    missing_targets: list[Finding] = field(default_factory=list)

    def is_over(self, now: datetime) -> bool:
        """The override has expired, and so has any earlier spec that is in force in its place."""
        return self.written.has_expired(now) and (self.in_force is None or self.in_force.has_expired(now))


@dataclass(frozen=True, slots=True)
class Desired:
    bootstrap: Bootstrap
    brokers: Mapping[str, Wanted]
    common: Values
    """The live keys that are declared for all brokers, though an override may beat them on some."""
    quotas: Mapping[Slot, Value]
    overrides: Mapping[str, OverrideOutcome]
    faults: Sequence[Finding]
    """The faults of the cluster's own spec. If there are any, only the last valid spec may be applied."""


def resolve(
    cluster: Cluster,
    overrides: Sequence[Manifest],
    nodes: Sequence[Node],
    ledger: Ledger,
    now: datetime,
    unbound: Mapping[SecretKey, str] | None = None,
) -> Desired:
    """`unbound` has the secrets that could never be read, each with the reason."""
    # An override that is only previewed is taken to be created now.
    created = {
        found.name: datetime.fromisoformat(found.created) if found.created else now for found in overrides
    }

    def last_good(name: str) -> Override | None:
        if name not in ledger.overrides:
            return None
        override = read_override(name, ledger.overrides[name], cluster, created[name])
        return None if override.layer.faults else override

    outcomes = {
        override.name: OverrideOutcome(
            read_override(override.name, override.spec, cluster, created[override.name]),
            override.discard_annotation,
            override.retry_request,
        )
        for override in overrides
    }
    for name, outcome in outcomes.items():
        layer = outcome.written.layer
        outcome.faults += layer.faults
        outcome.faults += (
            Finding(layer.paths[key], unbound[source])
            for key, source in layer.secrets.items()
            if unbound and source in unbound
        )
        outcome.in_force = last_good(name) if outcome.faults else outcome.written

    own_faults = [*cluster.faults, *(() if cluster.faults else validation.check_ids(cluster, nodes))]
    own_faults += features.check_edit(cluster.engine, cluster.spec, cluster.features, ledger)
    while True:
        of_overrides = (layer for layer in _active_layers(outcomes, now) if layer.level is not Level.QUEUE)
        written = [*cluster.layers, *of_overrides]
        layers = merging.by_precedence(
            secret_versions.bind(layer, cluster.engine, ledger, unbound or ()) for layer in written
        )
        bootstrap = bootstrap_for(cluster, nodes, layers, ledger)
        brokers = {node.name: merging.merge(cluster, bootstrap, node, layers) for node in nodes}
        found = validation.check_brokers(cluster, bootstrap, brokers.values(), ledger, layers)
        faults = _meaningful(found, own_faults)
        culprit = _culprit(faults, outcomes, ledger)
        if culprit is None:
            break
        outcome = outcomes[culprit]
        if outcome.in_force is outcome.written:
            its_own = (fault for fault in faults if culprit in (layer.override for layer in fault.layers()))
            outcome.faults += validation.summarise(its_own, len(nodes), culprit)
        is_new = _is_new(culprit, outcome, ledger)
        outcome.in_force = last_good(culprit) if is_new else None

    for outcome in outcomes.values():
        outcome.missing_targets = missing_targets(outcome.written.layer, cluster, nodes)
        if outcome.is_over(now):
            outcome.faults.clear()
    quotas, ties = merging.merge_by_target(layers, Level.CLIENT)
    ties |= merging.merge_by_target(merging.by_precedence(_active_layers(outcomes, now)), Level.QUEUE)[1]
    from_overrides = [layer for layer in layers if layer.override]
    for wanted in brokers.values():
        ties.update(merging.ties(wanted, merging.layers_for(cluster, wanted.node, from_overrides)))
    for tie in ties:
        outcomes[tie.loser].ties.add(tie)
    for_all = merging.flatten(layer for layer in layers if layer.level.covers_all)
    live = with_modes(cluster.catalog, for_all, Mode.LIVE)
    common = {key: value for key, value in live.items() if not has_placeholder(value)}
    own_faults += validation.summarise(faults, len(nodes))
    return Desired(bootstrap, brokers, common, quotas, outcomes, own_faults)


def bootstrap_for(
    cluster: Cluster, nodes: Sequence[Node], layers: Sequence[Layer], ledger: Ledger
) -> Bootstrap:
    """Until a broker has booted, or a dynamic quorum is on the volumes, the bootstrap follows the spec."""
    if cluster.is_external:
        return Bootstrap(ledger.cluster_id or "", (), {})
    rules, stored = cluster.engine.quorum, None if ledger.external else ledger.bootstrap
    if stored and (ledger.booted or is_founded(cluster, ledger)):
        return stored
    seed = "/".join(filter(None, (ledger.seed, cluster.manifest.namespace, cluster.name)))
    declared = merging.declared_by_node(cluster, nodes, layers)
    static = cluster.engine.bootstrap(seed, declared)
    if rules is None or (stored and not ledger.volumes_unread):
        return static
    # A start script that an earlier release wrote, and that still waits, could not found a dynamic quorum.
    by_default = stored is None or rules.is_dynamic(stored)
    asked = rules.is_asked_for(cluster.features)
    return rules.found(static, declared) if (by_default if asked is None else asked) else static


def is_founded(cluster: Cluster, ledger: Ledger) -> bool:
    """Whether a volume may hold the first voters. With any other set, new nodes could elect each other."""
    rules, stored = cluster.engine.quorum, ledger.bootstrap
    return bool(rules and stored and rules.is_dynamic(stored) and not ledger.volumes_unread)


def _active_layers(outcomes: Mapping[str, OverrideOutcome], now: datetime) -> list[Layer]:
    in_force = (outcome.in_force for outcome in outcomes.values())
    return [override.layer for override in in_force if override and not override.has_expired(now)]


def _is_new(name: str, outcome: OverrideOutcome, ledger: Ledger) -> bool:
    return outcome.in_force is not None and outcome.in_force.spec != ledger.overrides.get(name)


def _meaningful(faults: list[validation.Fault], own_faults: Sequence[Finding]) -> list[validation.Fault]:
    """Drops the faults that merely follow from an unreadable key or from invalid pools."""
    if any(fault.path.startswith("spec.pools") and not fault.keys for fault in own_faults):
        return []
    unread = {key for fault in own_faults for key in fault.keys}
    return [fault for fault in faults if unread.isdisjoint(fault.finding.keys)]


def _culprit(
    faults: Sequence[validation.Fault], outcomes: Mapping[str, OverrideOutcome], ledger: Ledger
) -> str | None:
    """The override to blame: one that has just changed, or else the strongest involved."""
    involved = [layer.override for fault in faults for layer in fault.layers() if layer.override]
    return min(involved, key=lambda name: not _is_new(name, outcomes[name], ledger), default=None)
