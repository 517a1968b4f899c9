"""The working state of one plan. Each step of planning reads and adds to it; nothing here does I/O."""

from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.problems import Event, Problem, Slot, whole
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.merging import Wanted
from brokerconfig.engines.nodes import Bootstrap, Node
from brokerconfig.engines.observations import BrokerHealth, HealthState, LogReading, Report
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.topology import Pod, PodTemplate
from brokerconfig.state.ledger import BrokerEntry, Ledger


@dataclass(slots=True, eq=False)
class Broker:
    """All that is known of one broker."""

    wanted: Wanted
    entry: BrokerEntry
    template: PodTemplate
    config_map: str
    pod: Pod | None
    report: Report | None
    health: BrokerHealth | None
    log: LogReading
    differences: dict[str, Value | None] = field(default_factory=dict)
    """The keys that only a restart can apply, with their wanted values."""
    handing_over: str = ""
    """What the broker's eviction is waiting for."""
    lacks: dict[str, Value] = field(default_factory=dict)
    """The queue keys among `differences`."""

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
    def crashing(self) -> bool:
        return self.pod is not None and self.pod.crashing and not self.pod.terminating

    @property
    def serving(self) -> bool:
        return self.report is not None and self.has_state(HealthState.SERVING)

    @property
    def has_failed_storage(self) -> bool:
        is_up = self.report is not None and self.pod is not None and not self.pod.terminating
        return is_up and self.health is not None and self.health.failed_storage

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


@dataclass(slots=True)
class Draft:
    cluster: Cluster
    bootstrap: Bootstrap
    seen: Observation
    ledger: Ledger
    brokers: list[Broker]
    revision: str
    awaited: list[Problem]
    """The missing StatefulSets and Secrets. The revision is incomplete without them."""
    roll_held_by: Problem | None = None
    """Why no working broker may be restarted. Rollbacks, and restarts of failing brokers, go on."""
    problems: list[Problem] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    to_fence: list[Pod] = field(default_factory=list)
    to_evict: list[Pod] = field(default_factory=list)
    to_drain: list[Node] = field(default_factory=list)
    to_restore_leadership: list[Node] = field(default_factory=list)
    readiness: dict[str, str] = field(default_factory=dict)
    """The new annotations for the readiness probes, by pod."""
    wants_uncached: bool = False
    wake_times: list[datetime] = field(default_factory=list)

    @property
    def now(self) -> datetime:
        return self.seen.now

    @property
    def settled(self) -> bool:
        return not self.awaited

    def held_for(self, broker: Broker) -> dict[str, Value]:
        """The live values that restarts in flight impose on this broker."""
        restarts = (other.entry.restart for other in self.brokers if other.entry.restart)
        return {
            key: value for restart in restarts for key, value in restart.held.get(broker.name, {}).items()
        }

    def add_problem(self, reason: Reason, message: str, slots: frozenset[Slot] | None = None) -> None:
        self.problems.append(Problem(reason, message, slots))

    def add_problem_for(self, broker: Broker, reason: Reason, message: str) -> None:
        self.add_problem(reason, f"{broker.name} {message}", whole([broker.name]))

    def require_uncached(self) -> bool:
        """Requests an uncached observation, and returns whether the present one is uncached."""
        self.wants_uncached = True
        return self.seen.uncached
