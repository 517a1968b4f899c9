"""Carries out the commands of engines/moves.py. Each checks first that it still makes sense."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

from kafka.protocol.admin import AlterPartitionReassignmentsRequest, ElectLeadersRequest
from kafka.protocol.api_message import ApiMessage

from brokerconfig.engines.kafka.admin import altering, surveying
from brokerconfig.engines.kafka.admin.describing import BROKER_RESOURCE
from brokerconfig.engines.kafka.admin.moves import schemas
from brokerconfig.engines.kafka.admin.moves.reading import read_registrations
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.queues import arrival, writing
from brokerconfig.engines.kafka.admin.refusals import require_allowed
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, operation_error
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.moves import (
    CancelMoves,
    Change,
    ElectLeaders,
    Reassign,
    SetTemporaryKeys,
    Unregister,
)
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError, QueueChange

MoveCommand = SetTemporaryKeys | Reassign | CancelMoves | ElectLeaders | Unregister

_PREFERRED_ELECTION = 0
_ELECTIONS_PER_CALL = 1000
_NOT_REGISTERED = 102
_ARRIVAL_PATIENCE = 3.0
_POLL = 0.02


class UnregisterBrokerRequest(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


class UnregisterBrokerResponse(ApiMessage, load_json=schemas): ...  # type: ignore[misc, call-arg]


async def perform(brokers: Sequence[KafkaPeer], command: MoveCommand) -> str:
    """The first broker is the one that the layout is read from."""
    connection = brokers[0].connection
    match command:
        case SetTemporaryKeys():
            return await _set_keys(brokers, command)
        case Reassign():
            return await _set_keys(brokers, command.first) or await _reassign(connection, command.changes)
        case CancelMoves():
            return await _cancel(connection, command.changes)
        case ElectLeaders():
            return await _elect(connection, command.partitions)
        case Unregister():
            return await _unregister(brokers[0], command.id)


async def _set_keys(brokers: Sequence[KafkaPeer], command: SetTemporaryKeys) -> str:
    async def set_on(peer: KafkaPeer, values: Mapping[str, str | None]) -> None:
        # A cordon is taken only by the broker that it is for.
        if why := await altering.send(peer.connection, BROKER_RESOURCE, str(peer.node.id), values):
            raise UnsupportedError(f"broker {peer.node.id} refuses {', '.join(values)}: {why}")
        await arrival.await_broker_keys(peer, values)

    peers = {peer.node.id: peer for peer in brokers}
    if silent := command.brokers.keys() - peers.keys():
        raise UnreachableError(f"broker {min(silent)} does not answer")
    writes = (set_on(peers[id], values) for id, values in command.brokers.items())
    for outcome in await asyncio.gather(*writes, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    changes = [QueueChange(queue, values=values) for queue, values in command.queues.items()]
    errors = await writing.write(brokers[0].connection, changes)
    await arrival.await_arrival(brokers, [change for change in changes if change.queue not in errors])
    return _refusal(errors)


async def _reassign(connection: KafkaConnection, changes: Sequence[Change]) -> str:
    moves, present = await surveying.read_moves(connection), await _read(connection, changes)
    due = [
        change
        for change in changes
        if change.partition not in moves.get(change.queue, ())
        and (found := present.get(change[:2]))
        and found.replicas == change.before
    ]
    errors = await _submit(connection, {change: change.target for change in due})
    await _await_change(connection, {change: change.before for change in due if change not in errors})
    return _refusal({str(change): error for change, error in errors.items()})


async def _cancel(connection: KafkaConnection, changes: Sequence[Change]) -> str:
    moves, present = await surveying.read_moves(connection), await _read(connection, changes)
    due = {
        change: found.replicas
        for change in changes
        if (move := moves.get(change.queue, {}).get(change.partition))
        and set(move.target) == set(change.target)
        # With unclean elections Kafka would cancel even then, and lose messages.
        and (found := present.get(change[:2]))
        and not found.in_sync.isdisjoint(change.before)
    }
    errors = await _submit(connection, dict.fromkeys(due))
    cancelled = {change: replicas for change, replicas in due.items() if change not in errors}
    # Kafka puts the replica that was to go last, and with that changes the preferred leader.
    await _submit(connection, {change: change.before for change in cancelled})
    await _await_change(connection, cancelled)
    return _refusal({str(change): error for change, error in errors.items()})


async def _elect(connection: KafkaConnection, partitions: Sequence[tuple[str, int]]) -> str:
    """A partition whose leader cannot change now is left to Kafka's own rebalancing."""
    for start in range(0, len(partitions), _ELECTIONS_PER_CALL):
        reply = await connection.call(
            ElectLeadersRequest,
            election_type=_PREFERRED_ELECTION,
            topic_partitions=surveying.by_topic(partitions[start : start + _ELECTIONS_PER_CALL]),
            timeout_ms=writing.TIMEOUT_MS,
        )
        require_allowed(reply, "Alter")
    return ""


async def _unregister(broker: KafkaPeer, id: int) -> str:
    """Kafka itself checks neither that the broker is down, nor that it is empty."""
    _, is_up = (await read_registrations(broker)).get(id, ("", False))
    if is_up or any(id in found.replicas for found in await surveying.read_partitions(broker.connection)):
        raise UnreachableError("it is in use again")
    if not await broker.connection.serves(UnregisterBrokerRequest):
        return ""  # on ZooKeeper a registration ends with the process
    reply = await broker.connection.call(UnregisterBrokerRequest, broker_id=id)
    if reply.error_code != _NOT_REGISTERED:
        require_allowed(reply, "Alter")
    return ""


async def _read(connection: KafkaConnection, changes: Sequence[Change]) -> dict[tuple[str, int], Partition]:
    reply = await surveying.read_metadata(connection, {change.queue for change in changes})
    return {(found.topic, found.index): found for found in surveying.partitions_of(reply.topics)}


async def _submit(
    connection: KafkaConnection, targets: Mapping[Change, tuple[int, ...] | None]
) -> dict[Change, OperationError]:
    """No target cancels."""
    if not targets:
        return {}
    topics = surveying.by_topic((change.queue, (change.partition, to)) for change, to in targets.items())
    reply = await connection.call(
        AlterPartitionReassignmentsRequest, timeout_ms=writing.TIMEOUT_MS, topics=topics
    )
    require_allowed(reply, "Alter")
    changes = {change[:2]: change for change in targets}
    return {
        changes[topic.name, result.partition_index]: operation_error(result.error_code, result.error_message)
        for topic in reply.responses
        for result in topic.partitions
        if result.error_code
    }


async def _await_change(connection: KafkaConnection, earlier: Mapping[Change, tuple[int, ...]]) -> None:
    """Gives up in silence. The next pass would then plan a move again that has been made."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_ARRIVAL_PATIENCE):
            while earlier:
                present = await _read(connection, list(earlier))
                earlier = {
                    change: replicas
                    for change, replicas in earlier.items()
                    if change[:2] in present and present[change[:2]].replicas == replicas
                }
                await asyncio.sleep(_POLL if earlier else 0)


def _refusal(errors: Mapping[str, OperationError]) -> str:
    if not errors:
        return ""
    name = max(errors, key=lambda name: errors[name].lasting)
    if not errors[name].lasting:
        raise UnreachableError(f"{name}: {errors[name].message}")
    return f"{name}: {errors[name].message}"
