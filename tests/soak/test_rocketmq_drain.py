"""Whole drains of external brokers of both flavours, under Apache's client. On loopback, with no root."""

import contextlib
import json
import subprocess
import time

import pytest

from brokerconfig.engines.closing import Outlook
from devtools import REPO
from devtools.waiting import wait_for
from tests.apiserver.conftest import api_server  # noqa: F401
from tests.apiserver.external.attached import HOME
from tests.apiserver.external.rocketmqs import JAVA, VERSIONS
from tests.apiserver.external.test_rocketmq import own, states  # noqa: F401
from tests.apiserver.external.test_rocketmq_drain import (  # noqa: F401
    PERMISSION,
    TestCounting,
    await_unread,
    commit,
    send,
    unread,
)
from tests.apiserver.users.authorized_rocketmq import java
from tests.soak.kafka_users.test_faults import attached, operators  # noqa: F401
from tests.unit.cli.calling import call

DRIVER = REPO / "dev/devtools/sandbox/images/rocketmq-files/Driver.java"
END_TRANSACTION, POP = 37, 200050
PREPARED, COMMITTED = 4, 8


@pytest.fixture(params=VERSIONS)
def engine(request):
    return request.param


@contextlib.contextmanager
def application(site, home, topic, group):
    """It produces and consumes. Yields a function that gives it a command."""
    command = java(home, DRIVER, site.name_server.address)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def do(verb, **arguments):
            print(json.dumps({"do": verb, "name": "shop", **arguments}), file=process.stdin, flush=True)
            line = next(line for line in process.stdout if line.startswith("ANSWER "))
            answer = json.loads(line.removeprefix("ANSWER "))
            assert "error" not in answer, answer
            return answer

        try:
            do("connect", properties=f"namesrvAddr={site.name_server.address}")
            do("consume", topic=topic, group=group)
            do("keep-sending", topic=topic)
            yield do
        finally:
            process.kill()


def test_an_open_transaction_counts_until_it_is_committed_and_read(own):  # noqa: F811
    (broker,) = own.registered(own.broker("a"))
    broker.create("pay")
    commit(broker, "billing", "pay", 0)

    half = send(broker, "pay", PREPARED, TRAN_MSG="true", PGROUP="shop", UNIQ_KEY="A1")
    await_unread(broker, {("RMQ_SYS_TRANS_HALF_TOPIC", ""): (1, Outlook.PROGRESSING)})
    place = {"tranStateTableOffset": half["queueOffset"], "commitLogOffset": int(half["msgId"][-16:], 16)}
    names = {"topic": "pay", "producerGroup": "shop", "msgId": "A1"}
    broker.ask(END_TRANSACTION, commitOrRollback=COMMITTED, fromTransactionCheck=False, **place, **names)
    await_unread(broker, {("pay", "billing"): (1, Outlook.READER_AWAY)}, timeout=150)


def test_a_message_that_was_popped_and_not_acknowledged_still_counts(own):  # noqa: F811
    (broker,) = own.registered(own.broker("a", timerWheelEnable=True))
    broker.create("pay", queues=1)
    commit(broker, "billing", "pay", 0)
    broker.send("pay")
    await_unread(broker, {("pay", "billing"): (1, Outlook.READER_AWAY)})

    times = {"invisibleTime": 8000, "pollTime": 0, "bornTime": int(time.time() * 1000)}
    fields = {"queueId": 0, "maxMsgNums": 1, "initMode": 0, "expType": "TAG", "exp": "*", "order": False}
    broker.ask(POP, consumerGroup="billing", topic="pay", **times, **fields)
    if own.engine != JAVA:
        # Rust refuses its own checkpoint as a timer, and so leaves the offset where it was.
        assert unread(broker) == {("pay", "billing"): (1, Outlook.READER_AWAY)}
        return
    await_unread(broker, {("rmq_sys_wheel_timer", ""): (1, Outlook.PROGRESSING)})
    # Sooner than the 32 seconds for which a group must be idle.
    wait_for("the retry", lambda: any(topic.startswith("%RETRY%") for topic, _ in unread(broker)), timeout=30)


@pytest.mark.timeout(900)
def test_a_drain_outlasts_restarts_loses_nothing_and_is_cancelled(attached, operators, own, tmp_path):  # noqa: F811
    def cli(*words):
        return call(*words, attached.name, "-n", HOME, "--kubeconfig", attached.api_server.kubeconfig)

    def reasons():
        events = json.loads(attached.kubectl("get", "events", "--output=json").stdout)["items"]
        return [event["reason"] for event in events if event["involvedObject"]["name"] == attached.name]

    a, b = own.registered(own.broker("a"), own.broker("b"))
    for broker in (a, b):
        broker.create("pay")
    b.create("%DLQ%billing", queues=1)
    b.send("%DLQ%billing")
    wait_for("the route", lambda: own.name_server.routed("pay") == ["a", "b"])

    with application(own, tmp_path, "pay", "billing") as do:
        with operators.running() as first:
            first.wait_until_ready()
            first.release.wait_until_called()
            own.attach(attached, rollout={"approval": "Manual"})
            attached.policy("pay", partitions=2)
            attached.until("Applied", "queuepolicy/pay")
            wait_for("messages", lambda: len(do("report")["received"]) > 10)
            commit(b, "audit", "pay", 0)

            attached.edit(drain=["b-0"])
            status = attached.until("AwaitingApproval")
            assert b.runs(PERMISSION) == "6"
            attached.kubectl("annotate", attached.cluster, f"brokerconfig.dev/approve={status['revision']}")
            attached.until("Moving", saying="unread by audit (not connected)")
            assert (a.runs(PERMISSION), b.runs(PERMISSION)) == ("6", "4")

        with operators.running() as second:
            second.wait_until_ready()
            # Java would keep what it has not yet flushed only if it is stopped in good order.
            b.running.terminate()
            b.running.wait(120)
            (b,) = own.registered(own.broker("b", home=b.home))
            wait_for("the restarted broker to be closed", lambda: b.runs(PERMISSION) == "4")
            assert states(attached.until("Moving", saying="audit"))["b-0"] == "Draining"
            attached.edit(rollout={"approval": "Manual", "timeout": "30s"})

            status = attached.until("WouldDiscard", saying="%DLQ%billing that no consumer", timeout=240)
            assert (status["discard"]["groups"], states(status)["b-0"]) == (["audit"], "Draining")
            cli("approve", "--discard")
            assert states(attached.until("Applied")) == {"a-0": "Applied", "b-0": "Drained"}
            assert unread(b).keys() == {("pay", "audit"), ("%DLQ%billing", "")}

            report, before = do("report"), b.writes()
            wait_for("all to be read", lambda: set(report["sent"]) <= set(do("report")["received"]))
            attached.until("Applied", "queuepolicy/pay")
            wait_for("more sends", lambda: len(do("report")["sent"]) > len(report["sent"]) + 25)
            assert (b.writes(), do("report")["failures"]) == (before, [])
            assert "DriftRepaired" not in reasons()

            if own.engine == JAVA:
                # It still takes a send from a client that ignores the routes.
                b.send("pay")
                assert states(attached.until("Moving"))["b-0"] == "Draining"
            attached.edit(drain=None)
            assert set(states(attached.until("Applied")).values()) == {"Applied"}
            assert b.runs(PERMISSION) == "6"
            b.send("pay")
            assert {"GroupClosed", "Drained", "DrainCancelled"} <= set(reasons())
            print(f"{len(report['sent'])} messages")
