"""Checks that a node serves new connections, and takes a value back from one that does not."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.parser import KafkaProtocol

from brokerconfig.engines.connections import CALL_TIMEOUT, CONNECT_TIMEOUT
from brokerconfig.engines.kafka import CONTROLLER
from brokerconfig.engines.kafka.admin import altering, describing
from brokerconfig.engines.kafka.admin.peers import Connect, KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import by_topic, read_metadata, read_own_texts
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.wording import some_of

_PATIENCE = 3.0
_SIZE_LIMIT = "message.max.bytes"
RECENT_MINUTES = 10
_MOST_PARTITIONS_ASKED = 1000
_MOST_TOPICS_READ = 20
_SAMPLE_BYTES = 256 * 1024
# With this id a follower answers too, so one broker speaks for every partition that it holds.
_ANY_REPLICA = -2
# A batch begins with its offset and its length, which leaves out those twelve bytes.
_LENGTH_AT, _LENGTH_END = 8, 12


async def probe(peer: KafkaPeer, report: Report, keys: Sequence[str], connect: Connect) -> str:
    """Why the node would not serve a new client; "" if it would."""
    endpoint, running, limit = peer.connection.endpoint, report.started, report.effective.get(_SIZE_LIMIT)
    with contextlib.closing(connect(endpoint)) as connection:
        try:
            if peer.is_external:
                await read_metadata(connection, ())
            else:
                await describing.describe_cluster(KafkaPeer(peer.node, connection, None))
        except UnreachableError as error:
            return f"on a new connection, {error}"
        if peer.is_broker and _SIZE_LIMIT in keys and isinstance(limit, int):
            # The node serves, or we would not be here. A quota on the operator may cut the sample short.
            with contextlib.suppress(UnreachableError):
                if found := await too_large(connection, peer.node.id, limit):
                    return (
                        f"it would refuse the batches of {found[1]} bytes that {found[0]} got in the last "
                        f"{RECENT_MINUTES} minutes, unless that topic sets its own max.message.bytes"
                    )
    if peer.is_external:
        return ""  # an external broker's other ports are not ours to dial
    # Kafka exempts the inter-broker listener from a node's limits, so that one cannot speak for the others.
    others = [listener for listener in addresses.listeners(running) if listener.port != endpoint.port]
    answers = await asyncio.gather(
        *(
            turns_away(endpoint.host, listener.port, "SSL" in addresses.protocol_of(listener.name, running))
            for listener in others
        )
    )
    shut = [listener.name for listener, is_shut in zip(others, answers, strict=True) if is_shut]
    return f"listener {some_of(shut)} does not answer a new connection" if shut else ""


async def turns_away(host: str, port: int, tls: bool) -> bool:
    """Needs no credentials: any answer to a client's first message shows that the node accepted it."""
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            reader, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False  # a network policy may close this port to the operator
    try:
        async with asyncio.timeout(_PATIENCE):
            writer.write(_client_hello() if tls else _api_versions_request())
            return not await reader.read(1)
    except OSError:
        return True
    finally:
        writer.transport.abort()


def _api_versions_request() -> bytes:
    protocol = KafkaProtocol(client_id="brokerconfig")
    protocol.send_request(ApiVersionsRequest(version=0))
    return bytes(protocol.send_bytes())


def _client_hello() -> bytes:
    outgoing = ssl.MemoryBIO()
    session = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), outgoing, server_hostname="kafka"
    )
    with contextlib.suppress(ssl.SSLWantReadError):
        session.do_handshake()
    return outgoing.read()


async def revert(
    node: Node,
    changes: Sequence[ConfigChange],
    controllers: Iterable[KafkaConnection],
    cluster_id: str | None,
) -> bool:
    """Write through the active controller. Returns whether one was found.

    A node fetches its configuration over a connection that it opens itself, so no limit on its listeners
    can keep this write from it.
    """
    for controller in controllers:
        with contextlib.suppress(UnreachableError):
            # The pod's address may have gone to another cluster.
            peer = KafkaPeer(replace(node, roles=(CONTROLLER,)), controller, None)
            if (await describing.describe_cluster(peer, _PATIENCE)).cluster_id == cluster_id:
                route = altering.Route(str(node.id), [controller], witnesses=[])
                return not await altering.alter(route, changes)
    return False


async def too_large(connection: KafkaConnection, broker_id: int, limit: int) -> tuple[str, int] | None:
    """A topic and the size of a recent batch above `limit`, from a sample. Records are never decoded."""
    metadata = await read_metadata(connection, None, CALL_TIMEOUT)
    topics = {topic.name: topic for topic in metadata.topics}
    starts = await _recent_offsets(connection, metadata.topics, broker_id)
    own_limits = await read_own_texts(connection, dict.fromkeys(starts, ("max.message.bytes",)))
    for name in [name for name, own in own_limits.items() if own == {}][:_MOST_TOPICS_READ]:
        largest = max(_sizes(await _fetch(connection, topics[name], *starts[name])), default=0)
        if largest > limit:
            return name, largest
    return None


async def _recent_offsets(
    connection: KafkaConnection, topics: Sequence[Reply], broker_id: int
) -> dict[str, tuple[int, int]]:
    """For each topic with recent messages: a partition, and the offset at which those begin."""
    since = int((time.time() - 60 * RECENT_MINUTES) * 1000)
    held = sorted(
        (partition.partition_index, topic.name)
        for topic in topics
        for partition in topic.partitions
        if broker_id in partition.replica_nodes
    )
    asked = by_topic((name, (index, -1, since)) for index, name in held[:_MOST_PARTITIONS_ASKED])
    if not asked:
        return {}
    reply = await connection.call(
        ListOffsetsRequest, replica_id=_ANY_REPLICA, isolation_level=0, topics=asked, timeout_ms=5000
    )
    return {
        topic.name: (partition.partition_index, partition.offset)
        for topic in reply.topics
        for partition in topic.partitions
        if not partition.error_code and partition.offset >= 0
    }


async def _fetch(connection: KafkaConnection, topic: Reply, index: int, offset: int) -> bytes:
    """Empty if the operator may not read the topic."""
    asked = FetchRequest.FetchTopic
    partition = asked.FetchPartition(partition=index, fetch_offset=offset, partition_max_bytes=_SAMPLE_BYTES)
    reply = await connection.call(
        FetchRequest,
        max_wait_ms=0,
        min_bytes=0,
        max_bytes=_SAMPLE_BYTES,
        topics=[asked(topic=topic.name, topic_id=topic.topic_id, partitions=[partition])],
        forgotten_topics_data=[],
    )
    found = (partition.records for response in reply.responses for partition in response.partitions)
    return bytes(next(found, None) or b"")


def _sizes(records: bytes) -> Iterator[int]:
    """The last batch may be cut short, but its length is still true."""
    start = 0
    while start + _LENGTH_END <= len(records):
        size = _LENGTH_END + int.from_bytes(records[start + _LENGTH_AT : start + _LENGTH_END])
        yield size
        start += size
