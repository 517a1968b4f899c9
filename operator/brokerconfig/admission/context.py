"""What an object is judged against, and the judgement."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from brokerconfig.admission import approvals
from brokerconfig.admission.warnings import AdmissionWarning, WarningKind, advise, of_plan, warn
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import flatten
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config import merging
from brokerconfig.config.clusters import Cluster, try_cluster
from brokerconfig.config.desired import Desired, resolve
from brokerconfig.config.layers import Layer
from brokerconfig.config.queue_overrides import queue_overrides
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.manifests.objects import POLICY
from brokerconfig.plans.brokers import plan_edit
from brokerconfig.plans.declared_users import UserSetting
from brokerconfig.plans.dry_run import Specs, resume
from brokerconfig.plans.model import Change
from brokerconfig.plans.queues import policies_in_force
from brokerconfig.platforms.topology import NewTemplate, Pod, Topology
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.policies import values_of
from brokerconfig.resources.queues.stalls import misfits
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of

log = logging.getLogger(__name__)


class QueueFacts(NamedTuple):
    """What the cluster's own spec means for every queue."""

    reserved: Collection[str]
    """The names that the brokers keep for themselves."""
    inherited: Values


@dataclass(slots=True)
class ReviewCache:
    """The last results, because thousands of policies or users in a row usually share one cluster.

    Those who share a cache must have the same ledger.
    """

    cluster: Cluster | None = None
    queue_context: tuple[object, QueueContext] | None = None
    """After the inputs that it follows from."""
    user_setting: tuple[object, UserSetting] | None = None
    queue_facts: tuple[QueueContext, QueueFacts] | None = None
    """After the context that has the same inputs."""
    policy_keys: tuple[Sequence[PolicyManifest], set[str]] | None = None
    """The keys that these policies write."""


@dataclass(frozen=True, slots=True)
class Siblings:
    """The present state of the cluster that an object belongs to."""

    now: datetime
    topology: Topology
    cluster: Manifest | None = None
    overrides: Sequence[Manifest] = ()
    ledger: Ledger = field(default_factory=Ledger)
    policies: Sequence[PolicyManifest] = ()
    pods: Mapping[str, Pod] = field(default_factory=dict)
    cache: ReviewCache = field(default_factory=ReviewCache)
    is_stand_in: bool = False
    """Only the cluster's engine and version are known."""

    def readable_cluster(self) -> Cluster | None:
        if (last := self.cache.cluster) is None or last.manifest != self.cluster:
            last = self.cache.cluster = try_cluster(self.cluster)
        return last

    def nodes(self, cluster: Cluster) -> list[Node]:
        return self.topology.expected(cluster, self.ledger).nodes(cluster)

    def queue_context(self, cluster: Cluster) -> QueueContext:
        """Includes what queues inherit by the specs. Nodes are assumed only if each holds its own queues."""
        if known := self.cached_context(cluster):
            return known
        if self.is_stand_in:
            context = QueueContext.of(cluster, [])
        else:
            context = self._context_with(cluster, self.resolve(cluster, self.nodes(cluster)))
        if not (self.is_stand_in or cluster.engine.queues.restart_keys):
            # How many replicas fit is unknown while a pool is absent or stopped.
            nodes = self.topology.nodes(cluster)
            is_whole = len({node.pool for node in nodes}) == len(cluster.spec.pools)
            context = replace(context, nodes=nodes if is_whole else [])
        self.cache.queue_context = self._inputs(cluster), context
        return context

    def cached_context(self, cluster: Cluster) -> QueueContext | None:
        last = self.cache.queue_context
        return last[1] if last and last[0] == self._inputs(cluster) else None

    def queue_facts(self, cluster: Cluster, context: QueueContext) -> QueueFacts:
        """`context` is from `queue_context`."""
        if (last := self.cache.queue_facts) is None or last[0] is not context:
            facts = QueueFacts(
                context.rules.reserved(cluster.name, self.nodes(cluster), merging.flatten(cluster.layers)),
                context.rules.inherited(cluster.catalog.version, cluster.layers[0].values),
            )
            last = self.cache.queue_facts = context, facts
        return last[1]

    def user_setting(self, cluster: Cluster) -> UserSetting:
        if (setting := self.cached_setting(cluster)) is None:
            setting = UserSetting.of(cluster, self.resolve(cluster, self.nodes(cluster)))
            self.cache.user_setting = self._inputs(cluster), setting
        return setting

    def cached_setting(self, cluster: Cluster) -> UserSetting | None:
        last = self.cache.user_setting
        return last[1] if last and last[0] == self._inputs(cluster) else None

    def _inputs(self, cluster: Cluster) -> object:
        """All that the two depend on, but the ledger. The time counts, as an override may expire."""
        second = self.now.replace(microsecond=0) if self.overrides else None
        overrides = [(found.name, found.spec) for found in self.overrides]
        return cluster.manifest.id, cluster.manifest.spec, overrides, self.topology, second, self.is_stand_in

    def resolve(self, cluster: Cluster, nodes: Sequence[Node]) -> Desired:
        return resolve(cluster, self.overrides, nodes, self.ledger, self.now)

    def overridden_keys(self, cluster: Cluster, queue: str) -> dict[str, str]:
        """Each of the queue's keys that an override sets, with that override's name."""
        if not any(
            queue in ((found.spec.get("target") or {}).get("queues") or ()) for found in self.overrides
        ):
            return {}
        overrides = queue_overrides(self.resolve(cluster, self.nodes(cluster)), self.now)
        return {
            key: found.name for found in reversed(overrides) if queue in found.queues for key in found.values
        }

    def idle_keys(self, catalog: Catalog, layer: Layer) -> Iterator[Finding]:
        """Keys that act only through a queue's key, which no policy sets."""
        for name in layer.values:
            through = key.acts_through if (key := catalog.find(name)) else ""
            if through and through not in self._policy_keys():
                message = (
                    f"does nothing unless a queue has {through}; no QueuePolicy sets that, though a "
                    "reassignment does"
                )
                yield Finding(layer.paths[name], message)

    def _policy_keys(self) -> set[str]:
        if (last := self.cache.policy_keys) is None or last[0] is not self.policies:
            configs = (flatten(policy.spec.get("config") or {}, "").entries for policy in self.policies)
            last = self.cache.policy_keys = self.policies, {key for entries in configs for key, _ in entries}
        return last[1]

    def _context_with(self, cluster: Cluster, desired: Desired) -> QueueContext:
        return replace(QueueContext.of(cluster, self.nodes(cluster)), inherited=passed_on(cluster, desired))

    def stalled_policies(self, cluster: Cluster, desired: Desired) -> Iterator[AdmissionWarning]:
        """The policies whose queues the brokers could not hold with this configuration."""
        context = self._context_with(cluster, desired)
        for id, objection in misfits(context, self.policies):
            yield from warn(WarningKind.STALL, objection, about=(POLICY, id))

    def refused_policies(self, earlier: Cluster, cluster: Cluster, after: Desired) -> Iterator[str]:
        """The policies whose keys the brokers accept now, but will refuse after the edit."""
        before = self.resolve(earlier, self.nodes(earlier)) if self.policies else after
        now, later = self._context_with(cluster, before), self._context_with(cluster, after)
        if now.inherited == later.inherited:
            return
        policy_set, refusals = policies_in_force(later, self.policies), {}
        for queue in policy_set.names:
            if owner := choose_owner(policy_set.claimants(queue), ""):
                values = {**values_of(policy_set.patterns_on(queue, owner)), **owner.values}
                if (why := later.refusal(values)) and not now.refusal(values):
                    refusals[owner.id] = why
        if refusals:
            why = next(iter(refusals.values()))
            yield f"the brokers may then refuse any edit of QueuePolicy {some_of(refusals)}: {why}"

    def plan(
        self,
        earlier: Cluster,
        cluster: Cluster,
        overrides: Sequence[Manifest],
        template: NewTemplate | None = None,
    ) -> list[AdmissionWarning]:
        """The plan of an edit from `earlier` and the present overrides to these specs.

        A pool's template hash also changes with its replicas, so only a `template` counts as a new one.
        """
        if cluster.is_external and not self.ledger.external:
            return []  # what its brokers run is unknown until the operator has asked them
        # No such edit changes a queue's restart keys, and there may be thousands of queues.
        ledger = replace(self.ledger, queues={})
        before = Specs(earlier, self.overrides, self.topology.expected(earlier, ledger))
        topology = self.topology.expected(cluster, ledger)
        topology = topology.with_new_template(template) if template else topology
        after = Specs(cluster, overrides, topology, self.policies)
        try:
            brokers = resume(before, ledger if ledger.brokers else None, self.pods, self.now)
            if not brokers.ledger.brokers:
                return []
            plan = plan_edit(before, after, brokers, self.now)
            return [*approvals.of_edit(cluster.manifest, earlier.manifest, plan.revision), *of_plan(plan)]
        except Exception as error:
            # The edit may be the way out of what the planner fails on. The error's text may quote a secret.
            log.error("planning an edit of %s failed with %s", cluster.name, type(error).__name__)
            return advise("the edit is valid, but its effect could not be planned; see the operator's log")


@dataclass(slots=True)
class Judgement:
    faults: list[Finding] = field(default_factory=list)
    warnings: list[AdmissionWarning] = field(default_factory=list)
    changes: Sequence[Change] = ()
    """What the edit of a QueuePolicy will do. `warnings` names these too."""
