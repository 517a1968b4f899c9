"""Adds a voter to the quorum, or removes one."""

import base64
import uuid
from collections.abc import Mapping

from kafka.protocol.api_message import ApiMessage

from brokerconfig.engines.kafka.admin.describing import describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.voters import schemas
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, explain
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.state import Quorum
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.quorums import AddVoter, RemoveVoter

_TIMEOUT = 5.0
_UNSUPPORTED_VERSION, _INVALID_REQUEST, _INCONSISTENT_CLUSTER_ID = 35, 42, 104
_DUPLICATE_VOTER, _VOTER_NOT_FOUND = 126, 127
_LASTING = (CLUSTER_DENIED, _UNSUPPORTED_VERSION, _INVALID_REQUEST, _INCONSISTENT_CLUSTER_ID)


class AddRaftVoterRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class AddRaftVoterResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class RemoveRaftVoterRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class RemoveRaftVoterResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


async def change(
    command: AddVoter | RemoveVoter,
    peers: Mapping[str, KafkaPeer],
    quorum: Quorum | None,
    cluster_id: str | None,
) -> str:
    """Why Kafka refuses it for good; "" if it is done, or was done before."""
    connection = _way_to_leader(peers, quorum).connection
    directory = uuid.UUID(bytes=base64.urlsafe_b64decode(f"{command.directory}=="))
    voter = {"cluster_id": cluster_id, "voter_id": command.node.id, "voter_directory_id": directory}
    if isinstance(command, RemoveVoter):
        reply = await connection.call(RemoveRaftVoterRequest, patience=2 * _TIMEOUT, **voter)
    else:
        if command.node.name not in peers:
            raise UnreachableError("it does not answer")
        listeners = await _controller_listeners(peers[command.node.name])
        timeout = int(_TIMEOUT * 1000)
        reply = await connection.call(
            AddRaftVoterRequest, patience=2 * _TIMEOUT, timeout_ms=timeout, listeners=listeners, **voter
        )
    if reply.error_code in (0, _DUPLICATE_VOTER, _VOTER_NOT_FOUND):
        return ""
    why = explain(reply.error_code, reply.error_message)
    if reply.error_code in _LASTING:
        return why
    raise UnreachableError(why)


def _way_to_leader(peers: Mapping[str, KafkaPeer], quorum: Quorum | None) -> KafkaPeer:
    """Any broker passes the request on. Of the controllers, only the leader takes it."""
    if quorum:
        leaders = [peer for peer in peers.values() if peer.node.id == quorum.leader]
        brokers = [peer for peer in peers.values() if peer.is_broker and peer.node.id in quorum.in_step]
        if ways := leaders or brokers:
            return ways[0]
    raise UnreachableError("the controller quorum has no leader that can be reached")


async def _controller_listeners(peer: KafkaPeer) -> list[tuple[str, str, int]]:
    """Asks the node, since its start script may have completed the names in its file."""
    entries = await describe_entries(peer, ["listeners", addresses.ADVERTISED, "controller.listener.names"])
    values = {entry.name: entry.value for entry in entries if entry.value}
    advertised = {listener.name: listener for listener in addresses.advertised_listeners(values)}
    return [
        (bound.name, known.host or peer.node.fqdn, known.port)
        if (known := advertised.get(bound.name))
        else (bound.name, peer.node.fqdn, bound.port)
        for bound in addresses.listeners(values)
        if bound.name in addresses.controller_names(values)
    ]
