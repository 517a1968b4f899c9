"""RocketMQ brokers with ACLs on, what their owner does to them by hand, and a real client."""

import contextlib
import json
import subprocess
from pathlib import Path

from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.targets import BrokerLogin
from devtools.rocketmq import java_libs
from devtools.toolchain import java_bin
from devtools.waiting import wait_for
from tests.apiserver.external.rocketmqs import OWNER, Process, Site


class AuthorizedSite(Site):
    """The master `a` with its `slave`, and the master `b`."""

    def start(self):
        members = (self.broker(group, id, acls=True) for group, id in (("a", 0), ("a", 1), ("b", 0)))
        self.a, self.slave, self.b = self.registered(*members)
        return self

    @property
    def brokers(self):
        return self.a, self.slave, self.b

    def attach(self, attached, **spec):
        attached.secret("rocketmq-owner", **OWNER)
        super().attach(attached, admin={"auth": {"secretRef": {"name": "rocketmq-owner"}}}, **spec)

    def create(self, *topics):
        for topic in topics:
            for master in (self.a, self.b):
                master.create(topic)
            wait_for("its route", lambda topic=topic: self.name_server.routed(topic) == ["a", "b"])

    @contextlib.contextmanager
    def without(self, member, keeps_volume=True):
        stopped = getattr(self, member)
        self.stop(stopped)
        try:
            yield
        finally:
            place = ("a", 1) if member == "slave" else (member, 0)
            (started,) = self.registered(
                self.broker(*place, home=stopped.home if keeps_volume else None, acls=True)
            )
            setattr(self, member, started)


def users(broker):
    listed = json.loads(broker.ask(RequestCode.USERS, filter="").body)
    return {user["username"]: user for user in listed}


def entries(broker, name):
    """By resource: the actions."""
    listed = json.loads(broker.ask(RequestCode.ACLS, subjectFilter=name, resourceFilter="").body or "[]")
    policies = (policy for acl in listed if acl["subject"] == f"User:{name}" for policy in acl["policies"])
    return {entry["resource"]: sorted(entry["actions"]) for policy in policies for entry in policy["entries"]}


def put_user(broker, name, password, **more):
    request = RequestCode.UPDATE_USER if name in users(broker) else RequestCode.CREATE_USER
    broker.ask(request, json.dumps({"password": password, **more}).encode(), username=name)


def put_entry(broker, name, resource, *actions, decision="Allow", policy="Custom"):
    entry = {"resource": resource, "actions": actions, "decision": decision}
    acl = {"subject": f"User:{name}", "policies": [{"policyType": policy, "entries": [entry]}]}
    broker.ask(RequestCode.UPDATE_ACL, json.dumps(acl).encode(), subject=f"User:{name}")


def groups(broker):
    return broker.ask(RequestCode.ALL_GROUPS).document()["subscriptionGroupTable"]


def may_send(broker, secret, topic):
    client = Process(broker.port, broker.home, BrokerLogin("PLAIN", secret["username"], secret["password"]))
    reply = client.call(RequestCode.SEND, b"x", a="shop", b=topic, c="TBW102", d=1, e=0, f=0, g=1, h=0)
    if reply.code not in (ResultCode.SUCCESS, ResultCode.NO_PERMISSION):
        # A slave turns a message away unjudged. This it judges by the topic's ACLs, though it cannot answer.
        reply = client.call(RequestCode.ROUTE, topic=topic)
        assert reply.code in (ResultCode.UNSUPPORTED, ResultCode.NO_PERMISSION), reply
    return reply.code != ResultCode.NO_PERMISSION


def java(home, *arguments):
    flags = ["-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Duser.home={home}"]
    return [java_bin() / "java", *flags, "-cp", f"{java_libs()}/*", *arguments]


class Client(contextlib.ExitStack):
    """Apache's Java client, as a producer and a consumer."""

    def __init__(self, home, secret, topic, group, other_topic):
        super().__init__()
        home.mkdir()
        file, self._output, self._errors = home / "client.properties", home / "output", home / "errors"
        file.write_text(secret["client.properties"])
        (home / "ca.crt").write_text(secret.get("ca.crt", ""))
        tls = f"-Dtls.config.file={file}", f"-Dtls.client.trustCertPath={home}/ca.crt"
        program = Path(__file__).with_name("RocketMQClient.java")
        command = java(home, *tls, program, file, topic, group, other_topic)
        with self._output.open("w") as output, self._errors.open("w") as errors:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
        self.enter_context(self._process)
        self.callback(self._process.kill)

    def consumes_more(self):
        def count():
            assert self._process.poll() is None, self._errors.read_text()[-3000:]
            return self._output.read_text().count("consumed")

        before = count()
        wait_for("ten more messages", lambda: count() >= before + 10, timeout=120)

    def finish(self):
        """All that it has said, besides that it consumed a message."""
        self._process.communicate(b"\n", timeout=120)
        return [line for line in self._output.read_text().splitlines() if line != "consumed"]
