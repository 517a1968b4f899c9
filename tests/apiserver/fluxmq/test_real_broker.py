"""What only the real broker can show: that our catalog is its schema, and how its Raft queues behave."""

import asyncio
import contextlib
import os
import random
from functools import partial

import paho.mqtt.publish
import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import read_value
from brokerconfig.engines.fluxmq.config import document
from brokerconfig.engines.fluxmq.config.durations import nanoseconds
from brokerconfig.engines.queues import QueueChange
from devtools.sandbox.images.fluxmq import binary
from tests.apiserver.fluxmq.nodes import until
from tests.apiserver.fluxmq.samples import Sampler
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE, FSYNC, RAFT

pytestmark = pytest.mark.real_fluxmq


async def has_outlived(nodes, copy):
    assert nodes.processes[0].poll() is None
    return nodes.copy() != copy and not isinstance((await nodes.read())["orders-0"], str)


@pytest.mark.timeout(3600)
async def test_the_broker_starts_on_whatever_we_accept(make_nodes, tmp_path):
    sampler = Sampler(random.Random(int(os.environ.get("FLUXMQ_SEED", "0"))), tmp_path)
    wanted, refused, used = int(os.environ.get("FLUXMQ_SAMPLES", "100")), 0, set()
    for _ in range(wanted):
        nodes = make_nodes(binary())
        while nodes.desired(config := sampler.config()).faults:
            refused += 1
        used |= config.keys()
        queue = sampler.queue()
        nodes.write(config, {"audit": queue})
        try:
            report = (await nodes.start())["orders-0"]
            # A listener that cannot open stops the broker only after its admin port has answered.
            await until("the script's next round", partial(has_outlived, nodes, nodes.copy()))
            assert not ENGINE.read_log(nodes.log()).error
            assert not list(ENGINE.queues.restart_keys.lacking(report, "audit", queue))
        except AssertionError as error:
            raise AssertionError(f"{config}\n{queue}\n{ENGINE.read_log(nodes.log()).error}") from error
        await nodes.close()
    print(f"started on {wanted} files with {len(used)} different keys; {refused} others were refused")


async def test_each_key_has_the_mode_and_the_default_that_the_broker_gives_it(make_nodes, tmp_path):
    """A reload tells of every key that differs whether it is live, and what it was."""
    nodes, sampler = make_nodes(binary()), Sampler(random.Random(0), tmp_path)
    nodes.write()
    await nodes.start()
    ours, path = (
        nodes.wanted.brokers["orders-0"].values,
        nodes.directory / "orders-0/brokerconfig/fluxmq.yaml",
    )
    # The script can then no longer replace the copy.
    base, compared = nodes.copy(), 0
    await until("the script to be between two copies", lambda: asyncio.to_thread(block, path))
    for key in CATALOG:
        if key.mode is Mode.DERIVED or key.name in ours or (raw := sampler.other_than_default(key)) is None:
            continue
        if nodes.desired({key.name: raw}).faults:
            continue
        path.write_text(base)
        nodes.by_hand("reload")
        tree = merged(yaml.safe_load(base), document.tree_of(CATALOG, {key.name: read_value(key, raw)}))
        path.write_text(yaml.safe_dump(tree))
        reply = nodes.by_hand("reload")
        changes = [*reply.get("applied", ()), *reply.get("restart_required", ())]
        (change,) = [change for change in changes if "Service.TLS" not in change["Path"]]
        assert bool(change["Class"]) == (key.mode is Mode.LIVE), key.name
        # The broker fills in some defaults only after it has read its file.
        default = nanoseconds(key.default) if key.prepare else key.default
        assert not change["OldValue"] or change["OldValue"] == default, key.name
        compared += 1
    print(f"compared {compared} of {len(CATALOG)} keys")
    assert compared > 0.75 * len(CATALOG)


def block(path):
    with contextlib.suppress(FileExistsError):
        path.with_suffix(".yaml.next").mkdir()
        return True
    return False


def merged(tree, other):
    for name, value in other.items():
        is_list = isinstance(value, tuple)
        tree[name] = (
            merged(tree.get(name, {}), value) if isinstance(value, dict) else [*value] if is_list else value
        )
    return tree


async def test_a_secret_header_reaches_its_endpoint_and_is_renewed_with_no_restart(make_nodes):
    async def receive(request):
        received.append(request.headers["Authorization"])
        return web.Response()

    async def has_sent():
        await nodes.read()
        await asyncio.to_thread(paho.mqtt.publish.single, "a", hostname=nodes.nodes[0].fqdn)
        return token in received

    nodes, received, application = make_nodes(binary()), [], web.Application()
    application.router.add_post("/", receive)
    async with TestServer(application) as server:
        for name in ("first", "second"):
            token, reference = f"{name} \"'\\: #|&é", {"secretKeyRef": {"name": name, "key": "token"}}
            endpoint = {
                "name": "a",
                "url": str(server.make_url("/")),
                "headers": {"Authorization": reference},
            }
            nodes.write({"webhook": {"enabled": True, "endpoints": [endpoint]}})
            nodes.deliver("webhook.endpoints.a.headers.Authorization", token.encode())
            if not nodes.processes:
                await nodes.start()
            await until(f"the {name} token", has_sent)
    assert "#|&" not in str(await nodes.read())


async def test_a_start_on_a_file_that_was_edited_by_hand_is_found_out(make_nodes):
    async def started():
        values = (await nodes.read())["orders-0"].started
        return values["storage.queue_ack_durability"] == "buffered" and values

    nodes, config = (
        make_nodes(binary()),
        {**FSYNC, "server.mqtt.tcp.tls.ca_file": "/ours", "hooks.timeout": "2s"},
    )
    nodes.write(config)
    file = nodes.mount / "orders-0.yaml"
    file.write_text(
        file.read_text().replace("fsync", "buffered").replace("/ours", "/x").replace('"2s"', "90s")
    )
    await nodes.start()
    nodes.write(config)
    values = await until("the edit to show", started)
    assert (values["server.mqtt.tcp.tls.ca_file"], values["hooks.timeout"]) == ("/x", "1m30s")


async def test_a_replicated_queue_has_a_copy_on_each_node_and_never_becomes_fsync(make_nodes):
    nodes = make_nodes(binary(), 3)

    async def made(change):
        async def attempt():
            error = await nodes.change(change)
            assert not (error and error.lasting), error
            return error is None

        await until("a Raft leader", attempt)

    async def copies():
        infos = [nodes.by_hand("GetQueueInfo", n, queueName="audit") for n in range(3)]
        return [info.get("tailOffset") for info in infos] == ["1"] * 3

    nodes.write(RAFT)
    await nodes.start()
    await made(QueueChange("audit", create=True, replicas=3))
    await made(QueueChange("audit", values={"retention.max_age": "1h", "replication.ack_timeout": "7s"}))
    queue = await nodes.queue()
    assert (queue.replicas, queue.own) == ((3,), {"retention.max_age": "1h", "replication.ack_timeout": "7s"})
    for name in ("empty", "used"):
        await made(QueueChange(name, create=True))
    for name in ("audit", "used"):
        await asyncio.to_thread(
            paho.mqtt.publish.single, f"$queue/{name}/x", "1", 1, hostname=nodes.nodes[1].fqdn
        )
    await until("three copies", copies)

    await made(QueueChange("empty", replicas=3))
    assert (await nodes.queue("empty")).replicas == (3,)
    assert "Raft would not copy" in (await nodes.change(QueueChange("used", replicas=3))).message
    await made(QueueChange("empty", replicas=1))
    assert (await nodes.queue("empty")).replicas == (1,)
    assert all(member.obstacle.permanent for member in (await nodes.health(uncached=True)).members.values())

    nodes.write(RAFT, {"audit": {"ack_durability": "fsync"}})
    nodes.stop(0)
    report = (await nodes.start(0))["orders-0"]
    assert "Amended" not in nodes.log()
    assert (await nodes.queue()).sealed
    assert "queues[audit].replication.enabled" in ENGINE.queues.restart_keys.constraints(report)
    await made(QueueChange("audit", delete=True))
    assert await nodes.queue() is None
