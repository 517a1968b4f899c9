"""While the spec is invalid, planning uses the specs and the brokers of the last valid pass.

So a restart in flight is still followed and rolled back. Overrides still expire, and the status still reports
each broker.
"""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerState, BrokerStatus
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.members.observation import Observation
from brokerconfig.state.ledger import Ledger


def cluster(present: Cluster, ledger: Ledger) -> Cluster | None:
    """None if the ledger has no spec that this operator can read. `suspend` is always the present one."""
    if ledger.valid_spec is None:
        return None
    spec = {**ledger.valid_spec, "suspend": present.spec.suspend}
    try:
        earlier = read_cluster(replace(present.manifest, spec=spec))
    except InvalidSpecError:
        return None
    return None if earlier.faults or earlier.engine is not present.engine else earlier


def awaits_restart(present: Cluster, ledger: Ledger) -> bool:
    """A move from pools to `external` must not abandon a restart, or the values that are held for it."""
    return present.is_external and ledger.has_restart()


def overrides(present: Sequence[Manifest], ledger: Ledger) -> list[Manifest]:
    """Deleting an override still takes effect. Adding or editing one waits for a valid spec."""
    return [
        replace(override, spec=ledger.overrides[override.name])
        for override in present
        if override.name in ledger.overrides
    ]


def observation(seen: Observation, ledger: Ledger) -> Observation:
    """The observation without the pods that were added since the last valid pass."""
    return replace(
        seen,
        topology=seen.topology.without_new_nodes(ledger),
        pods={name: pod for name, pod in seen.pods.items() if name in ledger.brokers},
        reports={name: report for name, report in seen.reports.items() if name in ledger.brokers},
    )


def unchecked_brokers(present: Cluster, seen: Observation) -> list[BrokerStatus]:
    """Without a valid spec, the status can still say which brokers are running."""
    names = dict.fromkeys(node.name for node in seen.topology.nodes(present))
    return [BrokerStatus(name=name, state=_state(name, seen)) for name in names]


def _state(name: str, seen: Observation) -> BrokerState:
    if (pod := seen.pods.get(name)) and pod.crashing:
        return BrokerState.FAILED
    return BrokerState.UNCHECKED if name in seen.reports else BrokerState.UNREACHABLE
