"""Real Kafka on loopback with TLS, SCRAM and an authorizer, and its administrator."""

import asyncio
import contextlib
import subprocess

from kafka.protocol.metadata import FindCoordinatorRequest
from kafka.protocol.producer import InitProducerIdRequest

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.users import acls, scram
from brokerconfig.engines.kafka.admin.users.trials import try_login
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.targets import BrokerLogin, Credentials, Target, Tls
from devtools.catalogs.kafka import RELEASES
from devtools.ports import free_ports
from devtools.toolchain import java_bin, kafka_libs
from devtools.waiting import wait_for
from tests.apiserver.external.plain_kafka import FIRST, HOST, PlainKafka
from tests.apiserver.queues.brokers import VERSION
from tests.certificates import Authority

MECHANISM = "SCRAM-SHA-512"
AUTHORITY = Authority()
TRUST = Tls(AUTHORITY.certificate.encode())
OPERATOR = BrokerLogin("PLAIN", "operator", "the-operators-own-password")
SUPER_USERS = "User:ANONYMOUS;User:operator;User:root"
OPEN = "allow.everyone.if.no.acl.found"

_SECURITY = "org.apache.kafka.common.security"


@contextlib.contextmanager
def authorized_kafka(directory, version=VERSION, zookeeper=False, ids=(FIRST,), config=None):
    """Closed by default, unless `config` has OPEN. A key that is None there is left out."""
    with contextlib.closing(AuthorizedKafka(directory, version, zookeeper, config or {})) as kafka:
        kafka.boot(ids)
        yield kafka


class AuthorizedKafka(PlainKafka):
    """The operator and applications use the SASL_SSL listener CLIENTS, at `address`.

    The methods of PlainKafka use a plaintext listener, as the super user ANONYMOUS. They cannot be called
    from an event loop.
    """

    def __init__(self, directory, version, zookeeper, config):
        super().__init__(directory, version, zookeeper, {})
        self.config, self.client_ports = dict(config), {}
        (directory / "store.pem").write_text(AUTHORITY.issue(HOST)["tls-combined.pem"])

    @property
    def address(self):
        return f"{HOST}:{self.client_ports[FIRST]}"

    def restart(self, id):
        """With the keys that `config` has now."""
        process = self._processes.pop(id)
        process.terminate()
        process.wait(120)
        self.start(id)

    def attach(self, attached, declares=True, **spec):
        """`declares`: the spec tells the authorizer's keys, which Kafka hides."""
        attached.secret("kafka-ca", **{"ca.crt": AUTHORITY.certificate})
        attached.secret("kafka-operator", username=OPERATOR.username, password=OPERATOR.password)
        admin = {
            "tls": {"caSecretRef": {"name": "kafka-ca"}},
            "auth": {"mechanism": OPERATOR.mechanism, "secretRef": {"name": "kafka-operator"}},
        }
        config = {**(self.hidden_keys if declares else {}), **spec.pop("config", {})}
        return attached.attach(self.address, version=self.version, admin=admin, config=config, **spec)

    @property
    def hidden_keys(self):
        keys = {"super.users": SUPER_USERS, **self.config}
        return {key: keys[key] for key in ("super.users", OPEN) if keys.get(key) is not None}

    def spec(self, **fields):
        external = {"bootstrap": [self.address]}
        return ClusterSpec.model_validate(
            {"engine": "kafka", "version": self.version, "external": external, **fields}
        )

    def targets(self, declares=True, login=OPERATOR):
        """For an admin session without the operator."""
        configs = (self.hidden_keys if declares else {},)
        return [
            Target(
                node_of(id),
                HOST,
                self.client_ports[id],
                configs,
                Credentials(TRUST, login),
                allowed=_Loopback(),
            )
            for id in sorted(self.ports)
        ]

    def acls(self, name, id=FIRST):
        return set((self._with(acls.describe, [name], id=id) or {}).get(f"User:{name}", ()))

    def logins(self, id=FIRST):
        """By name and mechanism, the iterations."""
        return self._with(scram.describe, id=id)

    def grant(self, name, *granted):
        assert not self._with(acls.create, [(name, acl) for acl in granted])
        wait_for("the ACLs", lambda: all(self.acls(name, id) >= set(granted) for id in self.ports))

    def revoke(self, name, *revoked):
        """Does not wait, since the operator may put them back at once."""
        assert not self._with(acls.delete, [(name, acl) for acl in revoked])

    def set_password(self, name, password, mechanism=MECHANISM, iterations=4096):
        """Does not wait either."""
        assert not self._with(scram.upsert, {name: scram.Credential.derive(mechanism, iterations, password)})

    def remove_login(self, name):
        assert not self._with(scram.delete, {name: ["SCRAM-SHA-256", "SCRAM-SHA-512"]})

    def accepts(self, name, password, mechanism=MECHANISM, id=FIRST):
        connection = KafkaConnection(Endpoint(HOST, self.client_ports[id], HOST, Credentials(TRUST)))
        return asyncio.run(try_login(connection, mechanism, name, password)).is_accepted

    def begin_transactions(self, transactional_id):
        def is_known():
            self.call(FindCoordinatorRequest, key_type=1, coordinator_keys=[transactional_id])
            fields = {"transaction_timeout_ms": 60_000, "producer_id": -1, "producer_epoch": -1}
            asked = (
                self.call(InitProducerIdRequest, id, transactional_id=transactional_id, **fields)
                for id in self.ports
            )
            return any(not reply.error_code for reply in asked)

        wait_for("a transaction coordinator", is_known)

    def java(self, heap="128m"):
        flags = (f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
        return [str(java_bin() / "java"), *flags, "-cp", f"{kafka_libs(RELEASES[self.version])}/*"]

    def tool(self, main, *arguments, input=""):
        """One of Kafka's own programs, by its class."""
        command = [*self._java(), main, *map(str, arguments)]
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=180, check=False)

    def _with(self, call, *arguments, id=FIRST):
        async def run():
            with contextlib.closing(KafkaConnection(Endpoint(HOST, self.ports[id]))) as connection:
                return await call(connection, *arguments)

        return asyncio.run(run())

    def _values(self, id, host):
        values = super()._values(id, host)
        if id not in self.client_ports:
            (self.client_ports[id],) = free_ports(1)
        for key in ("listeners", "advertised.listeners"):
            values[key] += f",CLIENTS://{HOST}:{self.client_ports[id]}"
        values["listener.security.protocol.map"] += ",CLIENTS:SASL_SSL"
        of_clients = {
            "sasl.enabled.mechanisms": f"PLAIN,SCRAM-SHA-256,{MECHANISM}",
            "plain.sasl.jaas.config": (
                f'{_SECURITY}.plain.PlainLoginModule required user_operator="{OPERATOR.password}" '
                f'user_limited="{OPERATOR.password}";'
            ),
            "scram-sha-256.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;",
            "scram-sha-512.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self.directory / "store.pem"),
        }
        values |= {
            **{f"listener.name.clients.{key}": value for key, value in of_clients.items()},
            "super.users": SUPER_USERS,
            OPEN: None,
            "auto.create.topics.enable": False,
            "connection.failed.authentication.delay.ms": 0,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **self.config,
        }
        return {key: value for key, value in values.items() if value is not None}


def node_of(id):
    return Node(str(id), "test", "", id, id, ("broker",), HOST)


class _Loopback:
    async def resolve(self, host):
        assert host == HOST
        return [HOST]

    def __eq__(self, other):
        return isinstance(other, _Loopback)

    def __hash__(self):
        return 0
