"""A running Kafka cluster gets logins and ACLs, under producers and consumers that fail no request."""

import json
import re
import time

import pytest

from devtools.waiting import wait_for
from tests.certificates import Authority
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.with_tls_and_sasl.setting import secret
from tests.e2e.users import declare_user, example

TOPIC = "payments"
LAYOUTS = {
    "combined": {},
    "apart-with-tls": {"controllers": {"replicas": 3}, "tls": {"secretName": "orders-tls"}},
}


class Application:
    """Kafka's verifiable producer and consumer. All consumers are in one group."""

    def __init__(self, kafka, number, bootstrap, properties):
        self.shell, self.files = kafka.tools.shell, f"/tmp/application-{number}"
        # The producer turns retries off, which no real one does.
        kafka.tools.write(f"{self.files}.properties", f"{properties}\nretries=2147483647\n")
        own = {
            "producer": f"--acks -1 --throughput 20 --value-prefix {number}",
            "consumer": "--group-id billing --verbose",
        }
        for role, arguments in own.items():
            file = f"{self.files}.{role}"
            self.shell(
                f"/opt/kafka/bin/kafka-verifiable-{role}.sh --bootstrap-server {bootstrap} --topic {TOPIC} "
                f"--command-config {self.files}.properties {arguments} "
                f"> {file} 2> {file}.err < /dev/null & echo $! > {file}.pid"
            )
        wait_for("messages", lambda: self.values("producer") and self.values("consumer"), 180, interval=2)

    def events(self, role):
        lines = self.shell(f"cat {self.files}.{role}").stdout.split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def values(self, role):
        passed = ("producer_send_success", "record_data")
        return {event["value"] for event in self.events(role) if event["name"] in passed}

    def stop(self, role):
        self.shell(f"kill $(cat {self.files}.{role}.pid)")
        wait_for(f"the {role} to end", lambda: "shutdown_complete" in str(self.events(role)[-2:]), interval=1)

    def failures(self):
        events = [*self.events("producer"), *self.events("consumer")]
        return [
            event
            for event in events
            if event["name"] == "producer_send_error" or event.get("success") is False
        ]


def listening_ports(kafka, pod):
    table = kafka.kubectl("exec", pod, "--", "sh", "-c", "cat /proc/net/tcp*").stdout
    return {int(port, 16) for port in re.findall(r":([0-9A-F]{4}) 0+:0000 0A", table)}


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_logins_are_refused_in_one_step_and_fail_no_request_in_three(sandbox, layout):  # noqa: F811
    def upgrade(stage, check=True):
        auth = {"enabled": True, "stage": stage, "migrateFrom": "PLAINTEXT"}
        return kafka.release.helm({**VALUES, **LAYOUTS[layout], "auth": auth}, check=check)

    def roll(stage):
        began = time.monotonic()
        with kafka.watching_restarts() as restarted:
            upgrade(stage)
            kafka.await_applied(timeout=900)
        print(f"the stage {stage!r} took {time.monotonic() - began:.0f} s")
        assert sorted(restarted) == pods

    def assert_refused(stage):
        assert "set auth.stage to open" in upgrade(stage, check=False).stderr

    with kafka_namespace(sandbox, "to-auth") as kafka:
        hosts = ("orders.to-auth.svc", "*.orders.to-auth.svc", "*.orders-controllers.to-auth.svc")
        secret(kafka, "orders-tls", Authority().issue(*hosts))
        kafka.release.helm({**VALUES, **LAYOUTS[layout], "tls": {}}, "--wait")
        pods = sorted(kafka.release.instances())
        kafka.tools.start()
        kafka.policy(TOPIC, partitions=4)
        kafka.await_applied(f"queuepolicy/{TOPIC}")
        anonymous = Application(kafka, 1, kafka.tools.bootstrap, "")

        assert_refused("")
        roll("open")
        assert_refused("")
        login = declare_user(kafka, "billing", **example("user.yaml")["spec"])
        moved = Application(kafka, 2, login["bootstrap"], login["client.properties"])
        roll("nodes")
        before = len(anonymous.values("producer"))
        wait_for("anonymous sends", lambda: len(anonymous.values("producer")) > before, interval=1)
        anonymous.stop("producer")
        anonymous.stop("consumer")
        roll("")

        before = len(moved.values("producer"))
        wait_for("sends with a login", lambda: len(moved.values("producer")) > before, interval=1)
        moved.stop("producer")
        sent = anonymous.values("producer") | moved.values("producer")
        wait_for(
            "every message to be read",
            lambda: sent <= anonymous.values("consumer") | moved.values("consumer"),
            interval=2,
        )
        print(f"{len(sent)} messages")
        assert [*anonymous.failures(), *moved.failures()] == []
        assert kafka.event_messages("RollingBack") == []
        kafka.await_applied("brokeruser/billing")

        assert set().union(*(listening_ports(kafka, pod) for pod in pods)) == {9092, 9096, 9097}
        trust = [line for line in login["client.properties"].splitlines() if line.startswith("ssl.")]
        no_login = ["security.protocol=SSL", *trust] if trust else []
        patience = ["default.api.timeout.ms=8000", "request.timeout.ms=8000"]
        kafka.tools.write("/tmp/anonymous.properties", "\n".join([*no_login, *patience]))
        controller = kafka.release.address(pods[-1])
        for way in (
            "--bootstrap-server orders.to-auth.svc:9092",
            "--bootstrap-server orders.to-auth.svc:9096",
            f"--bootstrap-controller {controller}:9097",
        ):
            tool = f"/opt/kafka/bin/kafka-metadata-quorum.sh {way} --command-config /tmp/anonymous.properties"
            answer = kafka.tools.shell(f"{tool} describe --status", check=False)
            assert answer.returncode
            assert "TimeoutException" in answer.stdout + answer.stderr
