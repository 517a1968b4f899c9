"""Running brokers, as small servers on loopback that record what they are asked."""

import asyncio
import json
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import TestServer

from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.importing import Fate
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.registry import find_importer
from brokerconfig.engines.targets import Credentials
from brokerconfig.importing.files import source_of

HOUR = 3600 * 10**9


@dataclass
class Pod:
    port: int
    file: str | None = None
    files: dict = field(default_factory=dict)
    node: Node = field(default=Node("orders-0", "shop", "", 0, 0, ("broker",), "orders-0.orders.shop.svc"))
    credentials: Credentials = field(default_factory=Credentials)
    filed = None

    def ports(self, *usual):
        return usual

    def forward(self, port):
        return "127.0.0.1", self.port

    async def started_on(self, argument):
        return self.file and source_of("orders-0:file", self.file.encode())

    async def read(self, path):
        return self.files.get(path)


def wanted(entries):
    return {entry.name: entry.raw for entry in entries if entry.is_wanted}


def stored_queue(name, age, ttl, durable=True):
    retry = {
        "MaxRetries": 10,
        "InitialBackoff": 5 * 10**9,
        "MaxBackoff": HOUR // 12,
        "BackoffMultiplier": 2.0,
    }
    return {
        **{"Name": name, "Topics": [f"$queue/{name}/#"], "Durable": durable, "AckDurability": "fsync"},
        **{
            "Type": "classic",
            "Reserved": False,
            "PrimaryGroup": "",
            "MaxDepth": 100_000,
            "RetryPolicy": retry,
        },
        **{
            "DLQConfig": {"Enabled": True, "Topic": ""},
            "Retention": {"RetentionTime": age},
            "MessageTTL": ttl,
        },
    }


async def fluxmq_found(stored, **pod):
    asked = []

    def listed(one):
        age = (one["Retention"]["RetentionTime"] or one["MessageTTL"]) // 10**9
        config = {"retention": {"maxAge": f"{age}s"}, "maxMessageSize": 10 << 20}
        return {"name": one["Name"], "topics": one["Topics"], "config": config}

    async def answer(request):
        asked.append(request.path.rpartition("/")[2])
        return web.json_response({"queues": [listed(queue) for queue in stored]})

    application = web.Application()
    application.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(application) as server:
        found = await find_importer("fluxmq").read_running([Pod(server.port, **pod)], "0.52")
    assert asked == ["cluster", "ListQueues"]
    return found


async def test_fluxmq_is_never_reloaded_and_a_queue_that_a_policy_would_change_is_left_out():
    stored = [
        stored_queue("audit", HOUR, HOUR),
        stored_queue("ageless", 0, HOUR),
        stored_queue("outliving", HOUR, 2 * HOUR),
        stored_queue("passing", HOUR, HOUR, durable=False),
        stored_queue(keys.OWN_QUEUE, HOUR, HOUR),
    ]
    files = {"/data/queue/config/queues.json": json.dumps({"configs": stored})}
    found = await fluxmq_found(stored, file="storage: {badger_dir: /data}", files=files)

    (queue,) = found.queues
    assert wanted(queue.fields) == {"topics": ("$queue/audit/#",), "durability": "fsync"}
    assert wanted(queue.config) == {"retention.max_age": "1h"}
    rejected = [entry.key for entry in found.others if entry.fate is Fate.REJECTED]
    assert rejected == ["queue ageless", "queue outliving", "queue passing"]
    assert wanted(found.brokers[0].entries) == {"storage.badger_dir": "/data"}


async def test_without_exec_fluxmq_gives_its_queues_and_says_what_is_missing():
    found = await fluxmq_found([stored_queue("audit", HOUR, HOUR)])

    assert [wanted(queue.fields) for queue in found.queues] == [{"topics": ("$queue/audit/#",)}]
    assert not found.brokers[0].entries
    assert "no call that shows its keys" in found.notes[0]
    assert "durability" in found.notes[1]


async def rocketmq_found(config, **pod):
    topic = {"readQueueNums": 5, "writeQueueNums": 5, "perm": 4}
    bodies = {
        26: "".join(f"{key}:{value}\n" for key, value in config.items()),
        21: json.dumps({"topicConfigTable": {"orders": topic, "TBW102": topic}}),
        351: json.dumps(topic),
    }

    async def serve(reader, writer):
        while size := await reader.read(4):
            request = json.loads((await reader.readexactly(int.from_bytes(size)))[4:])
            header = json.dumps({"code": 0, "opaque": request["opaque"], "flag": 1}).encode()
            # Any other request, and so any write, finds no answer.
            frame = len(header).to_bytes(4) + header + bodies[request["code"]].encode()
            writer.write(len(frame).to_bytes(4) + frame)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        pods = [Pod(server.sockets[0].getsockname()[1], **pod)]
        return await find_importer("rocketmq-rust").read_running(pods, "1.0")


RUNS = {"brokerName": "east", "brokerId": 0, "autoCreateTopicEnable": "false", "fileReservedTime": 72}


async def test_what_a_rocketmq_process_runs_beats_its_file():
    file = "[broker]\nautoCreateTopicEnable = true\ntransactionCheckMax = 7"
    found = await rocketmq_found(RUNS, file=file)

    (broker,), (queue,) = found.brokers, found.queues
    assert (broker.group, broker.id) == ("east", 0)
    assert wanted(broker.entries) == {"broker.autoCreateTopicEnable": False, "broker.transactionCheckMax": 7}
    assert (queue.name, wanted(queue.fields), wanted(queue.config)) == (
        "orders",
        {"partitions": 5},
        {"perm": 4},
    )


async def test_without_exec_rocketmq_gives_what_differs_from_its_defaults():
    found = await rocketmq_found(RUNS)

    assert wanted(found.brokers[0].entries) == {"autoCreateTopicEnable": False}
    assert "cannot be read" in found.notes[-1]
