import asyncio
import contextlib
import json

import pytest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin import altering, frames, wire
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import RUST
from brokerconfig.engines.targets import Credentials, Tls
from tests.certificates import Authority


def reply(opaque, code=0, flag=1, **fields):
    header = json.dumps({"code": code, "opaque": opaque, "flag": flag, "extFields": fields}).encode()
    return (4 + len(header)).to_bytes(4) + len(header).to_bytes(4) + header


@contextlib.asynccontextmanager
async def server(answer):
    async def serve(reader, writer):
        with contextlib.suppress(EOFError, OSError), contextlib.closing(writer):
            while True:
                request = frames.decode(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))
                writer.write(answer(request))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listening:
        with contextlib.closing(
            RocketMQConnection(Endpoint(*listening.sockets[0].getsockname()))
        ) as connection:
            yield connection


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not answer as RocketMQ does"),
        ((2**32 - 1).to_bytes(4), "a frame of 4294967295 bytes"),
        ((8).to_bytes(4) + (4).to_bytes(4) + b"pw=x", "broken JSON"),
        ((100).to_bytes(4) + b"cut short", "does not answer$"),
    ],
)
async def test_a_broken_reply_is_no_answer_and_the_next_call_starts_afresh(broken, said, monkeypatch):
    answers = iter([lambda request: broken, lambda request: reply(request.opaque)])

    async with server(lambda request: next(answers)(request)) as connection:
        with monkeypatch.context() as patch, pytest.raises(UnreachableError, match=said):
            if b"cut short" in broken:
                patch.setattr(wire, "CALL_TIMEOUT", 0.3)
            await connection.ask(RequestCode.BROKER_CONFIG)

        assert (await connection.ask(RequestCode.BROKER_CONFIG)).code == 0


@pytest.mark.parametrize(
    ("tls", "said"),
    [(None, "if it enforces TLS, set admin.tls"), (Tls(Authority().certificate.encode()), "serves no TLS")],
)
async def test_a_server_that_hangs_up_on_the_other_protocol_is_explained(tls, said):
    async def hang_up(reader, writer):
        await reader.read(1)
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as listening:
        endpoint = Endpoint(*listening.sockets[0].getsockname(), "a-0", Credentials(tls))
        with pytest.raises(UnreachableError, match=said):
            await RocketMQConnection(endpoint).ask(RequestCode.BROKER_CONFIG)


async def test_a_servers_own_request_and_a_stray_reply_are_passed_over():
    def answer(request):
        return reply(request.opaque, 40, flag=0) + reply(request.opaque + 7, 1) + reply(request.opaque, a="b")

    async with server(answer) as connection:
        assert (await connection.ask(RequestCode.BROKER_CONFIG)).fields == {"a": "b"}


async def test_a_swap_that_conflicts_reads_the_generation_again_and_is_retried():
    seen, generation = [], 9

    def answer(request):
        nonlocal generation
        seen.append((request.code, request.fields.get("expectedGeneration"), request.body))
        stale = request.code == RequestCode.SWAP_CONFIG and request.fields["expectedGeneration"] != str(
            generation
        )
        generation += request.code == RequestCode.SWAP_CONFIG and not stale
        return reply(request.opaque, 29 if stale else 0, configGeneration=generation)

    changes = [ConfigChange("a-0", "traceTopicEnable", True), ConfigChange("a-0", "defaultTopicQueueNums", 8)]
    async with server(answer) as connection:
        assert await altering.alter(RUST, RocketMQPeer(None, connection, {}, generation=4), changes) == []

    assert seen == [
        (330, "4", b"traceTopicEnable=true\n"),
        (26, None, b""),
        (330, "9", b"traceTopicEnable=true\n"),
        (330, "10", b"defaultTopicQueueNums=8\n"),
    ]
