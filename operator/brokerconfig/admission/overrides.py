"""Admission of a BrokerOverride."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.warnings import WarningKind, advise, warn, without_cluster
from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import nearest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.reading import MAX_SEARCHES
from brokerconfig.catalog.suggestions import is_mistake
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired, resolve
from brokerconfig.config.layers import Level
from brokerconfig.config.overrides import Override, check_shape, read_override
from brokerconfig.config.validation import cautions
from brokerconfig.engines.nodes import Node


@dataclass(frozen=True)
class Resolution:
    """What the brokers would run with these overrides. It is the same whichever of them is judged."""

    cluster: Cluster
    overrides: Sequence[Manifest]
    siblings: Siblings

    @cached_property
    def _nodes(self) -> list[Node]:
        return self.siblings.nodes(self.cluster)

    @cached_property
    def desired(self) -> Desired:
        return resolve(self.cluster, self.overrides, self._nodes, self.siblings.ledger, self.siblings.now)

    @cached_property
    def of_empty_pools(self) -> list[Node]:
        return self.siblings.topology.nodes_of_empty_pools(self.cluster, self.siblings.ledger)

    @cached_property
    def once_booted(self) -> Desired:
        """Skips the checks of a first boot. They depend on the number of pods, which the workloads decide."""
        booted = replace(self.siblings.ledger, booted=True, bootstrap=self.desired.bootstrap)
        nodes = [*self._nodes, *self.of_empty_pools]
        return resolve(self.cluster, self.overrides, nodes, booted, self.siblings.now)

    @cached_property
    def cautions(self) -> dict[str, list[Finding]]:
        return cautions(self.cluster, self.desired.brokers.values())

    @cached_property
    def ties(self) -> dict[str, set[str]]:
        """Under the name of the winner, and that of the loser."""
        found: dict[str, set[str]] = {}
        for tie in (tie for outcome in self.desired.overrides.values() for tie in outcome.ties):
            message = f"{tie.winner} beats {tie.loser} on {tie.key} only by name; change a priority"
            for name in (tie.loser, tie.winner):
                found.setdefault(name, set()).add(message)
        return found


def judge_override(
    new: Manifest, siblings: Siblings, with_plan: bool = True, resolution: Resolution | None = None
) -> Judgement:
    """Overrides that are among their own `siblings` can share a `resolution`."""
    cluster = siblings.readable_cluster()
    if cluster is None:
        return Judgement(check_shape(new.spec), without_cluster(new))

    written = read_override(new.name, new.spec, cluster)
    if faults := _wrong_after_any_commit(new, written, cluster):
        return Judgement(faults, advise(*written.layer.warnings))

    if resolution is None:
        others = (override for override in siblings.overrides if override.name != new.name)
        resolution = Resolution(cluster, [*others, new], siblings)
    after = resolution.desired
    outcome = after.overrides[new.name]
    own = _own_faults(new.name, after)
    if resolution.of_empty_pools or (own and not siblings.ledger.booted):
        own = _own_faults(new.name, resolution.once_booted)
    if own and not written.layer.faults:
        return Judgement(own, advise(*written.layer.warnings))

    warnings = advise(*written.layer.warnings) + warn(WarningKind.MISSING_TARGET, *outcome.missing_targets)
    if not outcome.faults:
        warnings += advise(*resolution.cautions.get(new.name, ()))
    warnings += advise(*siblings.idle_keys(cluster.catalog, written.layer))
    warnings += warn(WarningKind.LEFT_OUT, *outcome.faults)
    warnings += siblings.stalled_policies(cluster, after) if with_plan else ()
    if written.has_expired(siblings.now):
        warnings += advise(Finding("spec.expiresAt", "is in the past, so the override has no effect"))
    elif outcome.written.has_expired(siblings.now):
        message = "counts from the object's creation, and is over; write a longer time, or create another"
        warnings += advise(Finding("spec.expiresAfter", message))
    if written.layer.level is Level.QUEUE:
        warnings += advise(*_likely_typos(written, siblings))
    warnings += warn(WarningKind.TIE, *sorted(resolution.ties.get(new.name, ())))
    if after.faults:
        warnings += warn(WarningKind.STALL, f"its BrokerCluster is invalid: {after.faults[0]}")
    elif with_plan:
        warnings += siblings.plan(cluster, cluster, resolution.overrides)
    return Judgement([], warnings)


def _likely_typos(override: Override, siblings: Siblings) -> Iterator[Finding]:
    """Only the brokers know the queues that no policy names."""
    declared = {policy.subject for policy in siblings.policies if not policy.is_pattern}
    for queue in sorted(override.layer.scope - declared)[:MAX_SEARCHES]:
        if close := nearest(queue, declared):
            message = f"no QueuePolicy names {queue}, so it may not exist; did you mean {close[0]}?"
            yield Finding("spec.target.queues", message)


def _own_faults(name: str, desired: Desired) -> list[Finding]:
    """The faults among keys that the override sets itself. They hold whatever it inherits."""
    outcome = desired.overrides[name]
    own_keys = outcome.written.layer.values.keys()
    return [fault for fault in outcome.faults if fault.keys and set(fault.keys) <= own_keys]


def _wrong_after_any_commit(new: Manifest, written: Override, cluster: Cluster) -> list[Finding]:
    """The same commit may raise the cluster's version, and add to its allowUnknownKeys."""
    if not written.layer.faults:
        return []
    faults = _wrong_under_any_glob(new, cluster)
    versions = cluster.engine.versions
    later = versions[versions.index(cluster.catalog.version) + 1 :]
    upgraded = (replace(cluster, catalog=cluster.engine.catalog(version)) for version in later)
    if not faults or any(not _wrong_under_any_glob(new, version) for version in upgraded):
        return []
    return list(dict.fromkeys([*written.layer.faults, *faults]))


def _wrong_under_any_glob(new: Manifest, cluster: Cluster) -> list[Finding]:
    """A typo is a fault too, although a glob would allow it."""
    catalog = cluster.catalog
    layer = read_override(new.name, new.spec, cluster).layer
    if layer.level is Level.QUEUE:
        return list(layer.faults)
    faults = layer.faults
    unknown = [fault for fault in faults if len(fault.keys) == 1 and catalog.find(fault.keys[0]) is None]
    if typos := [fault for fault in unknown[:MAX_SEARCHES] if is_mistake(catalog, fault.keys[0])]:
        return typos
    allowing_all = replace(cluster, spec=cluster.spec.model_copy(update={"allow_unknown_keys": ["*"]}))
    return list(read_override(new.name, new.spec, allowing_all).layer.faults)
