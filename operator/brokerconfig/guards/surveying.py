"""Asks a cluster's brokers within the time that a webhook has. Any replica does, leader or not."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import Health, Report
from brokerconfig.engines.targets import Target
from brokerconfig.members.observation import Observation

_SURVEY_SECONDS = 10.0
_FIRST_READ_SECONDS = 4.0


class Surveyor:
    """For one set of broker processes. Its admin remembers what takes time to see, and no connection."""

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._lock = asyncio.Lock()

    async def survey(
        self,
        cluster: Cluster,
        snapshot: Snapshot,
        targets: Sequence[Target],
        seen: Observation,
        leaving: Collection[str],
    ) -> tuple[Observation, Mapping[str, str]]:
        """Adds the brokers' answers to `seen`. Also returns what the leaving ones would strand."""
        nodes = snapshot.topology.nodes(cluster)
        # An unready pod may be on a lost node, and would use up the time.
        ready = [target for target in targets if snapshot.pods[target.node.name].ready]
        try:
            async with asyncio.timeout(_SURVEY_SECONDS), self._lock:
                try:
                    answers = await self._read(cluster, ready, snapshot.cluster_id, leaving)
                    reports = {name: said for name, said in answers.items() if isinstance(said, Report)}
                    silences = {name: said for name, said in answers.items() if isinstance(said, str)}
                    if not reports:
                        return replace(
                            seen, silences=silences, health=Health(problem="no broker answers")
                        ), {}
                    health = await self._admin.health(nodes, uncached=True)
                    gone = [node for node in nodes if node.name in leaving]
                    stranded = self._admin.stranded(gone) if health.members else {}
                    return replace(seen, reports=reports, silences=silences, health=health), stranded
                finally:
                    await self._admin.close()
        except TimeoutError:
            problem = f"the brokers have not answered in {_SURVEY_SECONDS:g} s"
            return replace(seen, health=Health(problem=problem)), {}

    async def _read(
        self, cluster: Cluster, targets: Sequence[Target], cluster_id: str | None, leaving: Collection[str]
    ) -> Mapping[str, Report | str]:
        try:
            async with asyncio.timeout(_FIRST_READ_SECONDS):
                return await self._admin.read(targets, cluster.catalog, cluster_id)
        except TimeoutError:
            # A broker that hangs with its port open must not prevent its own eviction.
            staying = [target for target in targets if target.node.name not in leaving]
            return await self._admin.read(staying, cluster.catalog, cluster_id)
