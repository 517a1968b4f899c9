"""Listeners that the operator has no credentials for, from servers on loopback."""

import asyncio
import ssl

import pytest

from brokerconfig.engines.kafka.admin import probing
from tests.certificates import Authority


async def verdict_on(serve, tls=False, **options):
    async with await asyncio.start_server(serve, "127.0.0.1", 0, **options) as server:
        port = server.sockets[0].getsockname()[1]
        return await probing.turns_away("127.0.0.1", port, tls), port


@pytest.mark.parametrize(("answer", "is_shut"), [(b"\0", False), (b"", True), (None, True)])
async def test_a_listener_that_closes_or_ignores_a_connection_turns_clients_away(
    answer, is_shut, monkeypatch
):
    monkeypatch.setattr(probing, "_PATIENCE", 0.1 if answer is None else 30)

    async def serve(reader, writer):
        await reader.read(1000)
        if answer is None:
            await reader.read()
        writer.write(answer or b"")
        writer.close()

    assert (await verdict_on(serve))[0] == is_shut


async def test_a_listener_that_wants_a_client_certificate_or_is_out_of_reach_is_not_blamed(tmp_path):
    (tmp_path / "store.pem").write_text(Authority().issue("orders")["tls-combined.pem"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "store.pem")
    context.verify_mode = ssl.CERT_REQUIRED

    is_shut, closed_port = await verdict_on(lambda _, writer: writer.close(), tls=True, ssl=context)

    assert not is_shut
    assert not await probing.turns_away("127.0.0.1", closed_port, tls=True)
