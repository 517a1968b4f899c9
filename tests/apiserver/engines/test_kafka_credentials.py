"""The operator's client against one real broker on loopback, with a listener for each way in."""

import asyncio
import contextlib
import socket
import subprocess
from dataclasses import replace

import pytest

from brokerconfig.brokers.observe.served_certificates import served_fingerprint
from brokerconfig.engines.certificates import fingerprints_in
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report
from brokerconfig.engines.properties import render
from brokerconfig.engines.targets import BrokerLogin, Credentials, Target, Tls
from devtools.apiserver import free_ports
from devtools.commands import run
from devtools.waiting import wait_for
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION, java
from tests.certificates import Authority

NAME = "k-0.k.shop.svc"
AUTHORITY = Authority()
KEY_STORE = AUTHORITY.issue(NAME)["tls-combined.pem"]
TRUST = Tls(AUTHORITY.certificate.encode())
SCRAM = BrokerLogin("SCRAM-SHA-256", "operator", "hunter2")


def identity_from(authority):
    return Tls(TRUST.authorities, authority.issue("operator")["tls-combined.pem"].encode())


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    directory = tmp_path_factory.mktemp("credentials")
    ports = dict(zip(("PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER"), free_ports(4), strict=True))
    values = {
        "node.id": 0,
        "process.roles": "broker,controller",
        "controller.quorum.voters": f"0@{HOST}:{ports['CONTROLLER']}",
        "controller.listener.names": "CONTROLLER",
        "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
        ),
        "log.dirs": str(directory / "data"),
        "log.cleaner.dedupe.buffer.size": 2**21,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(directory / "store.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": AUTHORITY.certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": SCRAM.mechanism,
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    (directory / "store.pem").write_text(KEY_STORE)
    file = directory / "server.properties"
    file.write_text(render(values))
    user = f"--add-scram={SCRAM.mechanism}=[name={SCRAM.username},password={SCRAM.password}]"
    run(*java(), "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file, user)
    with (directory / "log").open("wb") as log:
        process = subprocess.Popen([*java(), "kafka.Kafka", file], stdout=log, stderr=log)
    try:
        plain = target(ports, "PLAINTEXT", Credentials())
        wait_for(f"the broker (log in {directory})", lambda: isinstance(asyncio.run(ask(plain)), Report))
        yield ports
    finally:
        process.kill()
        process.wait()


def target(ports, protocol, credentials, name=NAME):
    node = Node("k-0", "shop", "main", 0, 0, ("broker",), name)
    return Target(node, HOST, None, ({"listeners": f"{protocol}://:{ports[protocol]}"},), credentials)


async def read(admin, target):
    return (await admin.read([target], Kafka().catalog(VERSION), None))["k-0"]


@contextlib.asynccontextmanager
async def connected():
    admin = Kafka().admin()
    try:
        yield admin
    finally:
        await admin.close()


async def ask(target):
    async with connected() as admin:
        return await read(admin, target)


@pytest.mark.parametrize(
    ("protocol", "credentials"),
    [("SSL", Credentials(identity_from(AUTHORITY))), ("SASL_SSL", Credentials(TRUST, SCRAM))],
)
async def test_a_client_certificate_or_a_login_gets_a_report(ports, protocol, credentials):
    assert (await ask(target(ports, protocol, credentials))).cluster_id == CLUSTER_ID


@pytest.mark.parametrize(
    ("protocol", "credentials", "name", "trouble"),
    [
        ("SSL", Credentials(TRUST), NAME, "client certificate"),
        ("SSL", Credentials(identity_from(Authority())), NAME, "client certificate"),
        ("SSL", Credentials(identity_from(AUTHORITY)), "other.svc", "Hostname mismatch"),
        ("SSL", Credentials(Tls(Authority().certificate.encode())), NAME, "admin.tls does not accept"),
        ("SSL", Credentials(), NAME, "set spec.admin.tls"),
        (
            "SASL_SSL",
            Credentials(TRUST, BrokerLogin("PLAIN", "a", "b")),
            NAME,
            "it offers SCRAM-SHA-256, not PLAIN",
        ),
        (
            "SASL_SSL",
            Credentials(TRUST, BrokerLogin(SCRAM.mechanism, "operator", "no")),
            NAME,
            "name or password",
        ),
    ],
)
async def test_what_is_wrong_with_the_credentials_is_named(ports, protocol, credentials, name, trouble):
    assert trouble in await ask(target(ports, protocol, credentials, name))


async def test_a_throttled_operator_still_reads_and_can_lift_its_own_quota(ports):
    plain, operator = target(ports, "PLAINTEXT", Credentials()), "clientId=brokerconfig"
    quotas = Kafka().quota_admin()

    try:
        await quotas.reach([plain], None)
        assert await quotas.alter({operator: {"request_percentage": 0.001}}) == {}
        while operator not in await quotas.read():
            pass
        assert isinstance(await ask(plain), Report)
        assert await quotas.alter({operator: {"request_percentage": None}}) == {}
    finally:
        await quotas.close()


@pytest.mark.parametrize("listener", ["SSL", "SASL_SSL"])
async def test_the_served_certificate_is_read_with_no_credentials(ports, listener):
    assert [await served_fingerprint(HOST, ports[listener], NAME)] == fingerprints_in([KEY_STORE.encode()])


async def test_a_new_operator_takes_back_a_limit_that_has_closed_its_own_way_in(ports):
    limit, catalog = "listener.name.sasl_ssl.max.connections", Kafka().catalog(VERSION)
    between_brokers = target(ports, "PLAINTEXT", Credentials())
    node = replace(between_brokers.node, roles=("broker", "controller"))
    listeners = f"SASL_SSL://:{ports['SASL_SSL']},CONTROLLER://:{ports['CONTROLLER']}"
    as_a_client = Target(node, HOST, None, ({"listeners": listeners},), Credentials(TRUST, SCRAM))

    with contextlib.ExitStack() as clients:
        async with connected() as admin:
            await read(admin, between_brokers)
            assert await admin.probe(node, [limit]) == ""
            assert await admin.alter([ConfigChange(node.name, limit, 16)], [node]) == []
            for _ in range(30):
                clients.enter_context(socket.create_connection((HOST, ports["SASL_SSL"])))
            assert "SASL_SSL does not answer a new connection" in await admin.probe(node, [limit])

        async with connected() as admin:
            assert (await admin.read([as_a_client], catalog, CLUSTER_ID))[node.name].endswith(
                "does not answer"
            )
            assert await admin.alter([ConfigChange(node.name, limit, None, reverts=True)], [node]) == []
            assert limit not in (await read(admin, as_a_client)).dynamic
            assert await admin.probe(node, [limit]) == ""
