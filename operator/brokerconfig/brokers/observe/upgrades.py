"""Asks the brokers whether they would raise the levels that `spec.features` still waits for."""

from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.features import above
from brokerconfig.engines.features import highest
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.members.observation import Observation
from brokerconfig.state.ledger import Ledger


async def validate_upgrade(admin: Admin, cluster: Cluster, ledger: Ledger, seen: Observation) -> Observation:
    told = [report.features for report in seen.reports.values() if report.features]
    wanted = above(cluster.features, highest([ledger.feature_levels, *(own.finalized for own in told)]))
    # The question is a write request, though it changes nothing.
    if cluster.spec.suspend or not (wanted and told) or any(above(wanted, own.supported) for own in told):
        return seen
    try:
        reason, why = Reason.REJECTED, await admin.validate_levels(wanted)
    except UnreachableError as error:
        reason = Reason.UNSUPPORTED if isinstance(error, UnsupportedError) else Reason.WAITING_FOR_SAFETY
        why = str(error)
    if why:
        return replace(seen, upgrade_refusal=Problem(reason, why, frozenset()))
    return replace(seen, upgrade_validated=wanted)
