"""Reads where the replicas are, on the passes that may have to move some."""

from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.members.observation import Observation
from brokerconfig.operations.moves.planning import needs_layout
from brokerconfig.state.ledger import Ledger


async def add_layout(admin: Admin, cluster: Cluster, ledger: Ledger, seen: Observation) -> Observation:
    if not needs_layout(cluster, ledger, seen):
        return seen
    try:
        return replace(
            seen, layout=await admin.layout(cluster.engine.queues.catalog(cluster.catalog.version))
        )
    except UnreachableError as error:
        reason = Reason.UNSUPPORTED if isinstance(error, UnsupportedError) else Reason.BROKER_UNREACHABLE
        return replace(seen, layout=Problem(reason, f"replicas cannot be moved: {error}", frozenset()))
