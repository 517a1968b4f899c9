"""Asks an external cluster for its active controller. Only the status needs that, so the call may fail."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic

from kafka.protocol.admin import DescribeQuorumRequest

from brokerconfig.engines.kafka.admin import surveying
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.observations import Health, Report, UnreachableError

# A call that fails may take seconds, or leave a line in the brokers' audit log.
_AFTER_FAILURE = 180.0


class ControllerLookup:
    def __init__(self) -> None:
        self._next_try = 0.0

    async def add_to(
        self, health: Health, peers: Sequence[KafkaPeer], reports: Mapping[str, Report]
    ) -> Health:
        if not health.members or monotonic() < self._next_try:
            return health
        connection, keys = peers[0].connection, reports[peers[0].node.name].effective
        leader, voters = -1, frozenset[int]()
        try:
            if await connection.serves(DescribeQuorumRequest):
                quorum = await surveying.read_quorum(connection)
                leader, voters = quorum.leader, quorum.voters
            # Under KRaft, and on the way there, Metadata names a broker at random.
            elif keys.get("zookeeper.connect") and not keys.get("zookeeper.metadata.migration.enable"):
                leader = (await surveying.read_metadata(connection, ())).controller_id
        except UnreachableError:
            self._next_try = monotonic() + _AFTER_FAILURE
        return (
            replace(health, leader=str(leader), voters=[*map(str, sorted(voters))]) if leader >= 0 else health
        )
