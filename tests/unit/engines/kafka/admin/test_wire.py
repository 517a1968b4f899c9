"""Faults that a real broker cannot be made to show, from servers on loopback."""

import asyncio

import pytest
from kafka.protocol.metadata import ApiVersionsResponse, MetadataRequest, MetadataResponse

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin import wire
from brokerconfig.engines.observations import UnreachableError


@pytest.mark.parametrize(
    ("answer", "trouble"),
    [
        pytest.param(b"", "closed the connection", id="nothing"),
        pytest.param(b"\0\0\0\x10cut", "closed the connection", id="cut short"),
        pytest.param(b"\0\0\0\x03???", "does not answer as a", id="garbage"),
        pytest.param(b"HTTP/1.1 400 Bad Request\r\n", "is an HTTP server", id="another protocol"),
        pytest.param(None, "does not answer$", id="silence"),
    ],
)
async def test_a_bad_answer_is_unreachable_and_each_call_connects_anew(answer, trouble, monkeypatch):
    monkeypatch.setattr(wire, "CONNECT_TIMEOUT", 0.1 if answer is None else 30)
    connections = []

    async def serve(reader, writer):
        connections.append(writer)
        await reader.read(1000)
        if answer is not None:
            writer.write(answer)
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        connection = wire.KafkaConnection(Endpoint("127.0.0.1", server.sockets[0].getsockname()[1]))
        for _ in range(2):
            with pytest.raises(UnreachableError, match=trouble):
                await connection.call(MetadataRequest, topics=[])
        for writer in connections:
            writer.close()

    assert len(connections) == 2


async def test_a_poll_always_asks_but_digests_only_an_answer_that_has_changed():
    ids, digested = ["a", "a", "b", "b", "a"], []

    async def serve(reader, writer):
        versions = ApiVersionsResponse(version=0, api_keys=[(MetadataRequest.API_KEY, 0, 2)])
        for reply in [versions, *(MetadataResponse(version=2, cluster_id=id) for id in ids)]:
            request = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
            reply.with_header(correlation_id=int.from_bytes(request[4:8]))
            writer.write(reply.encode(header=True, framed=True))
        writer.close()

    def digest(reply):
        digested.append(reply.cluster_id)
        return reply.cluster_id

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        connection = wire.KafkaConnection(Endpoint("127.0.0.1", server.sockets[0].getsockname()[1]))
        answers = [await connection.poll("id", digest, MetadataRequest, topics=[]) for _ in ids]
        connection.close()

    assert (answers, digested) == (ids, ["a", "b", "a"])
