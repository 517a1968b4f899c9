"""One real broker on loopback, with a listener for each way in."""

import asyncio
import contextlib
import subprocess

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.properties import render
from brokerconfig.engines.targets import BrokerLogin, Tls
from devtools.commands import run
from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, Outsider, java
from tests.certificates import Authority
from tests.token_server import AUDIENCE, ISSUER, token_server

NAME, UNKNOWN_NAME = "k-0.k.shop.svc", "broker.test.invalid"
POOL_NAMESPACE = "logins"
AUTHORITY = Authority()
KEY_STORE = AUTHORITY.issue(NAME, HOST, f"b0-0.b0.{POOL_NAMESPACE}.svc")["tls-combined.pem"]
TRUST = Tls(AUTHORITY.certificate.encode())
SCRAM = BrokerLogin("SCRAM-SHA-256", "operator", "hunter2")
PLAIN = BrokerLogin("PLAIN", "operator", 'a "quoted" \\ pass;word')

_PROTOCOLS = {
    "PLAINTEXT": "PLAINTEXT",
    "SSL": "SSL",
    "SASL_SSL": "SASL_SSL",
    "OAUTH": "SASL_SSL",
    "MISNAMED": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
}
_SECURITY = "org.apache.kafka.common.security"


def identity_from(authority):
    return Tls(TRUST.authorities, authority.issue("operator")["tls-combined.pem"].encode())


@contextlib.contextmanager
def running_secured_kafka(directory):
    """Yields the ports by listener. OAUTH takes the tokens of any `token_server`, and also PLAIN."""
    ports = dict(zip(_PROTOCOLS, free_ports(len(_PROTOCOLS)), strict=True))
    (directory / "store.pem").write_text(KEY_STORE)
    file = directory / "server.properties"
    with token_server() as keys, (directory / "log").open("wb") as log:
        file.write_text(render(_values(directory, ports, f"{keys.origin}/keys")))
        user = f"--add-scram={SCRAM.mechanism}=[name={SCRAM.username},password={SCRAM.password}]"
        run(*java(), "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file, user)
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.origin}/keys"
        process = subprocess.Popen([*java(), allowed, "kafka.Kafka", file], stdout=log, stderr=log)
        try:
            wait_for(f"the broker (log in {directory})", lambda: asyncio.run(_serves(ports["PLAINTEXT"])))
            yield ports
        finally:
            process.kill()
            process.wait()


async def _serves(port):
    with contextlib.closing(Outsider([port])) as outsider, contextlib.suppress(UnreachableError):
        await outsider.broker_keys(0)
        return True
    return False


def _values(directory, ports, keys_url):
    hosts = {name: UNKNOWN_NAME if name == "MISNAMED" else HOST for name in ports if name != "CONTROLLER"}
    password = PLAIN.password.replace("\\", "\\\\").replace('"', '\\"')
    of_oauth = {
        "sasl.enabled.mechanisms": "OAUTHBEARER,PLAIN",
        "plain.sasl.jaas.config": f'{_SECURITY}.plain.PlainLoginModule required user_operator="{password}";',
        "oauthbearer.sasl.jaas.config": f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required;",
        "oauthbearer.sasl.server.callback.handler.class": (
            f"{_SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        ),
        # With this, a session ends with its token.
        "oauthbearer.connections.max.reauth.ms": 3_600_000,
    }
    return {
        "node.id": 0,
        "process.roles": "broker,controller",
        "controller.quorum.voters": f"0@{HOST}:{ports['CONTROLLER']}",
        "controller.listener.names": "CONTROLLER",
        "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
        "advertised.listeners": ",".join(f"{name}://{host}:{ports[name]}" for name, host in hosts.items()),
        "listener.security.protocol.map": ",".join(map(":".join, _PROTOCOLS.items())),
        "log.dirs": str(directory / "data"),
        "log.cleaner.dedupe.buffer.size": 2**21,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(directory / "store.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": AUTHORITY.certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": SCRAM.mechanism,
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": (
            f"{_SECURITY}.scram.ScramLoginModule required;"
        ),
        "sasl.oauthbearer.jwks.endpoint.url": keys_url,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.clock.skew.seconds": 0,
        **{f"listener.name.oauth.{key}": value for key, value in of_oauth.items()},
    }
