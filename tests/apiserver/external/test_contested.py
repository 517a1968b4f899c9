"""The real operator against somebody who keeps putting values back on real brokers."""

import asyncio
import base64
import contextlib
import gzip
import json
import re
from functools import partial

from kafka.protocol.admin import AlterClientQuotasRequest, DescribeClientQuotasRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, condition
from tests.apiserver.queues.brokers import HOST
from tests.unit.cli.calling import call

SEGMENT, BACKOFF, RATE = "segment.ms", "log.cleaner.backoff.ms", "producer_byte_rate"
CLIENT = [("client-id", "contested")]
CONTESTED = {
    "queuepolicy/fought.key": f"{SEGMENT} of fought.key is 1m30s, not 1m10s, and is left so",
    "queuepolicy/fought.queue": "the queue fought.queue is deleted, and is left so",
    "brokeroverride/key": f"{BACKOFF} on broker 1 is 30000, and is left so",
    "brokeroverride/quota": f"{RATE} of clientId=contested is 5, not 1024, and is left so",
}


async def test_each_value_is_repaired_three_times_and_again_after_a_retry(attached, api_server, ports, kafka):
    async def set_quota(rate):
        entries = [(CLIENT, [(RATE, rate or 0.0, rate is None)])]
        await connection.call(AlterClientQuotasRequest, entries=entries, validate_only=False)
        while await quota() != rate:
            pass

    async def quota():
        components = [(kind, 0, name) for kind, name in CLIENT]
        reply = await connection.call(DescribeClientQuotasRequest, components=components, strict=True)
        return next((entry.values[0].value for entry in reply.entries), None)

    async def running():
        exists = bool(await kafka.replicas("fought.queue"))
        return (
            (await kafka.keys("fought.key"))[SEGMENT],
            exists,
            (await kafka.broker_keys(1))[BACKOFF],
            await quota(),
        )

    async def until_repaired():
        async with asyncio.timeout(60):
            while await running() != ("70000", True, "20000", 1024):
                pass

    def counted(repairs):
        """The next round must not begin before the operator has seen its repair."""
        ledgers = json.loads(
            attached.kubectl(
                "get", "secrets", "--output=json", f"--selector=brokerconfig.dev/cluster={attached.name}"
            ).stdout
        )["items"]
        texts = (gzip.decompress(base64.b64decode(data)) for one in ledgers for data in one["data"].values())
        return len(re.findall(rb'"repaired","\w+","\w+",%d,' % repairs, b"".join(texts))) == len(CONTESTED)

    async def retry(name):
        flags = (f"--kubeconfig={api_server.kubeconfig}", f"--namespace={HOME}")
        assert "is repaired again" in (await asyncio.to_thread(call, "retry", name, *flags)).stdout

    async def tamper():
        await kafka.set("fought.key", SEGMENT, "90000")
        await kafka.delete("fought.queue")
        await kafka.set_on_broker(1, BACKOFF, "30000")
        await set_quota(5.0)

    with contextlib.closing(KafkaConnection(Endpoint(HOST, ports[0]))) as connection:
        attached.attach(f"{HOST}:{ports[0]}")
        attached.policy("fought.key", config={SEGMENT: 70_000})
        attached.policy("fought.queue")
        attached.override("key", {"brokers": [1]}, {BACKOFF: 20_000})
        attached.override("quota", {"client": {"clientId": "contested"}}, {RATE: 1024})
        for resource in CONTESTED:
            attached.until("Applied", resource)
        for repairs in (1, 2, 3):
            await tamper()
            await until_repaired()
            wait_for(f"repair {repairs} to be in the ledgers", partial(counted, repairs))

        await tamper()
        for resource, message in CONTESTED.items():
            status = attached.until("Contested", resource, message, condition="Drifted")
            assert [condition(status, kind)["status"] for kind in ("Drifted", "Ready")] == ["True", "False"]
        assert await running() == ("90000", False, "30000", 5)

        await retry("queuepolicy/fought.key")
        attached.until("Applied", "queuepolicy/fought.key")
        assert await running() == ("70000", False, "30000", 5)
        await retry(attached.name)
        await until_repaired()

        attached.kubectl("delete", "brokeroverride/key", "brokeroverride/quota")
        async with asyncio.timeout(60):
            while await quota() or BACKOFF in await kafka.broker_keys(1):
                pass
