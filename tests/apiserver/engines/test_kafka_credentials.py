"""The operator's client against one real broker on loopback, with a listener for each way in."""

import contextlib
import socket
from dataclasses import replace

import pytest

from brokerconfig.brokers.observe.served_certificates import served_fingerprint
from brokerconfig.engines.certificates import fingerprints_in
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import BrokerLogin, Credentials, Target, Tls
from tests.apiserver.engines.secured_kafka import AUTHORITY, KEY_STORE, NAME, SCRAM, TRUST, identity_from
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION
from tests.certificates import Authority


@pytest.fixture
def ports(secured_kafka):
    return secured_kafka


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
        ("SSL", Credentials(Tls(Authority().certificate.encode())), NAME, "spec.admin.tls.caSecretRef"),
        ("SSL", Credentials(), NAME, "set spec.admin.tls"),
        (
            "SASL_SSL",
            Credentials(TRUST, BrokerLogin("PLAIN", "a", "b")),
            NAME,
            "offers SCRAM-SHA-256, not PLAIN",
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
