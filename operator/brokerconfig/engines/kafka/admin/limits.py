"""Finds out what an external cluster lacks or forbids, and remembers that for minutes."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Set
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

from kafka.protocol.admin import (
    AlterClientQuotasRequest,
    AlterPartitionReassignmentsRequest,
    DescribeClientQuotasRequest,
    DescribeLogDirsRequest,
    IncrementalAlterConfigsRequest,
)

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin import altering, describing, surveying
from brokerconfig.engines.kafka.admin.discards import groups
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import (
    lacks_acl,
    read_operations,
    require_allowed,
    require_calls,
)
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, explain
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX, THROTTLED_REPLICAS
from brokerconfig.engines.observations import Feature, UnreachableError, UnsupportedError

T = TypeVar("T")

_REMEMBERED_FOR = 180.0
_EXACT_NAME = 0
# The call that changes each feature, and the operation on the cluster that it needs.
_WRITES = {
    Feature.BROKER_KEYS: (IncrementalAlterConfigsRequest, "AlterConfigs"),
    Feature.LOG_LEVELS: (IncrementalAlterConfigsRequest, "AlterConfigs"),
    Feature.QUOTAS: (AlterClientQuotasRequest, "AlterConfigs"),
    Feature.REPLICA_CHANGES: (AlterPartitionReassignmentsRequest, "Alter"),
}


@dataclass(slots=True)
class _Known:
    since: float
    unreadable: dict[Feature, str] = field(default_factory=dict)
    unwritable: dict[Feature, str] = field(default_factory=dict)
    is_probed: bool = False


class LimitWatch:
    """Each broker is asked for itself. A broker in a pool has no limits: a refusal there is a fault."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, Endpoint], _Known] = {}

    async def limits(self, peer: KafkaPeer, may_validate: bool = False) -> Mapping[Feature, str]:
        """Only reads, unless the ACLs are hidden and `may_validate` allows a validate-only request."""
        if not peer.is_external:
            return {}
        known = self._about(peer)
        if not known.is_probed:
            for feature, probe in _PROBES.items():
                # A probe with no answer proves nothing, and must not cost the broker its report.
                with contextlib.suppress(UnreachableError):
                    await self.read(peer, feature, probe)
            with contextlib.suppress(UnreachableError):
                known.unwritable |= await _unwritable(peer, may_validate)
            known.is_probed = True
        found = known.unwritable | known.unreadable
        if why := found.get(Feature.BROKER_KEYS):
            found.setdefault(
                Feature.REPLICA_CHANGES, f"they need a throttle, which is a broker key, and {why}"
            )
        return found

    async def read(self, peer: KafkaPeer, feature: Feature, call: Callable[[KafkaPeer], Awaitable[T]]) -> T:
        """Raises UnsupportedError. Once the broker has refused, it is not asked for a while."""
        if not peer.is_external:
            return await call(peer)
        known = self._about(peer)
        if feature in known.unreadable:
            raise UnsupportedError(known.unreadable[feature])
        try:
            return await call(peer)
        except UnsupportedError as error:
            known.unreadable[feature] = str(error)
            raise

    def note_refused_write(self, peer: KafkaPeer, feature: Feature, why: str) -> None:
        if peer.is_external:
            self._about(peer).unwritable[feature] = why

    def _about(self, peer: KafkaPeer) -> _Known:
        now = monotonic()
        self._known = {
            key: known for key, known in self._known.items() if now - known.since < _REMEMBERED_FOR
        }
        return self._known.setdefault((peer.node.id, peer.connection.endpoint), _Known(now))


async def _unwritable(peer: KafkaPeer, may_validate: bool) -> dict[Feature, str]:
    allowed = await read_operations(peer.connection)
    denied: Set[str] = {"Alter", "AlterConfigs"} - allowed if allowed else set()
    if not allowed and may_validate and await peer.connection.serves(IncrementalAlterConfigsRequest):
        kind, name = describing.BROKER_RESOURCE, str(peer.node.id)
        if await altering.send(peer.connection, kind, name, {}, validate_only=True) == explain(
            CLUSTER_DENIED
        ):
            denied = {"AlterConfigs"}
    found = {}
    for feature, (request, operation) in _WRITES.items():
        try:
            await require_calls(peer.connection, request)
        except UnsupportedError as error:
            found[feature] = str(error)
        if operation in denied:
            found.setdefault(feature, lacks_acl(operation))
    return found


async def _probe_quotas(connection: KafkaConnection) -> None:
    await require_calls(connection, DescribeClientQuotasRequest)
    one_client = [("client-id", _EXACT_NAME, "brokerconfig")]
    reply = await connection.call(DescribeClientQuotasRequest, components=one_client, strict=True)
    require_allowed(reply, "DescribeConfigs")


async def _probe_sizes(connection: KafkaConnection) -> None:
    await require_calls(connection, DescribeLogDirsRequest)
    surveying.log_directories(await connection.call(DescribeLogDirsRequest, topics=[]))


_PROBES: Mapping[Feature, Callable[[KafkaPeer], Awaitable[object]]] = {
    Feature.BROKER_KEYS: lambda peer: describing.describe_entries(peer, sorted(THROTTLED_REPLICAS)),
    Feature.LOG_LEVELS: lambda peer: describing.read_levels(peer, [f"{LOGGER_PREFIX}root"]),
    Feature.QUOTAS: lambda peer: _probe_quotas(peer.connection),
    Feature.REPLICA_CHANGES: lambda peer: surveying.read_moves(peer.connection),
    Feature.LOG_SIZES: lambda peer: _probe_sizes(peer.connection),
    Feature.CONSUMER_GROUPS: lambda peer: groups.require_sight_of_all_groups(peer.connection),
}
