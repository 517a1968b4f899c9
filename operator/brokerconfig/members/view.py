"""What a pass knows of a cluster. A view never changes: a step of planning returns another one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, Self, TypeVar

from brokerconfig.api.problems import Event, Problem, whole
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.merging import Wanted
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import BrokerHealth, HealthState, LogReading, Report, Unreached
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.topology import Pod, PodTemplate
from brokerconfig.state.ledger import BrokerEntry, Ledger, Restart


@dataclass(frozen=True, slots=True, eq=False)
class Broker:
    """All that is known of one broker. It equals the broker of the same name in any other view."""

    wanted: Wanted
    entry: BrokerEntry
    template: PodTemplate
    config_map: str
    pod: Pod | None
    report: Report | None
    health: BrokerHealth | None
    log: LogReading

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Broker) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def node(self) -> Node:
        return self.wanted.node

    @property
    def name(self) -> str:
        return self.wanted.node.name

    @property
    def will_mount(self) -> bool:
        """The broker's next pod starts on our file."""
        return self.template.mounted == self.config_map

    @property
    def mounts(self) -> bool:
        return self.pod.mounted == self.config_map if self.pod else self.will_mount

    @property
    def active_pod(self) -> Pod | None:
        """The pod, unless it is terminating."""
        return None if self.pod is None or self.pod.terminating else self.pod

    @property
    def pending_restart(self) -> Restart | None:
        """The restart, until its old pod has stopped."""
        return None if self.entry.restart is None or self.entry.restart.begun else self.entry.restart

    @property
    def unreached(self) -> Unreached | None:
        return self.health.unreached if self.health else None

    @property
    def crashing(self) -> bool:
        return self.active_pod is not None and self.active_pod.crashing

    @property
    def serving(self) -> bool:
        return self.report is not None and self.has_state(HealthState.SERVING)

    @property
    def has_failed_storage(self) -> bool:
        return bool(self.report and self.active_pod and self.health and self.health.failed_storage)

    @property
    def running_marker(self) -> str | None:
        if self.report is None or self.report.marker is None:
            return None
        return self.entry.aliases.get(self.report.marker, self.report.marker)

    @property
    def template_outdated(self) -> bool:
        return self.pod is not None and self.template.revision not in ("", self.pod.template)

    def has_state(self, health_state: HealthState) -> bool:
        return self.health is not None and self.health.state is health_state

    def problem(self, reason: Reason, message: str) -> Problem:
        # An external broker is named by its id, and a number alone would not read as a name.
        subject = self.name if self.node.pool else f"broker {self.name}"
        return Problem(reason, f"{subject} {message}", whole([self.name]))


@dataclass(frozen=True, slots=True, eq=False)
class ComparedBroker(Broker):
    differences: Mapping[str, Value | None]
    """The keys that only a restart can apply, with their wanted values."""
    lacks: Values
    """The queue keys among `differences`."""

    @property
    def restart_keys(self) -> tuple[str, ...]:
        """The differences that a restart may still remove."""
        return tuple(key for key in self.differences if key not in self.entry.shadowed)


B = TypeVar("B", bound=Broker, covariant=True)


@dataclass(frozen=True, slots=True)
class View(Generic[B]):
    cluster: Cluster
    seen: Observation
    bootstrap: Bootstrap
    ledger: Ledger
    brokers: Sequence[B]

    @property
    def now(self) -> datetime:
        return self.seen.now

    def broker(self, name: str) -> B:
        return next(broker for broker in self.brokers if broker.name == name)

    def with_ledger(self, ledger: Ledger) -> Self:
        brokers = [
            broker if (entry := ledger.brokers[broker.name]) is broker.entry else replace(broker, entry=entry)
            for broker in self.brokers
        ]
        return replace(self, ledger=ledger, brokers=brokers)

    def with_entries(self, entries: Iterable[BrokerEntry]) -> Self:
        return self.with_ledger(self.ledger.with_entries(entries))

    def with_entry(self, entry: BrokerEntry) -> Self:
        return self if entry is self.ledger.brokers[entry.node.name] else self.with_entries([entry])


ClusterView = View[Broker]


@dataclass(frozen=True, slots=True)
class ComparedView(View[ComparedBroker]):
    """The view once live keys are planned, and it is thus known what takes a restart."""

    revision: str
    awaited: Sequence[Problem]
    """What is missing or under way. The revision is incomplete, and no restart begins, until that is over."""


@dataclass(frozen=True, slots=True)
class NeedsUncached:
    """The step's decision counts only if the observation was uncached."""


Notice = Problem | Event | NeedsUncached | datetime
"""What a step has to say besides its result. A time asks for another pass then."""
