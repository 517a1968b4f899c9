"""Real name servers and brokers as plain processes on loopback, on files that their owner wrote."""

import asyncio
import contextlib
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.targets import BrokerLogin, Credentials
from devtools.ports import free_ports
from devtools.rocketmq import java_libs, rust_build
from devtools.toolchain import java_bin
from devtools.waiting import wait_for

HOST = "127.0.0.1"
JAVA, RUST = "rocketmq", "rocketmq-rust"
VERSIONS = {JAVA: "5.5", RUST: "1.0"}
OWNER = {"username": "owner", "password": "the-owners-password"}
COMMIT_OFFSET, PUT_GROUP, CREATE_USER, CREATE_ACL = 15, 200, 3001, 3006

_SMALL_STORE = {
    "mappedFileSizeCommitLog": 2**23,
    "mappedFileSizeConsumeQueue": 60_000,
    "maxHashSlotNum": 1000,
    "maxIndexNum": 4000,
    "timerWheelEnable": False,
}
_AUTH = "org.apache.rocketmq.auth"
_JAVA_MAINS = {"broker": "broker.Broker", "namesrv": "namesrv.Namesrv", "controller": "controller.Controller"}


@dataclass
class Process:
    port: int
    home: Path
    login: BrokerLogin | None = None
    running: subprocess.Popen = field(init=False)

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    def stop(self):
        self.running.kill()
        self.running.wait()

    def call(self, request, body=b"", /, **fields):
        async def once():
            endpoint = Endpoint(HOST, self.port, credentials=Credentials(login=self.login))
            with contextlib.closing(RocketMQConnection(endpoint)) as connection:
                return await connection.call(request, body, **fields)

        return asyncio.run(once())

    def ask(self, request, body=b"", /, **fields):
        reply = self.call(request, body, **fields)
        assert reply.code == 0, reply
        return reply

    def runs(self, key):
        return self.ask(RequestCode.BROKER_CONFIG).pairs()[key]

    def update(self, key, value):
        self.ask(RequestCode.UPDATE_CONFIG, f"{key}={value}\n".encode())

    def topics(self):
        return self.ask(RequestCode.ALL_TOPICS, topicSeq=0).document()["topicConfigTable"]

    def create(self, topic, queues=2, **more):
        shape = {"readQueueNums": queues, "writeQueueNums": queues, "perm": 6, "order": False}
        fields = {"defaultTopic": "TBW102", "topicFilterType": "SINGLE_TAG", **shape, **more}
        self.ask(RequestCode.PUT_TOPIC, topic=topic, **fields)

    def send(self, topic, size=100):
        self.ask(RequestCode.SEND, bytes(size), a="shop", b=topic, c="TBW102", d=1, e=0, f=0, g=1, h=0)

    def writes(self):
        """By the broker's own account: its updates of keys and of topics, and the end of its commit log."""
        config, topics = self.ask(RequestCode.BROKER_CONFIG), self.ask(RequestCode.ALL_TOPICS, topicSeq=0)
        updates = config.fields.get("configGeneration") or json.loads(config.fields["version"])["counter"]
        end = self.ask(RequestCode.RUNTIME_INFO).document()["table"]["commitLogMaxOffset"]
        return updates, topics.document()["dataVersion"]["counter"], end

    def routed(self, topic):
        reply = self.call(RequestCode.ROUTE, topic=topic)
        return sorted(leg["brokerName"] for leg in reply.document()["queueDatas"]) if not reply.code else []

    def registered(self):
        """The id of each address. None while this name server is not up."""
        with contextlib.suppress(UnreachableError):
            groups = (self.ask(RequestCode.CLUSTER_INFO).document().get("brokerAddrTable") or {}).values()
            return {address: int(id) for group in groups for id, address in group["brokerAddrs"].items()}
        return None


class Site(contextlib.ExitStack):
    """One name server, and the brokers that are started for it."""

    def __init__(self, engine, directory, java_options=()):
        super().__init__()
        self.engine, self._directory, self._java_options = engine, directory, java_options
        self.name_server = Process(*free_ports(1), directory / "namesrv")
        self._start(self.name_server, "namesrv", {"bindAddress": HOST, "listenPort": self.name_server.port})

    def attach(self, attached, **spec):
        return attached.attach(
            self.name_server.address, engine=self.engine, version=VERSIONS[self.engine], **spec
        )

    def broker(self, group, id=0, cluster="DefaultCluster", home=None, acls=False, advertised=HOST, **keys):
        """On a new port. `home` is that of a stopped broker, whose store it takes."""
        _, _, port, replication = free_ports(4)  # a broker also listens two below its port
        login = BrokerLogin("PLAIN", **OWNER) if acls else None
        process = Process(port, home or self._directory / f"{group}-{port}", login)
        identity = {"brokerClusterName": cluster, "brokerName": group, "brokerId": id}
        own = {"namesrvAddr": self.name_server.address, "listenPort": port}
        own |= {
            "brokerRole": "SLAVE" if id else "ASYNC_MASTER",
            "storePathRootDir": str(process.home / "store"),
        }
        store = {**_SMALL_STORE, "haListenPort": replication, **keys}
        if acls:
            own |= {"authenticationEnabled": True, "authorizationEnabled": True}
            own |= {"authConfigPath": str(process.home / "auth"), "initAuthenticationUser": json.dumps(OWNER)}
        if self.engine == JAVA:
            addresses = {"brokerIP1": advertised, "brokerIP2": HOST, "bindAddress": HOST}
            values = identity | own | addresses | store | (_java_providers() if acls else {})
        else:
            store |= {key: own[key] for key in ("brokerRole", "storePathRootDir")}
            own |= {
                "brokerIp1": advertised,
                "brokerIp2": HOST,
                "storePathRootDir": str(process.home / "broker"),
            }
            values = {
                "broker": own | {"brokerIdentity": identity, "brokerServerConfig": {"bindAddress": HOST}},
                "store": store | {"haListenAddress": HOST, "deleteFileBatchMax": 10},
            }
            values |= {"logging": {"reload": {"enabled": True}}} if acls else {}
        # The Rust broker exits if no name server is up, and Java would register only half a minute later.
        wait_for("the name server", lambda: self.name_server.registered() is not None)
        self._start(process, "broker", values)
        return process

    def controller(self):
        (port,) = free_ports(1)
        process = Process(port, self._directory / "controller")
        values = {"bindAddress": HOST, "listenPort": port, "controllerStorePath": process.home / "store"}
        values |= {"controllerDLegerGroup": "c", "controllerDLegerSelfId": "n0"}
        self._start(process, "controller", values | {"controllerDLegerPeers": f"n0-{HOST}:{port}"})
        return process

    def registered(self, *brokers):
        def has_all():
            assert all(broker.running.poll() is None for broker in brokers), f"see {self._directory}"
            return {broker.address for broker in brokers} <= (self.name_server.registered() or {}).keys()

        wait_for(f"the brokers to register (logs in {self._directory})", has_all)
        for broker in brokers:
            wait_for("its statistics", lambda up=broker: not up.call(RequestCode.RUNTIME_INFO).code)
        return brokers

    def stop(self, broker):
        broker.stop()
        wait_for("the name server to drop it", lambda: broker.address not in self.name_server.registered())

    def _start(self, process, program, values):
        process.home.mkdir(parents=True, exist_ok=True)
        if self.engine == JAVA:
            file = process.home / "own.properties"
            texts = {
                key: str(value).lower() if isinstance(value, bool) else value for key, value in values.items()
            }
            file.write_text("".join(f"{key}={text}\n" for key, text in texts.items()))
            flags = [
                "-Xmx256m",
                "-Xss512k",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                *self._java_options,
            ]
            flags += [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.lang", "sun.nio.ch")]
            flags += [f"-Duser.home={process.home}", f"-Djava.io.tmpdir={process.home}"]
            main = f"org.apache.rocketmq.{_JAVA_MAINS[program]}Startup"
            command = [java_bin() / "java", *flags, "-cp", f"{java_libs()}/*", main]
        else:
            file = process.home / "own.toml"
            file.write_text(tomli_w.dumps(values))
            command = [rust_build() / "bin" / f"rocketmq-{program}-rust"]
        environment = {
            "PATH": os.environ["PATH"],
            **dict.fromkeys(("HOME", "ROCKETMQ_HOME"), str(process.home)),
        }
        with (process.home / "output").open("ab") as log:
            process.running = subprocess.Popen(
                [*command, "-c", file],
                env=environment,
                cwd=process.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(process.stop)


def _java_providers():
    return {
        f"{step}MetadataProvider": f"{_AUTH}.{step}.provider.Local{step.title()}MetadataProvider"
        for step in ("authentication", "authorization")
    }
