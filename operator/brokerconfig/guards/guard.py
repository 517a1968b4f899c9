"""Reads a cluster afresh, has the request judged, and records an eviction before it passes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from brokerconfig.brokers import last_valid
from brokerconfig.brokers.observe.snapshots import Snapshot, SnapshotReader
from brokerconfig.brokers.observe.targets import targets
from brokerconfig.config.clusters import Cluster, try_cluster
from brokerconfig.config.features import image_too_old
from brokerconfig.engines.interface import Admin, Engine
from brokerconfig.guards import eviction, scale_down
from brokerconfig.guards.surveying import Surveyor
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.topology import NewImage, ScaleDown
from brokerconfig.resources.queues.stalls import with_policies
from brokerconfig.state.store import store_ledger

_ATTEMPTS = 2


class EvictionRequest(NamedTuple):
    cluster: ClusterKey
    pod: str
    dry_run: bool = False
    precondition: tuple[str, str] = ("", "")
    """The pod's uid and resource version, if the eviction names them."""


class _Subject(NamedTuple):
    key: ClusterKey
    cluster: Cluster
    snapshot: Snapshot
    now: datetime


@dataclass
class Guard:
    """Each method returns why the request is refused, or "". The caller lets it pass on an exception."""

    client: KubeClient
    cache: Cache
    platforms: Platforms
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    connect: Callable[[Engine], Admin] = lambda engine: engine.admin()

    def __post_init__(self) -> None:
        self._surveyors: dict[ClusterKey, tuple[object, Surveyor]] = {}

    async def review_scale_down(self, change: ScaleDown) -> str:
        if (subject := await self._read(change.cluster)) is None:
            return ""
        cluster, nodes = subject.cluster, subject.snapshot.topology.nodes(subject.cluster)
        is_in_a_pool = any(node.name in change.pods for node in nodes)
        if not is_in_a_pool or scale_down.stops_the_cluster(cluster, nodes, change):
            return ""
        seen, stranded = await self._survey(subject, change.pods)
        if not _has_booted(subject, seen):
            return ""
        return scale_down.refusal(cluster, subject.snapshot.stored.ledger, seen, change, stranded)

    async def review_image(self, change: NewImage) -> str:
        """Holding the roll is not enough: a pod that is lost for any reason comes back on the new image."""
        subject = await self._read(change.cluster)
        if subject is None or (features := subject.cluster.engine.features) is None:
            return ""
        snapshot, pools = subject.snapshot, subject.cluster.spec.pools
        is_in_a_pool = any(pool.stateful_set == change.workload for pool in pools)
        # An image that serves is new enough, whatever its tag says.
        if not is_in_a_pool or any(pod.ready and pod.image == change.image for pod in snapshot.pods.values()):
            return ""
        why = image_too_old(features, change.image, snapshot.stored.ledger.levels_to_support)
        return why and f"{snapshot.topology.workload_kind} {change.workload}: {why}"

    async def review_eviction(self, request: EvictionRequest) -> str:
        why = "another disruption may have begun"
        for _ in range(_ATTEMPTS):
            try:
                why = await self._admit(request)
                break
            except Conflict:
                continue
        return why and f"BrokerCluster {request.cluster.name} cannot spare {request.pod} now: {why}"

    def forget(self, key: ClusterKey) -> None:
        self._surveyors.pop(key, None)

    async def _admit(self, request: EvictionRequest) -> str:
        """Raises Conflict if another eviction, or a pass, has written the ledger since it was read."""
        if (subject := await self._read(request.cluster)) is None:
            return ""
        cluster, stored = subject.cluster, subject.snapshot.stored
        names = [node.name for node in subject.snapshot.topology.nodes(cluster)]
        pod = subject.snapshot.pods.get(request.pod)
        if pod is None or pod.name not in names or len(names) == 1 or eviction.is_down(pod):
            return ""
        if eviction.is_our_restart(stored.ledger, pod.name, request.precondition):
            return ""
        seen, _ = await self._survey(subject, [pod.name])
        if not _has_booted(subject, seen) or eviction.is_out_of_service(seen, pod):
            return ""
        if why := eviction.refusal(cluster, stored.ledger, seen, pod):
            return why
        ledger = eviction.recorded(stored.ledger, seen, pod)
        if ledger != stored.ledger and not request.dry_run:
            await store_ledger(self.client, request.cluster, stored, ledger)
        return ""

    async def _read(self, key: ClusterKey) -> _Subject | None:
        """None unless there is such a cluster, in pools."""
        now, reader = self.clock(), SnapshotReader(self.client, self.cache, key, fresh=True)
        cluster = try_cluster(await reader.cluster())
        if cluster is None or cluster.is_external:
            return None
        snapshot = await self._snapshot(reader, cluster)
        # An invalid spec may not say which pools exist, or how to reach them.
        if cluster.faults and (earlier := last_valid.cluster(cluster, snapshot.stored.ledger)):
            cluster, snapshot = earlier, await self._snapshot(reader, earlier)
        return _Subject(key, cluster, snapshot, now)

    async def _snapshot(self, reader: SnapshotReader, cluster: Cluster) -> Snapshot:
        workloads = self.platforms.of_pools.for_pass(self.client, reader.key, uncached=True)
        return await reader.snapshot(workloads, self.connect(cluster.engine), cluster, ())

    async def _survey(
        self, subject: _Subject, leaving: Collection[str]
    ) -> tuple[Observation, Mapping[str, str]]:
        key, cluster, snapshot, now = subject
        # What an admin has timed, such as how long a broker has taken sends, is void after any restart.
        processes = cluster.engine.name, {(pod.uid, pod.restarts) for pod in snapshot.pods.values()}
        if key not in self._surveyors or self._surveyors[key][0] != processes:
            self._surveyors[key] = processes, Surveyor(self.connect(cluster.engine))
        asked = targets(cluster, snapshot, None, self.platforms.grants(key.namespace))
        seen = Observation(now, snapshot.topology, snapshot.pods, uncached=True)
        seen, stranded = await self._surveyors[key][1].survey(cluster, snapshot, asked, seen, leaving)
        return replace(seen, health=with_policies(seen.health, self.cache.policies.under(key))), stranded


def _has_booted(subject: _Subject, seen: Observation) -> bool:
    """The ledger does not know yet if it is lost, or if the adoption is suspended or has an invalid spec."""
    return subject.snapshot.stored.ledger.booted or bool(seen.reports)
