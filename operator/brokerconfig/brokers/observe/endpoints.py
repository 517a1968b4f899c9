"""What the resource kinds are told of the brokers that a pass has seen."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.observations import Feature
from brokerconfig.engines.targets import Target
from brokerconfig.members.observation import Observation
from brokerconfig.resources.queues.context import inherited_from
from brokerconfig.resources.registry import Endpoints
from brokerconfig.state.ledger import Ledger


def endpoints(cluster: Cluster, ledger: Ledger, answering: Sequence[Target], seen: Observation) -> Endpoints:
    reports = (seen.reports[target.node.name] for target in answering)
    # A broker that tells no key would seem to run the catalog's defaults.
    told = (
        report.effective for report in reports if report.effective or Feature.BROKER_KEYS not in report.limits
    )
    found = Endpoints(
        ledger.cluster_id, answering, inherited_from(cluster, told), seen.topology.nodes(cluster)
    )
    if not cluster.is_external:
        return found
    causes = [*seen.topology.awaited(cluster), *(() if answering else seen.forbidden)]
    if not answering:
        causes += (Problem(Reason.BROKER_UNREACHABLE, why) for why in seen.silences.values())
    found = replace(found, is_recorded=seen.topology.cluster_id == ledger.cluster_id)
    if isinstance(seen.reservations, Problem):
        causes.append(seen.reservations)
    else:
        found = replace(found, reservations=seen.reservations)
    return replace(found, targets=(), outage=replace(causes[0], slots=None)) if causes else found
