"""What a drain asks of real brokers. Whole drains take minutes: see tests/soak/test_rocketmq_drain.py."""

import asyncio
import contextlib
import json
import time

from brokerconfig.engines.closing import Outlook
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.rocketmq.admin.backlogs import read_backlog
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.topics import read_topics
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from devtools.waiting import wait_for
from tests.apiserver.external.rocketmqs import COMMIT_OFFSET, HOST, PUT_GROUP
from tests.apiserver.external.test_rocketmq import engine, own, states  # noqa: F401
from tests.unit.cli.calling import body, call, stream

PERMISSION = "brokerPermission"
HEARTBEAT = 34


def peer(broker):
    connection = RocketMQConnection(Endpoint(HOST, broker.port))
    names = {key: broker_config(broker)[key] for key in ("brokerName", "brokerClusterName")}
    return RocketMQPeer(None, connection, names, is_master=True)


def broker_config(broker):
    return broker.ask(RequestCode.BROKER_CONFIG).pairs()


def unread(broker, *others):
    """By topic and reader."""
    peers = [peer(each) for each in (broker, *others)]

    async def count():
        with contextlib.ExitStack() as closing:
            for each in peers:
                closing.callback(each.connection.close)
            return await read_backlog(peers[0], await read_topics(peers[0].connection), peers[1:])

    return {(part.queue, part.reader): (part.messages, part.outlook) for part in asyncio.run(count()).unread}


def await_unread(broker, expected, *others, timeout=30):
    try:
        wait_for("the count", lambda: unread(broker, *others) == expected, timeout=timeout, interval=0.3)
    except TimeoutError as error:
        error.add_note(f"Counted {unread(broker, *others)}, and not {expected}")
        raise


def send(broker, topic, flags=0, **properties):
    text = "".join(f"{name}\x01{value}\x02" for name, value in properties.items())
    fields = {"a": "shop", "c": "TBW102", "d": 1, "e": 0, "g": int(time.time() * 1000), "h": 0}
    return broker.ask(RequestCode.SEND, b"x", b=topic, f=flags, i=text, **fields).fields


def commit(broker, group, topic, offset):
    broker.ask(PUT_GROUP, json.dumps({"groupName": group}).encode())
    broker.ask(COMMIT_OFFSET, consumerGroup=group, topic=topic, queueId=0, commitOffset=offset)


@contextlib.contextmanager
def connected(broker, group, topic, model="CLUSTERING"):
    """A consumer that has subscribed, and reads nothing."""
    subscription = {"topic": topic, "subString": "*", "expressionType": "TAG", "subVersion": 1}
    subscription |= {"classFilterMode": False, "tagsSet": [], "codeSet": []}
    consumer = {"groupName": group, "consumeType": "CONSUME_PASSIVELY", "messageModel": model}
    consumer |= {"consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET", "unitMode": False}
    heartbeat = {"clientID": f"{HOST}@{group}", "producerDataSet": [], "heartbeatFingerprint": 0}
    heartbeat["consumerDataSet"] = [consumer | {"subscriptionDataSet": [subscription]}]
    with asyncio.Runner() as runner:
        with contextlib.closing(RocketMQConnection(Endpoint(HOST, broker.port))) as connection:
            runner.run(connection.ask(HEARTBEAT, json.dumps(heartbeat).encode()))
            yield
        runner.run(asyncio.sleep(0))  # lets the loop close the socket


class TestCounting:
    def test_each_reader_counts_wherever_it_has_shown_itself(self, own):  # noqa: F811
        a, b = own.registered(own.broker("a"), own.broker("b"))
        for broker in (a, b):
            broker.create("pay")
        assert unread(b, a) == {}

        b.create("%DLQ%billing", queues=1)
        for topic in ("pay", "pay", "pay", "%DLQ%billing", "b"):
            b.send(topic)
        dead = {("%DLQ%billing", ""): (1, Outlook.NO_READER)}
        await_unread(b, dead | {("pay", ""): (3, Outlook.NO_READER)}, a)

        commit(b, "replay", "%DLQ%billing", 1)
        commit(b, "billing", "pay", 1)
        commit(a, "audit", "pay", 0)
        away = {("pay", "audit"): (3, Outlook.READER_AWAY)}
        await_unread(b, away | {("pay", "billing"): (2, Outlook.READER_AWAY)}, a)
        with connected(b, "billing", "pay"), connected(b, "caches", "pay", "BROADCASTING"):
            online = {("pay", "billing"): (2, Outlook.PROGRESSING), ("pay", "caches"): (3, Outlook.UNCOUNTED)}
            await_unread(b, away | online, a)

        for group in ("billing", "audit"):
            commit(b, group, "pay", 3)
        await_unread(b, {}, a)

    def test_a_delayed_or_timed_message_counts_until_it_is_delivered_and_read(self, own):  # noqa: F811
        (broker,) = own.registered(own.broker("a", timerWheelEnable=True))
        broker.create("pay")
        commit(broker, "billing", "pay", 0)

        send(broker, "pay", DELAY=2)
        send(broker, "pay", TIMER_DELAY_SEC=5)
        pending = dict.fromkeys(
            [("SCHEDULE_TOPIC_XXXX", ""), ("rmq_sys_wheel_timer", "")], (1, Outlook.PROGRESSING)
        )
        await_unread(broker, pending)
        await_unread(broker, {("pay", "billing"): (2, Outlook.READER_AWAY)})
        commit(broker, "billing", "pay", 2)
        await_unread(broker, {})


def test_a_topic_with_no_other_group_stalls_the_drain_and_nothing_is_closed(attached, own):  # noqa: F811
    a, b, _ = own.registered(own.broker("a"), own.broker("b"), own.broker("a", id=1))
    for broker, topic in ((a, "pay"), (b, "pay"), (b, "lonely")):
        broker.create(topic)
    before = a.writes(), b.writes()
    own.attach(attached, drain=["b-0"], rollout={"approval": "Manual"})
    attached.until("DoesNotFit", saying="closing group b would leave lonely with no writable queue")

    manifest = body("BrokerCluster", "orders", attached.spec)
    planned = call("plan", "-", "--bootstrap", own.name_server.address, input=stream(manifest))
    assert "closing group b would leave lonely" in " ".join(planned.output.split())

    attached.edit(drain=["a-0", "b-0"])
    attached.until("DoesNotFit", saying="would leave lonely, pay with no writable queue")
    attached.edit(drain=["a-1"])
    assert states(attached.until("Applied")) == {"a-0": "Applied", "a-1": "Drained", "b-0": "Applied"}
    assert (a.writes(), b.writes()) == before

    assert "live: brokerPermission 6 -> 4" in attached.edit(drain=["b-0"]).stderr
    attached.policy("lonely")
    attached.until("AwaitingApproval", saying="to close group b to writes")
    assert b.runs(PERMISSION) == "6"
