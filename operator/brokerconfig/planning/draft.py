"""The working state of one plan. Each step of planning reads and adds to it; nothing here does I/O."""

from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.engines.live import Slot
from brokerconfig.engines.nodes import Founding, Node
from brokerconfig.engines.observations import LogReading, Member, Report, Standing
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.concerns import Concern, Note, whole
from brokerconfig.planning.ledger import BrokerEntry, Ledger
from brokerconfig.planning.merging import Wanted
from brokerconfig.planning.observation import Observation
from brokerconfig.planning.workloads import Pod, StatefulSet


@dataclass(slots=True, eq=False)
class Broker:
    """All that is known of one broker."""

    wanted: Wanted
    entry: BrokerEntry
    stateful_set: StatefulSet
    config_map: str
    pod: Pod | None
    report: Report | None
    member: Member | None
    log: LogReading
    differences: dict[str, Value | None] = field(default_factory=dict)
    """What only a restart can give it, with the wanted values."""
    handing_over: str = ""
    """What its eviction waits for."""
    lacks: dict[str, Value] = field(default_factory=dict)
    """The queue keys among its differences."""

    @property
    def node(self) -> Node:
        return self.wanted.node

    @property
    def name(self) -> str:
        return self.wanted.node.name

    @property
    def will_mount(self) -> bool:
        """Its next pod starts on our file."""
        return self.stateful_set.mounted == self.config_map

    @property
    def mounts(self) -> bool:
        return self.pod.mounted == self.config_map if self.pod else self.will_mount

    @property
    def crashing(self) -> bool:
        return self.pod is not None and self.pod.crashing and not self.pod.terminating

    @property
    def serving(self) -> bool:
        return self.report is not None and self.stands(Standing.SERVING)

    @property
    def has_failed_storage(self) -> bool:
        is_up = self.report is not None and self.pod is not None and not self.pod.terminating
        return is_up and self.member is not None and self.member.failed_storage

    @property
    def running_marker(self) -> str | None:
        if self.report is None or self.report.marker is None:
            return None
        return self.entry.aliases.get(self.report.marker, self.report.marker)

    @property
    def template_outdated(self) -> bool:
        return self.pod is not None and self.stateful_set.template not in ("", self.pod.template)

    def stands(self, standing: Standing) -> bool:
        return self.member is not None and self.member.standing is standing


@dataclass(slots=True)
class Draft:
    cluster: Cluster
    founding: Founding
    seen: Observation
    ledger: Ledger
    brokers: list[Broker]
    revision: str
    awaited: list[Concern]
    """The StatefulSets and Secrets without which the revision is not whole."""
    roll_held_by: Concern | None = None
    """Why no working broker may be restarted. Rollbacks, and restarts of failing brokers, go on."""
    concerns: list[Concern] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    to_fence: list[Pod] = field(default_factory=list)
    to_evict: list[Pod] = field(default_factory=list)
    to_relieve: list[Node] = field(default_factory=list)
    to_welcome: list[Node] = field(default_factory=list)
    readiness: dict[str, str] = field(default_factory=dict)
    """The new annotations for the readiness probes, by pod."""
    wants_thorough: bool = False
    wake_times: list[datetime] = field(default_factory=list)

    @property
    def now(self) -> datetime:
        return self.seen.now

    @property
    def settled(self) -> bool:
        return not self.awaited

    def held_for(self, broker: Broker) -> dict[str, Value]:
        """The live values that the turns in flight hold it at."""
        turns = (one.entry.turn for one in self.brokers if one.entry.turn)
        return {key: value for turn in turns for key, value in turn.held.get(broker.name, {}).items()}

    def concern(self, reason: Reason, message: str, slots: frozenset[Slot] | None = None) -> None:
        self.concerns.append(Concern(reason, message, slots))

    def concern_for(self, broker: Broker, reason: Reason, message: str) -> None:
        self.concern(reason, f"{broker.name} {message}", whole([broker.name]))

    def looked_thoroughly(self) -> bool:
        """Asks for a thorough look, and says whether this was one."""
        self.wants_thorough = True
        return self.seen.thorough
