"""A RocketMQ cluster in the sandbox. What its brokers run is read with Apache's client, never with ours."""

import json
import re
import subprocess
from contextlib import contextmanager

from devtools import REPO
from devtools.sandbox.images import rocketmq as images
from devtools.waiting import wait_for
from tests.certificates import Authority
from tests.e2e.cluster import Cluster, fresh_namespace

EXAMPLES = REPO / "examples"
USER = "operator"
# Among characters that a shell, a properties file or TOML could trip on.
CANARY = "cAnArY9f3k2"
PASSWORD = f"a'$(x)${{y}}\\\"=;#{CANARY}"
TRAFFIC = "payments"

SMALL_STORE = {
    "mappedFileSizeCommitLog": "16Mi",
    "mappedFileSizeConsumeQueue": 60000,
    "maxHashSlotNum": 1000,
    "maxIndexNum": 4000,
    # So that a file which may go does go.
    "deleteWhen": list(range(24)),
    # Their threads poll, and many brokers share two cores.
    "timerWheelEnable": False,
    "reviveQueueNum": 1,
}
# On busy cores a Rust master often fails its own shutdown, and then sits out this time, by default 45.
ENVIRONMENT = [{"name": "ROCKETMQ_SHUTDOWN_TIMEOUT_SECONDS", "value": "6"}]

_RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 3000,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_WITH_TLS = (
    "-Dtls.enable=true",
    "-Dtls.test.mode.enable=false",
    "-Dtls.client.authServer=true",
    "-Dtls.client.trustCertPath=/tls/ca.crt",
)


@contextmanager
def installed(sandbox, name, engine, *, acl=False, synchronous=False, **values):
    sandbox.load(images.java_image())
    if engine == "rocketmq-rust":
        sandbox.load(images.rust_image())
    with fresh_namespace(sandbox, name) as namespace:
        cluster = RocketMQ(namespace, engine, acl)
        examples = ["rocketmq-acl"] * acl + ["rocketmq-synchronous-pair"] * synchronous
        if acl:
            cluster.create_login()
        # Without it, a Rust master follows autoCreateTopicEnable only by restarting.
        unguarded = {"validateSystemTopicWhenUpdateTopic": False} if engine == "rocketmq-rust" else {}
        cluster.values = {"engine": engine, "config": SMALL_STORE | unguarded, "env": ENVIRONMENT, **values}
        cluster.flags = [f"--values={EXAMPLES / example / 'values.yaml'}" for example in examples]
        cluster.release.helm(cluster.values, *cluster.flags)
        with cluster.driven():
            cluster.await_applied()
            cluster.start_traffic()
            yield cluster


class RocketMQ(Cluster):
    def __init__(self, namespace, engine, acl=False):
        super().__init__(namespace, "rocketmq")
        self.engine, self.acl = engine, acl
        self.authority, self.broker_port = None, 10911
        self.name_server = f"{self.release.address('orders-nameserver-0')}:9876"

    @property
    def brokers(self):
        return sorted(pod for pod in self.release.instances() if re.fullmatch(r"orders-\w-\d", pod))

    def create_login(self):
        credentials = json.dumps({"accessKey": USER, "secretKey": PASSWORD})
        data = {"username": USER, "password": PASSWORD, "credentials.json": credentials}
        metadata = {"name": "orders-acl", "labels": {"brokerconfig.dev/readable": "true"}}
        self.namespace.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})

    def issue_certificate(self):
        """From then on, a new driver uses TLS and checks the authority."""
        self.authority = self.authority or Authority()
        pools = ("a", "b", "nameserver", "controller")
        data = self.authority.issue(*(f"*.orders-{pool}.{self.namespace.name}.svc" for pool in pools))
        metadata = {"name": "orders-tls", "labels": {"brokerconfig.dev/readable": "true"}}
        self.namespace.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        return data["tls.crt"]

    @contextmanager
    def driven(self):
        container = {"name": "driver", "image": images.NAMES["rocketmq"], "command": ["sleep", "86400"]}
        container |= {"securityContext": _RESTRICTED, "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0, "enableServiceLinks": False}
        spec["volumes"] = [{"name": "tls", "secret": {"secretName": "orders-tls", "optional": True}}]
        self.namespace.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "driver"}, "spec": spec}
        )
        self.kubectl("wait", "pod/driver", "--for=condition=Ready", "--timeout=120s")
        options = ("-Dsun.net.inetaddr.ttl=1", *(_WITH_TLS if self.authority else ()))
        java = ("java", *options, "-cp", f"/opt/driver:{images.HOME}/lib/*", "Driver")
        command = ("kubectl", f"--namespace={self.namespace.name}", "exec", "--stdin", "driver", "--", *java)
        login = (USER, PASSWORD) if self.acl else ()
        sandbox = self.namespace.sandbox
        with sandbox.popen(*command, self.name_server, *login, stdin=subprocess.PIPE) as self._driver:
            yield

    def drive(self, **command):
        print(json.dumps(command), file=self._driver.stdin, flush=True)
        line = next(line for line in self._driver.stdout if line.startswith("ANSWER "))
        answer = json.loads(line.removeprefix("ANSWER "))
        assert "error" not in answer, answer["error"]
        return answer

    def request(self, pod, code, body="", anonymous=False, **fields):
        port = 9876 if "nameserver" in pod else self.broker_port
        # By its present address, since the client would keep a connection to the pod before.
        address = f"{self.namespace.get(f'pod/{pod}')['status']['podIP']}:{port}"
        return self.drive(
            do="request", address=address, code=code, body=body, fields=fields, anonymous=anonymous
        )

    def config_of(self, pod):
        return dict(re.findall(r"^([^:=\n]+)[:=](.*)$", self.request(pod, 26)["body"], re.MULTILINE))

    def running_values(self, key):
        return [self.config_of(pod)[key] for pod in self.brokers]

    def masters(self):
        return [pod for pod in self.brokers if self.config_of(pod)["brokerRole"] != "SLAVE"]

    def updates_received(self):
        replies = (self.request(pod, 26)["fields"] for pod in self.brokers)
        counts = (
            reply.get("configGeneration") or json.loads(reply["version"])["counter"] for reply in replies
        )
        topics = (json.loads(self.request(pod, 21)["body"])["dataVersion"] for pod in self.masters())
        return [*counts, *topics]

    def topic_on(self, pod, topic):
        reply = self.request(pod, 351, topic=topic)
        return json.loads(reply["body"]) if reply["code"] == 0 else None

    def route_of(self, topic):
        reply = self.request("orders-nameserver-0", 105, topic=topic, acceptStandardJsonOnly="true")
        return {
            queue_data["brokerName"]: queue_data
            for queue_data in json.loads(reply["body"] or "{}").get("queueDatas", ())
        }

    def partitions_of(self, topic):
        """Every master and the name server must agree."""
        masters, route = self.masters(), self.route_of(topic)
        views = [*(self.topic_on(pod, topic) for pod in masters), *(route.get(pod[:-2]) for pod in masters)]
        (partitions,) = {view and view["writeQueueNums"] for view in views}
        return partitions

    def send(self, pod, topic, size=1, key="none"):
        """The result code of one send, with no client in between to choose a broker or try again."""
        fields = {"a": "probe", "b": topic, "c": "TBW102", "d": 4, "e": 0, "f": 0, "g": 1, "h": 0}
        return self.request(pod, 310, "x" * size, i=f"KEYS\x01{key}\x02", **fields)["code"]

    def start_traffic(self):
        self.policy(TRAFFIC, partitions=2)
        self.await_applied(f"queuepolicy/{TRAFFIC}")
        self.drive(do="produce", topic=TRAFFIC)
        self.await_progress()

    def await_progress(self):
        before = self.drive(do="count")["acknowledged"]
        wait_for("acknowledgements", lambda: self.drive(do="count")["acknowledged"] > before + 4)

    @contextmanager
    def with_every_send_succeeding(self):
        before = len(self.drive(do="count")["failures"])
        yield
        self.await_progress()
        failures = self.drive(do="count")["failures"][before:]
        assert not failures, "\n".join(failures)

    def await_names(self):
        """Call this between a restart and any step of the driver that goes by name and does not try again.

        A pod that is being replaced has no DNS record. If a heartbeat looks it up then, the JVM denies the
        name to all its clients for 10 seconds, and a Rust broker is back sooner.
        """

        def all_connect():
            # Java writes the brokers' ids as keys with no quotes, so this is not JSON.
            registered = re.findall(r'"([^"]+:\d+)"', self.request("orders-nameserver-0", 106)["body"])
            assert registered
            addresses = [self.name_server, *registered]
            failures[:] = filter(None, (self.drive(do="dial", address=each)["failure"] for each in addresses))
            return not failures

        failures = []
        try:
            wait_for("the driver to reach every node by its name", all_connect, interval=0.5)
        except TimeoutError as error:
            error.add_note("\n".join(failures))
            raise

    def assert_nothing_lost(self):
        self.await_progress()
        self.await_names()
        assert self.drive(do="lost", topic=TRAFFIC) == {"lost": 0}
