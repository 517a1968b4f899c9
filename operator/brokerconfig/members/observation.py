"""All that one pass has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.secrets import Secrets
from brokerconfig.engines.closing import ReplicaGroups
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.features import Levels, highest
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Health, LogReading, Report
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.volumes import Volume
from brokerconfig.platforms.topology import Pod, Topology

UNKNOWN = "(another value)"
"""In a dry run's `Report.started`: a value that is only known to differ from the wanted one."""


@dataclass(frozen=True, slots=True)
class Observation:
    now: datetime
    topology: Topology
    pods: Mapping[str, Pod] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """What the ConfigMaps hold, by file name."""
    reports: Mapping[str, Report] = field(default_factory=dict)
    silences: Mapping[str, str] = field(default_factory=dict)
    """Why a pod that was asked gave no report."""
    health: Health = field(default_factory=Health)
    logs: Mapping[str, LogReading] = field(default_factory=dict)
    secrets: Secrets = field(default_factory=dict)
    delivered: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """What the pools' own Secrets hold, by entry name."""
    probes: Mapping[str, str] = field(default_factory=dict)
    """For each broker that is trying a live value: why it does not serve, or "" if it does."""
    certificates: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By broker and listener: the served certificate's fingerprint. Read only after a rotation."""
    reloaded: Mapping[str, datetime] = field(default_factory=dict)
    """When this process last had each broker read its files again."""
    unseen_repairs: frozenset[Slot] = frozenset()
    """Where the brokers accepted a repair of drift a while ago, and have never been seen to run it."""
    queues: Mapping[str, Values] | None = field(default_factory=dict)
    """Each owned queue's keys that take a restart; None until the policies have been read."""
    policies: Sequence[PolicyManifest] = ()
    losses: Sequence[tuple[Transitions, Sequence[Loss] | str]] = ()
    """What the brokers said that each change would delete, or why they could not."""
    replica_groups: ReplicaGroups = field(default_factory=dict)
    """Read only during a drain, on an engine with `Closing`."""
    dns_ttl: int | None = None
    """For how many seconds the cluster's DNS lets an answer be cached, if it has said."""
    forbidden: Sequence[Problem] = ()
    """The external brokers that the operator may not dial."""
    reservations: Reservations | Problem | None = None
    """What another operator keeps for itself on an external cluster, or why that is not known yet."""
    upgrade_validated: Levels = field(default_factory=dict)
    """The feature levels that the brokers have just said they would raise."""
    upgrade_refusal: Problem | None = None
    """Why they would not."""
    layout: Layout | Problem | None = None
    """Where the replicas are, or why that is unknown. It is read only if some may have to move."""
    replica_counts: Mapping[str, int] = field(default_factory=dict)
    """By queue: the number of replicas that its policy is changing it to."""
    uncached: bool = False
    """Nothing came from a cache, and the replicas were checked. Every restart decision needs this."""
    is_dry_run: bool = False
    """No broker was asked. The reports are derived from the ledger, so the ledger takes precedence."""

    @property
    def feature_levels(self) -> Levels | None:
        """The levels in force; None if no node tells them. A node may lag, so the highest counts."""
        told = [report.features.finalized for report in self.reports.values() if report.features]
        return highest(told) if told else None

    def volume_of(self, pod: str) -> Volume | None:
        """What the pod's start script reports of its volume, while it waits for the operator."""
        return self.logs[pod].volume if pod in self.logs else None
