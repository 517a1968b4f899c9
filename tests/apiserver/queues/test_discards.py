"""Real brokers that look for expired segments every second, with stored messages and lagging groups."""

import asyncio
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest

from brokerconfig.admission.context import Siblings
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.groups import GroupActivity
from brokerconfig.engines.kafka.admin.queues.session import KafkaTopicAdmin
from brokerconfig.engines.kafka.admin.session import KafkaAdmin
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import Target
from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES
from brokerconfig.manifests.objects import Object
from brokerconfig.plans import sentences
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.platforms.statefulset.topology import StatefulSets
from brokerconfig.preview.comparing import Baseline, compare
from brokerconfig.preview.object_sets import object_set_of
from devtools.driving import messages
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION, group_admin, java
from tests.apiserver.queues.scene import condition

MONTH = "2592000000"
USUAL = {"cleanup.policy": ("delete",), "retention.ms": -1, "retention.bytes": -1}


class Stored:
    def __init__(self, scene, kafka, ports):
        self._scene, self._kafka, self.bootstrap = scene, kafka, f"{HOST}:{ports[0]}"

    async def call(self, action, name, *arguments):
        return await asyncio.to_thread(action, self.bootstrap, self._scene.topic(name), *arguments)

    async def fill(self, name, old=100, recent=900, read=None):
        """The old ones are ten days old."""
        await self.call(messages.produce, name, old, 10)
        await self.call(messages.produce, name, recent)
        if read is not None:
            await self.call(messages.commit, name, self._scene.topic("billing"), read)

    async def assert_intact(self, name):
        """Also under a new operator."""
        await self._scene.restart()
        await self._scene.sweep()
        assert (await self._kafka.keys(self._scene.topic(name)))["retention.ms"] == MONTH
        assert await self.call(messages.readable, name) == 1000


@pytest.fixture
def stored(scene, kafka, ports):
    return Stored(scene, kafka, ports)


async def declare_filled(scene, stored, read=None, **spec):
    await scene.declare("pay", retention={"maxAge": "30d"}, **spec)
    await scene.reaches("pay")
    await stored.fill("pay", read=read)


async def held(scene, name="pay"):
    return (await scene.reaches(name, "WouldDiscard"))["status"]["discard"]


async def test_a_slipped_unit_is_held_and_its_token_lets_it_through(scene, kafka, stored):
    await declare_filled(scene, stored, read=0)
    await scene.edit("pay", retention={"maxAge": "30s"}, config={"flush.ms": 1000})
    discard = await held(scene)
    counts = {
        "messages": 1000,
        "unread": 1000,
        "groups": [scene.topic("billing")],
        "queues": [scene.topic("pay")],
    }
    assert discard == {"token": discard["token"], **counts}
    assert "retention.ms 30d -> 30s is held" in condition(await scene.policy("pay"), "Stalled")["message"]
    assert (await kafka.keys(scene.topic("pay")))["flush.ms"] == "1000"
    await stored.assert_intact("pay")
    assert "WouldDiscard" in await scene.events("pay")

    await scene.approve(discard["token"], "pay", QUEUE_POLICIES)
    assert "discard" not in (await scene.reaches("pay"))["status"]
    assert (await kafka.keys(scene.topic("pay")))["retention.ms"] == "30000"


async def test_a_shortening_is_held_only_while_a_group_has_not_read_what_would_go(scene, stored):
    await declare_filled(scene, stored, read=40)
    await scene.edit("pay", retention={"maxAge": "20d"})
    await scene.reaches("pay")

    await scene.edit("pay", retention={"maxAge": "5d"})
    discard = await held(scene)
    assert (discard["messages"], discard["unread"]) == (100, 60)
    await stored.call(messages.commit, "pay", scene.topic("billing"), 100)
    await scene.sweep()
    await scene.reaches("pay")


async def test_a_group_that_the_operator_may_not_see_is_not_taken_to_have_read(scene, kafka, stored):
    await declare_filled(scene, stored, read=1000)
    async with kafka.hiding_group(scene.topic("billing")):
        await scene.edit("pay", retention={"maxAge": "5d"})
        assert (
            "lacks the ACL Describe on every group"
            in condition(await scene.reaches("pay", "WouldDiscard"))["message"]
        )
    await scene.sweep()
    await scene.reaches("pay")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"retention": {"maxAge": None}}, range(100, 101)),
        ({"retention": {"maxBytes": "1Ki"}}, range(980, 1000)),
        ({"config": {"cleanup.policy": "compact"}}, range(1000, 1001)),
    ],
    ids=["a dropped key", "a size", "compaction"],
)
async def test_other_edits_are_held_until_they_are_reverted(scene, kafka, stored, spec, expected):
    await declare_filled(scene, stored)
    await scene.edit("pay", **spec)
    assert (await held(scene))["messages"] in expected
    await stored.assert_intact("pay")
    assert await kafka.keys(scene.topic("pay")) == {"retention.ms": MONTH}

    await scene.edit("pay", retention={"maxAge": "30d", "maxBytes": None}, config=None)
    await scene.reaches("pay")


async def test_the_repair_of_a_retention_that_was_raised_by_hand_is_held(scene, kafka, stored):
    await scene.declare("pay", retention={"maxAge": "1d"})
    await scene.reaches("pay")
    await kafka.set(scene.topic("pay"), "retention.ms", MONTH)
    await stored.fill("pay")
    await scene.sweep()
    discard = await held(scene)
    await stored.assert_intact("pay")

    await scene.approve(discard["token"], "pay", QUEUE_POLICIES)
    await scene.reaches("pay")
    assert (await scene.events("pay"))[-1] == "DriftRepaired"


@pytest.mark.parametrize("is_pattern", [False, True])
async def test_a_policy_that_is_new_to_a_queue_deletes_nothing(scene, kafka, stored, is_pattern):
    await kafka.create(scene.topic("pay"), {"retention.ms": MONTH})
    await stored.fill("pay")
    await scene.declare(
        "pay", retention={"maxAge": "1d"}, **({"match": scene.topic("*")} if is_pattern else {})
    )
    discard = await held(scene)
    await stored.assert_intact("pay")
    assert await held(scene) == discard

    await scene.approve(discard["token"], "pay", QUEUE_POLICIES)
    await scene.reaches("pay")


async def test_a_deleted_pattern_is_held_by_the_cluster(scene, kafka, stored):
    await kafka.create(scene.topic("pay"))
    await scene.declare("long", match=scene.topic("*"), retention={"maxAge": "30d"})
    await scene.reaches("long")
    await stored.fill("pay")
    await scene.delete("long")
    await scene.sweep()
    await stored.assert_intact("pay")
    (hold,) = scene.left_to_the_cluster()

    await scene.approve(hold.proposal.token)
    await scene.sweep()
    assert (await kafka.keys(scene.topic("pay")), scene.left_to_the_cluster()) == ({}, ())


@pytest.mark.parametrize("old_goes_first", [False, True])
async def test_a_renamed_policy_hands_its_queue_over(scene, stored, old_goes_first):
    await declare_filled(scene, stored, deletionPolicy="Delete")
    scene.clock_ahead *= -10  # however slow the machine, the successor is in time
    if old_goes_first:
        await scene.delete("pay")
        await scene.reaches("pay", "Applying")
    await scene.declare(
        "renamed", queue=scene.topic("pay"), retention={"maxAge": "30d"}, deletionPolicy="Delete"
    )
    if not old_goes_first:
        await scene.reaches("renamed", "Conflict")
        await scene.delete("pay")
    scene.clock_ahead *= -1
    await scene.reaches("renamed")
    assert await scene.policy("pay") is None
    await stored.assert_intact("pay")
    assert (await scene.events("renamed")).count("QueueHandedOver") == 1


async def previewed(scene, name, **spec):
    """Admission's warnings for this edit of the stored policy, and the discards in its plan."""
    stored, cluster = await scene.policy(name), await scene.client.get(BROKER_CLUSTERS, *scene.key)
    edited = {**stored, "spec": {**stored["spec"], **spec}}
    now = datetime.now(UTC)
    judgement = judge_policy(
        PolicyManifest.of(edited),
        PolicyManifest.of(stored),
        Siblings(now, StatefulSets(), Manifest.of(cluster)),
        PolicySiblings(),
    )
    baseline = Baseline(
        object_set_of(Object.of(body, "") for body in (cluster, stored)), DeclaredStatefulSets
    )
    (preview,) = compare(baseline, [Object.of(edited, "")], (), now).plans
    # These topics have one replica, which is warned of too.
    lines = [str(line) for line in judgement.warnings if "every roll will stall" not in str(line)]
    return lines, list(sentences.discards(preview.discards))


@pytest.mark.parametrize("is_pattern", [False, True])
async def test_reverting_a_held_key_is_previewed_as_no_change(scene, kafka, stored, is_pattern):
    await kafka.create(scene.topic("pay"))
    await scene.declare(
        "pay", retention={"maxAge": "30d"}, **({"match": scene.topic("*")} if is_pattern else {})
    )
    await scene.reaches("pay")
    await stored.fill("pay", read=0)
    await scene.edit("pay", config={"cleanup.policy": "compact"})
    await held(scene)

    for config in ({}, {"cleanup.policy": "delete"}):
        (warning,), discards = await previewed(scene, "pay", config=config)
        assert warning.startswith("no change: cleanup.policy goes back to the value that is running")
        assert discards == []


@pytest.mark.parametrize("adopts", [False, True])
async def test_an_edit_of_a_held_key_is_previewed_with_the_token_that_it_needs(scene, kafka, stored, adopts):
    await kafka.create(scene.topic("pay"), {"retention.ms": MONTH})
    await stored.fill("pay", read=0)
    await scene.declare("pay", retention={"maxAge": "30s" if adopts else "30d"})
    if not adopts:
        await scene.reaches("pay")
        await scene.edit("pay", retention={"maxAge": "30s"})
    await held(scene)
    (warning, live), (planned,) = await previewed(scene, "pay", retention={"maxAge": "1d"})

    await scene.edit("pay", retention={"maxAge": "1d"})
    token = (await held(scene))["token"]
    assert live.startswith("live: retention.ms 30d -> 1d")
    assert (warning[-8:], planned[-8:]) == (token, token)


async def test_nothing_is_asked_for_a_longer_retention_and_many_shorter_ones_are_asked_together(
    scene, stored, monkeypatch
):
    names = [f"t{index}" for index in range(20)]
    for name in names:
        await scene.declare(name, retention={"maxAge": "30d"})
    await scene.sweep()
    await stored.fill("t0", read=1000)

    async def edit_all(age):
        for name in names:
            await scene.edit(name, retention={"maxAge": age})
        for name in names:
            await scene.reaches(name)

    await edit_all("40d")
    assert scene.asked == []
    calls, call = [], KafkaConnection.call
    monkeypatch.setattr(
        KafkaConnection, "call", lambda *args, **fields: calls.append(args[1].name) or call(*args, **fields)
    )
    await edit_all("5d")
    assert [len(batch) for batch in scene.asked] == [20]
    assert calls.count("ListOffsetsRequest") <= 3 * 3


@contextmanager
def consuming(tool, *arguments):
    command = [*java("96m"), f"org.apache.kafka.tools.consumer.{tool}", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
async def groups_behind(ports):
    """Who has not read what a retention of a millisecond would delete from a topic."""
    admin = KafkaTopicAdmin()
    nodes = (Node(f"orders-{id}", "", "main", id, id, ("broker",), HOST) for id in range(len(ports)))
    targets = [Target(node, HOST, port, ({},)) for node, port in zip(nodes, ports, strict=True)]
    await admin.reach(targets, CLUSTER_ID)

    async def ask(topic):
        with suppress(UnreachableError):
            loss = (await admin.losses({topic: Transition(USUAL, USUAL | {"retention.ms": 1})})).get(topic)
            return loss.groups if isinstance(loss, Loss) else ()
        return ()

    yield ask
    await admin.close()


async def test_a_shorter_time_for_offsets_costs_those_of_idle_groups_and_a_brief_one_all(
    scene, kafka, stored, ports
):
    topic, idle, active = (scene.topic(name) for name in ("pay", "billing", "reader"))
    await kafka.create(topic)
    admin, catalog = KafkaAdmin(), broker_catalog(VERSION)
    nodes = (Node(f"orders-{id}", "", "main", id, id, ("broker",), HOST) for id in range(len(ports)))
    await admin.read(
        [Target(node, HOST, port, ({},)) for node, port in zip(nodes, ports, strict=True)],
        catalog,
        CLUSTER_ID,
    )

    async def losers(minutes):
        losses = await admin.losses(
            {"orders-0": Transition({}, {"offsets.retention.minutes": minutes})}, catalog
        )
        return [loss.groups for loss in losses if loss.queue == topic and loss.of_offsets and loss.uncounted]

    assert await losers(1) == []
    await stored.fill("pay", old=1, recent=1, read=1)
    await stored.call(messages.commit, "pay", active, 1)
    assert (await losers(1440), await losers(20_000)) == ([(idle, active)], [])
    with consuming(
        "ConsoleConsumer", f"--bootstrap-server={stored.bootstrap}", f"--topic={topic}", f"--group={active}"
    ):
        async with asyncio.timeout(120):
            while await losers(1440) != [(idle,)]:
                await stored.call(messages.produce, "pay", 1)
        assert await losers(1) == [(idle, active)]
    await admin.close()


# Share groups are on by default from Kafka 4.2.
@pytest.mark.parametrize("protocol", ["classic", "consumer", *["share"] * (VERSION not in ("4.0", "4.1"))])
async def test_a_group_of_any_kind_counts_before_it_has_committed(
    scene, kafka, stored, ports, groups_behind, protocol
):
    topic, group = scene.topic("pay"), scene.topic("reader")
    await kafka.create(topic)
    arguments = [f"--bootstrap-server={stored.bootstrap}", f"--topic={topic}", f"--group={group}"]
    if protocol == "share":
        tool, arguments = "ConsoleShareConsumer", [*arguments, "--release"]
    else:
        settings = (f"group.protocol={protocol}", "enable.auto.commit=false")
        tool, arguments = (
            "ConsoleConsumer",
            [*arguments, *(f"--consumer-property={text}" for text in settings)],
        )
    with consuming(tool, *arguments):
        async with asyncio.timeout(120):
            while await groups_behind(topic) != (group,):
                await stored.call(messages.produce, "pay", 1)
        async with group_admin(dict(enumerate(ports))) as admin:
            assert await admin.activity([scene.topic("r*")], []) == {group: GroupActivity({}, [topic])}
