import asyncio
import ssl

import pytest

from brokerconfig.brokers.observe.served_certificates import served_fingerprint
from brokerconfig.engines.certificates import fingerprints_in
from brokerconfig.engines.observations import Report
from brokerconfig.engines.registry import find_engine
from tests.certificates import Authority

ISSUED = Authority().issue("orders")


def test_the_served_certificate_is_found_in_pem_and_in_jks(tmp_path):
    (tmp_path / "store.pem").write_text(ISSUED["tls-combined.pem"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "store.pem")

    async def ask():
        async with await asyncio.start_server(
            lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=context
        ) as server:
            port = server.sockets[0].getsockname()[1]
            served = await served_fingerprint("127.0.0.1", port, "orders")
        return served, await served_fingerprint("127.0.0.1", port, "orders")

    served, once_closed = asyncio.run(ask())
    der = ssl.PEM_cert_to_DER_cert(ISSUED["tls.crt"])
    jks = b"\xfe\xed\xfe\xed...\x00\x05X.509" + len(der).to_bytes(4) + der + b"digest"

    assert fingerprints_in([ISSUED["tls-combined.pem"].encode()]) == fingerprints_in([jks]) == [served]
    assert once_closed is None


def test_other_files_hold_none():
    broken = b"-----BEGIN CERTIFICATE-----\nA\n-----END CERTIFICATE-----"
    assert fingerprints_in([b"password", ISSUED["tls.key"].encode(), broken]) == []


@pytest.mark.parametrize(
    ("engine", "running", "ports"),
    [
        (
            "kafka",
            {
                "listeners": ("APPS://:9092", "PLAINTEXT://:9094", "CONTROLLER://:9093"),
                "listener.security.protocol.map": ("APPS:SASL_SSL", "CONTROLLER:SSL"),
            },
            {"APPS": 9092, "CONTROLLER": 9093},
        ),
        (
            "fluxmq",
            {
                "server.mqtt.tcp.v3.addr": ":1883",
                "server.mqtt.tcp.tls.addr": ":8883",
                "server.mqtt.tcp.tls.cert_file": "/tls/tls.crt",
                "auth.external.tls.cert_file": "/tls/tls.crt",
            },
            {"server.mqtt.tcp.tls": 8883},
        ),
    ],
)
def test_only_listeners_with_tls_are_asked(engine, running, ports):
    assert find_engine(engine).reloads.tls_ports(Report("", None, running, running)) == ports
