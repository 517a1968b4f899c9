"""What a queue runs where its policy is held or stalled, so that an edit is previewed against that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.status import IDLE, STALLING, ConditionType
from brokerconfig.catalog.values import Value, same
from brokerconfig.resources.queues.ledger import frozen
from brokerconfig.resources.queues.policies import Policy

_AT_REST = STALLING | IDLE


@dataclass(frozen=True, slots=True)
class Running:
    """Where a queue differs from its policy's spec."""

    values: Mapping[str, Value | None] = field(default_factory=dict)
    adopting: frozenset[str] = frozenset()
    partitions: int | None = None
    replicas: int | None = None
    has_queue: bool = True
    """False if the policy has not got its queue yet."""
    is_drifted: bool = False

    def instead_of(self, before: Policy, after: Policy) -> Policy:
        """`before`, with the running value of each key and count that the edit changes or resumes."""
        edited = {
            key: value
            for key, value in self.values.items()
            if before.suspended or not same(before.values.get(key), after.values.get(key))
        }

        def count(declared: int | None, edited: int | None, running: int | None) -> int | None:
            return running if running and (declared != edited or before.suspended) else declared

        return replace(
            before,
            values={key: value for key, value in {**before.values, **edited}.items() if value is not None},
            partitions=count(before.partitions, after.partitions, self.partitions),
            replicas=count(before.replicas, after.replicas, self.replicas),
            suspended=False,
        )


AS_DECLARED = Running()


def of(manifest: PolicyManifest) -> Running:
    """Read from the policy's status, unless the status is for an earlier spec."""
    status = manifest.status
    if status.get("observedGeneration") != manifest.generation:
        return AS_DECLARED
    pending = status.get("pendingKeys") or ()
    running = Running(
        {found["key"]: frozen(found.get("running")) for found in pending},
        frozenset(found["key"] for found in pending if found.get("adopting")),
        is_drifted=manifest.is_true(ConditionType.DRIFTED),
    )
    reasons = {found.get("type"): found.get("reason") for found in status.get("conditions") or ()}
    # While work is under way, the counts are about to be the declared ones.
    if manifest.is_pattern or reasons.get(ConditionType.READY) not in _AT_REST:
        return running
    partitions, replicas = status.get("partitions"), status.get("replicas")
    return replace(running, partitions=partitions, replicas=replicas, has_queue=bool(partitions))
