"""Tokens, clients' own files, and each way to get an address wrong, against one real broker."""

import asyncio
import contextlib
import secrets
import socket
import ssl
from dataclasses import replace

import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.discovery import Seeds
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import (
    BrokerLogin,
    Credentials,
    GivenToken,
    OAuthClient,
    Target,
    Tls,
    TokenFile,
    TokenLogin,
    tls_context,
)
from brokerconfig.engines.token_claims import seconds_left
from brokerconfig.platforms.external.hosts import AnyHost
from brokerconfig.platforms.external.topology import node_of
from devtools.commands import run
from devtools.ports import free_ports
from devtools.toolchain import java_bin
from tests.apiserver.engines.secured_kafka import AUTHORITY, PLAIN, SCRAM, TRUST, UNKNOWN_NAME, identity_from
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION
from tests.certificates import Authority
from tests.token_server import CLIENT_SECRET, jwt, token_server

read_client_config = Kafka().attaching.read_client_config


@pytest.fixture
def tokens():
    with token_server(HOST, AUTHORITY.issue(HOST)["tls-combined.pem"]) as server:
        yield server


def by_client(server, **changes):
    client = OAuthClient(server.url, secrets.token_hex(4), CLIENT_SECRET, tls=TRUST)
    return Credentials(TRUST, TokenLogin(replace(client, **changes), (("logicalCluster", "lkc-1"),)))


def by_token(token):
    return Credentials(TRUST, TokenLogin(GivenToken(token)))


async def attach(port, credentials, host=HOST):
    """The cluster's id as its broker reports it, or what is wrong."""
    admin = Kafka().admin()
    try:
        (member,) = (await admin.discover(Seeds([HostPort(host, port)], credentials, AnyHost()))).members
        target = Target(node_of(member, "shop", ()), *member.address, ({},), credentials, allowed=AnyHost())
        answer = (await admin.read([target], Kafka().catalog(VERSION), None))[member.name]
        return getattr(answer, "cluster_id", answer)
    except UnreachableError as error:
        return str(error)
    finally:
        await admin.close()


async def test_one_token_serves_all_connections(secured_kafka, tokens):
    credentials = by_client(tokens, scope="admin read", audience="kafka")

    answers = await asyncio.gather(*(attach(secured_kafka["OAUTH"], credentials) for _ in range(4)))

    assert answers == [CLUSTER_ID] * 4
    ((_, _, form),) = tokens.requests
    assert form == {"grant_type": "client_credentials", "scope": "admin read", "audience": "kafka"}


async def test_no_call_fails_while_tokens_expire(secured_kafka, tokens):
    def connect(credentials):
        endpoint = Endpoint(HOST, secured_kafka["OAUTH"], HOST, credentials, AnyHost())
        return contextlib.closing(KafkaConnection(endpoint))

    tokens.seconds = 3
    with connect(by_client(tokens)) as renewing:
        while len(tokens.issued) < 2 or seconds_left(tokens.issued[1]) > -0.5:
            assert (await renewing.call(MetadataRequest, topics=[])).cluster_id == CLUSTER_ID
            await asyncio.sleep(0.02)

    assert 3 <= len(tokens.issued) <= 6
    assert "which has expired" in await attach(secured_kafka["OAUTH"], by_token(tokens.issued[1]))


async def test_a_token_file_is_read_for_each_login(secured_kafka, tmp_path):
    credentials = Credentials(TRUST, TokenLogin(TokenFile(tmp_path / "token")))

    (tmp_path / "token").write_text(jwt(-5))
    assert f"expired; renew it in the file {tmp_path}/token" in await attach(
        secured_kafka["OAUTH"], credentials
    )
    (tmp_path / "token").write_text(f"{jwt()}\r\n", encoding="utf-8-sig")
    assert await attach(secured_kafka["OAUTH"], credentials) == CLUSTER_ID


async def test_the_systems_authorities_are_the_default(secured_kafka, tmp_path, monkeypatch, request):
    request.addfinalizer(tls_context.cache_clear)
    credentials = Credentials(Tls(), SCRAM)
    assert "is not trusted" in await attach(secured_kafka["SASL_SSL"], credentials)

    (tmp_path / "system.pem").write_text(AUTHORITY.certificate)
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(tmp_path / "system.pem"))
    tls_context.cache_clear()
    assert await attach(secured_kafka["SASL_SSL"], credentials) == CLUSTER_ID


@pytest.mark.parametrize(
    ("listener", "credentials", "trouble"),
    [
        (
            "PLAINTEXT",
            Credentials(TRUST),
            "hung up on the TLS handshake; if it has no TLS, remove spec.admin.tls",
        ),
        ("SSL", Credentials(), "speaks TLS; set spec.admin.tls"),
        ("OAUTH", Credentials(TRUST), "needs a login, by OAUTHBEARER, PLAIN; set spec.admin.auth"),
        ("PLAINTEXT", Credentials(None, SCRAM), "takes no login; remove spec.admin.auth"),
        (
            "SSL",
            Credentials(Tls(Authority().certificate.encode())),
            "authority in spec.admin.tls.caSecretRef",
        ),
        ("SSL", Credentials(TRUST), "needs a client certificate; set spec.admin.tls.clientSecretRef"),
        ("SSL", Credentials(identity_from(Authority())), "refuses the client certificate; check spec.admin"),
        (
            "SASL_SSL",
            Credentials(TRUST, PLAIN),
            "offers SCRAM-SHA-256, not PLAIN; correct spec.admin.auth.mech",
        ),
        (
            "OAUTH",
            Credentials(TRUST, BrokerLogin("PLAIN", "operator", "no")),
            "refuses the user name or password",
        ),
        ("OAUTH", by_token(jwt(9999, aud="other")), "refuses the token in the Secret of spec.admin.auth"),
        ("OAUTH", by_token(jwt(9999, ec.generate_private_key(ec.SECP256R1()))), "refuses the token in"),
        ("OAUTH", by_token(f"Bearer {jwt()}"), "has more than a token"),
    ],
)
async def test_each_mistake_has_its_own_message(secured_kafka, listener, credentials, trouble):
    assert trouble in await attach(secured_kafka[listener], credentials)


async def test_a_wrong_client_secret_and_a_wrong_audience_are_told_apart(secured_kafka, tokens):
    said = await attach(secured_kafka["OAUTH"], by_client(tokens, secret="mistyped"))
    assert "refuses the client id or secret (invalid_client); check the Secret of spec.admin.auth" in said
    assert "mistyped" not in said

    credentials = by_client(tokens, audience="other")
    for _ in range(3):
        assert "token; check the scope, audience" in await attach(secured_kafka["OAUTH"], credentials)
    assert len(tokens.issued) == 1


async def test_a_wrong_name_is_told_apart_from_a_wrong_advertised_name(secured_kafka, monkeypatch):
    def look_up(name, *rest, real=socket.getaddrinfo):
        if name.endswith("test.invalid"):
            raise socket.gaierror
        return real(HOST, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)

    said = await attach(9092, Credentials(), "typo.test.invalid")
    assert said.startswith("the name typo.test.invalid does not resolve")
    said = await attach(secured_kafka["MISNAMED"], Credentials())
    assert (
        f"advertises the name {UNKNOWN_NAME}, which does not resolve; correct its advertised.listeners"
        in said
    )
    said = await attach(secured_kafka["SASL_SSL"], Credentials(TRUST, SCRAM), "alias.invalid")
    assert "has a certificate for another host" in said


async def test_a_closed_port_and_a_web_server_are_named():
    (port,) = free_ports(1)
    assert (
        await attach(port, Credentials())
        == f"{HOST}:{port} refuses connections; check the address and the port"
    )

    runner = web.AppRunner(web.Application())
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port).start()
        assert "is an HTTP server; use the port of a Kafka listener" in await attach(port, Credentials())
        assert "does not speak TLS" in await attach(port, Credentials(TRUST))
    finally:
        await runner.cleanup()


async def test_the_advice_for_a_file_is_in_its_own_terms(secured_kafka, tmp_path):
    said = await attach(secured_kafka["SSL"], read_client_config(None).credentials)
    assert "speaks TLS; set security.protocol=SSL in a client.properties" in said

    file = tmp_path / "client.properties"
    file.write_text(
        f"security.protocol=SSL\nssl.truststore.certificates={' '.join(AUTHORITY.certificate.split())}"
    )
    said = await attach(secured_kafka["OAUTH"], read_client_config(file).credentials)
    assert f"set security.protocol=SASL_SSL in {file}, with sasl.mechanism" in said


async def test_files_with_keytools_stores_log_in(secured_kafka, tokens, tmp_path):
    (tmp_path / "ca.pem").write_text(AUTHORITY.certificate)
    for kind in ("jks", "pkcs12"):
        store = ("-keystore", tmp_path / f"trust.{kind}", "-storetype", kind, "-storepass", "changeit")
        run(java_bin() / "keytool", "-importcert", "-noprompt", "-file", tmp_path / "ca.pem", *store)
    (tmp_path / "me.pem").write_text(AUTHORITY.issue("me")["tls-combined.pem"])
    files = [
        ("SSL", "security.protocol=SSL\nssl.truststore.location=trust.jks\nssl.keystore.location=me.pem"),
        (
            "OAUTH",
            r"""
            security.protocol=SASL_SSL
            ssl.truststore.location=trust.pkcs12
            ssl.truststore.password=changeit
            sasl.mechanism=PLAIN
            sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
                username='operator' password="a \\"quoted\\" \\\\ pass;word";
            """,
        ),
        (
            "OAUTH",
            f"""
            security.protocol=SASL_SSL
            ssl.truststore.location=trust.jks
            sasl.mechanism=OAUTHBEARER
            sasl.oauthbearer.token.endpoint.url={tokens.url}
            sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \\
                clientId="me" clientSecret="{CLIENT_SECRET}" ssl.truststore.location="trust.jks";
            """,
        ),
    ]
    for listener, text in files:
        (tmp_path / "client.properties").write_text(text)
        config = read_client_config(tmp_path / "client.properties")
        assert await attach(secured_kafka[listener], config.credentials) == CLUSTER_ID
