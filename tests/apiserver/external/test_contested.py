"""The real operator against somebody who keeps putting values back on real brokers."""

import asyncio
import contextlib

from kafka.protocol.admin import AlterClientQuotasRequest, DescribeClientQuotasRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from tests.apiserver.external.attached import HOME, condition
from tests.apiserver.queues.brokers import HOST
from tests.unit.cli.calling import call

SEGMENT, BACKOFF, RATE = "segment.ms", "log.cleaner.backoff.ms", "producer_byte_rate"
CLIENT = [("client-id", "contested")]
CONTESTED = {
    "queuepolicy/fought.key": f"{SEGMENT} of fought.key is 90000, not 70000, and is left so",
    "queuepolicy/fought.queue": "the queue fought.queue is deleted, and is left so",
    "brokeroverride/key": f"{BACKOFF} on 1 is 30000, and is left so",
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
        for resource in CONTESTED:
            attached.until("Applied", resource)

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
        for _ in range(3):
            await tamper()
            await until_repaired()

        await tamper()
        for resource, message in CONTESTED.items():
            status = attached.until("Contested", resource, message, condition="Drifted")
            assert [condition(status, kind)["status"] for kind in ("Drifted", "Ready")] == ["True", "False"]
        assert await running() == ("90000", False, "30000", 5)

        flags = (f"--kubeconfig={api_server.kubeconfig}", f"--namespace={HOME}")
        assert "is repaired again" in call("retry", "queuepolicy/fought.key", *flags).stdout
        attached.until("Applied", "queuepolicy/fought.key")
        assert await running() == ("70000", False, "30000", 5)
        assert "is repaired again" in call("retry", attached.name, *flags).stdout
        await until_repaired()

        attached.kubectl("delete", "brokeroverride/key", "brokeroverride/quota")
        async with asyncio.timeout(60):
            while await quota() or BACKOFF in await kafka.broker_keys(1):
                pass
