"""All that the operator relies on, asked of the stand-in and, where there is one, of the real broker."""

import json
import os
from dataclasses import replace

import pytest
import yaml

from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.observations import HealthState, Report
from brokerconfig.engines.queues import QueueChange
from tests.apiserver.fluxmq.nodes import until
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE

PRINCIPAL = {"name": "a", "certificate_uri_san": "spiffe://shop/a", "current_secret_file": "/absent"}
AWKWARD_TOPICS = ('$queue/a b/"x"/\\n/é/+/#', "${brokerconfig:ab}", "]")


async def test_a_reload_applies_live_keys_and_tells_which_file_is_in_force(one):
    one.write({"log.level": "warn"})
    await one.start()
    one.write({"log.level": "debug", "storage.queue_sync_interval": "5s"}, marker="second")
    assert await one.admin.alter([ConfigChange("orders-0", "log.level", "debug")], one.nodes) == []
    report = (await one.read())["orders-0"]
    assert (report.marker, report.started["log.level"]) == ("first", "warn")
    assert report.effective["log.level"] == "debug"
    assert "storage.queue_sync_interval" not in report.effective

    assert "another cluster" in (await one.admin.read(one.targets(), CATALOG, "other"))["orders-0"]
    foreign = (await one.read(mounts=False))["orders-0"]
    assert (foreign.marker, foreign.started) == (None, {})


async def test_a_reload_never_finds_the_pipe_that_the_broker_started_on(make_nodes):
    one = make_nodes(None)
    program = one.directory / "bin/fluxmq"
    program.write_text('#!/bin/sh\ncat "$2" >/dev/null && test -f "$2"\n')
    one.write()
    one.launch()
    assert one.processes[0].wait(60) == 0


async def test_a_refused_file_changes_nothing_and_says_why(one):
    async def refusals():
        await one.read()
        return await one.admin.alter([ConfigChange("orders-0", "log.level", "debug")], one.nodes)

    async def members():
        return (await one.health()).members

    one.write(queues={"audit": {"ack_durability": "fsync"}})
    await one.start()
    assert (await one.queue()).own == {"ack_durability": "fsync"}
    one.write({"log.level": "debug", "auth.local_principals": [PRINCIPAL]})
    assert "/absent: no such file" in (await refusals())[0].message
    assert "log.level" not in (await one.read())["orders-0"].effective
    assert "would not start" in (await until("its quorum", members))["orders-0"].obstacle.message

    async def is_unreadable():
        return "field plugin not found" in (await refusals())[0].message

    one.write({"log.level": "debug", "plugin.size": 1}, allowUnknownKeys=["plugin.*"])
    await until("the refusal of an unknown key", is_unreadable)
    assert isinstance((await one.read())["orders-0"], Report)
    assert "refuses its file" in (await one.queue()).message


async def test_a_start_that_fails_says_why_in_its_log(one):
    one.write({"server.mqtt.tcp.tls": {"addr": "$(POD_FQDN):8883", "cert_file": "/absent", "key_file": "/k"}})
    one.launch()
    assert one.processes[0].wait(60) == 1
    assert "/absent: no such file" in ENGINE.read_log(one.log()).error


async def test_a_start_waits_for_its_secrets_which_stay_valid_yaml(one):
    async def is_waiting():
        return "Waiting for" in one.log()

    secret = b"a\"b'c\\n: #|&\n- ${brokerconfig:ab} \xff\t$(POD_IP)"
    token = {"secretKeyRef": {"name": "hooks", "key": "token"}}
    endpoint = {"name": "a", "url": "http://$(POD_FQDN):1", "headers": {"Authorization": token}}
    one.write({"webhook": {"enabled": True, "endpoints": [endpoint]}})
    one.launch()
    await until("the script to wait", is_waiting)
    one.stop()
    reference = one.deliver("webhook.endpoints.a.headers.Authorization", secret + b"\n")
    report = (await one.start())["orders-0"]
    assert yaml.safe_load(one.copy())["webhook"]["endpoints"][0]["headers"] == {"Authorization": secret}
    assert report.effective["webhook.endpoints.a.headers.Authorization"] == reference


async def test_only_a_real_quorum_counts(three):
    async def is_waiting():
        return ENGINE.read_log(three.log()).awaits

    async def all_serve():
        members = (await three.health(uncached=True)).members.values()
        return [member.state for member in members] == [HealthState.SERVING] * 3 and members

    async def has_no_quorum():
        return (await three.health()).problem == "etcd has no quorum"

    three.write()
    three.launch(0)
    await until("a lone node to wait", is_waiting)
    await three.start(1, 2)
    assert not any(member.obstacle for member in await until("a quorum", all_serve))

    three.stop(2)
    members = (await three.health()).members
    assert not members or members["orders-2"].state is HealthState.DOWN
    assert all(member.obstacle for member in members.values() if member.state is HealthState.SERVING)
    three.stop(1)
    await until("the loss of the quorum", has_no_quorum)


async def test_a_queue_is_created_changed_spread_and_deleted_on_every_node(three):
    three.write()
    await three.start()
    values = {"topics": AWKWARD_TOPICS, "retention.max_length_bytes": 2**30}
    assert await three.change(QueueChange("audit", create=True, values=values)) is None
    queue = await three.queue()
    assert (queue.own, queue.patchy) == (values | {"topics": tuple(sorted(AWKWARD_TOPICS))}, "")
    assert queue.implicit["ack_durability"] == "buffered"
    assert three.stored(2)["audit"]["Retention"]["RetentionTime"] == 168 * 3600 * 10**9

    values = {"retention.max_age": "1h", "retention.max_length_bytes": None}
    assert await three.change(QueueChange("audit", values=values)) is None
    three.by_hand("DeleteQueue", 1, name="audit")
    assert (await three.queue()).patchy == "is missing on orders-1"
    assert await three.change(QueueChange("audit", spread=True)) is None
    assert (await three.queue()).own == {"topics": queue.own["topics"], "retention.max_age": "1h"}
    assert await three.queues.names() == ["audit"]

    three.stop(2)
    assert "orders-2 does not answer" in (await three.change(QueueChange("audit", delete=True))).message
    await three.start(2)
    assert await three.change(QueueChange("audit", delete=True)) is None
    assert await three.queue() is None


@pytest.mark.parametrize("mounts", [True, False])
async def test_a_time_to_live_is_not_taken_for_a_maximum_age(one, mounts):
    one.write()
    await one.start()
    one.by_hand("CreateQueue", name="audit")
    queue = await one.queue(mounts=mounts)
    assert queue.patchy == "has no maximum age on orders-0"
    assert "168h" not in (queue.own["retention.max_age"], queue.implicit.get("retention.max_age"))
    assert await one.change(QueueChange("audit", spread=True), mounts) is None
    queue = await one.queue(mounts=mounts)
    assert (queue.patchy, queue.implicit["retention.max_age"]) == ("", "168h")
    assert ("ack_durability" in queue.implicit) == mounts
    assert ("ephemeral" in queue.unconfirmed) != mounts


async def test_a_start_amends_the_declared_fields_of_a_stored_queue_and_nothing_else(one):
    wanted = {"ack_durability": "fsync", "topics": tuple(sorted(AWKWARD_TOPICS)), "dlq.enabled": False}
    one.write()
    await one.start()
    for name in ("audit", "undeclared"):
        one.by_hand("CreateQueue", name=name, topics=["a", "b"], config={"retention": {"maxAge": "60s"}})
    before = one.stored()
    await one.queue()
    assert (
        set(ENGINE.queues.restart_keys.lacking((await one.read())["orders-0"], "audit", wanted))
        == wanted.keys()
    )

    one.write(queues={"audit": wanted, "new": {"ack_durability": "fsync"}})
    for _ in range(2):  # the second start reads what the first has amended
        one.stop()
        report = (await one.start())["orders-0"]
        assert not list(ENGINE.queues.restart_keys.lacking(report, "audit", wanted))
    after = one.stored()
    assert after["undeclared"] == before["undeclared"]
    assert after["audit"] == before["audit"] | {
        "AckDurability": "fsync",
        "Topics": sorted(AWKWARD_TOPICS),
        "DLQConfig": before["audit"]["DLQConfig"] | {"Enabled": False},
    }
    assert (await one.queue("new")).own == {"ack_durability": "fsync"}
    assert "mqtt" not in after


@pytest.mark.parametrize("trouble", ["refused", "swallowed"])
async def test_a_store_that_cannot_be_written_whole_stays_as_it_is(make_nodes, trouble):
    one = make_nodes(None)
    store = one.directory / "orders-0/storage.badger_dir/queue/config/queues.json"
    store.parent.mkdir(parents=True)
    store.write_text(before := json.dumps({"configs": [{"Name": "audit", "AckDurability": ""}]}, indent=2))
    (one.directory / "bin/fluxmq").write_text('#!/bin/sh\ncat "$2" >/dev/null\n')
    if trouble == "refused":
        store.with_suffix(".json.amended").mkdir()
    else:
        store.with_suffix(".json.amended").symlink_to(os.devnull)

    for queues in ({}, {"audit": {"ack_durability": "fsync"}}):
        one.write(queues=queues)
        one.launch()
        assert one.processes[0].wait(60) == 0
        assert store.read_text() == before
        assert ("stay as they were" in one.log(), "Amended" in one.log()) == (bool(queues), False)
        one.stop()


async def test_a_move_onto_our_file_asks_only_for_the_directories_in_use(one):
    one.write()
    await one.start()
    for config, unused in (
        ({"cluster.enabled": False}, {"cluster.etcd.data_dir", "cluster.raft.data_dir"}),
        ({}, {"cluster.raft.data_dir"}),
        ({"cluster.raft.enabled": True}, set()),
    ):
        wanted = one.desired(config).brokers["orders-0"].values
        targets = [replace(target, configs=(wanted,)) for target in one.targets(mounts=False)]
        report = (await one.admin.read(targets, CATALOG, None))["orders-0"]
        assert report.started == {key: wanted[key] for key in unused}
