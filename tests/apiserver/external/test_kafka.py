"""The real operator, attached to real brokers that have none of our files."""

from tests.apiserver.external.attached import condition
from tests.apiserver.queues.brokers import HOST


async def test_only_what_is_declared_is_written(attached, ports, kafka):
    before = [await kafka.broker_keys(id) for id in range(3)]
    attached.attach(f"{HOST}:{ports[1]}")
    status = attached.until("Applied")
    assert [broker["name"] for broker in status["brokers"]] == ["0", "1", "2"]
    assert [await kafka.broker_keys(id) for id in range(3)] == before
    assert attached.kubectl("get", "configmaps", "--output=name").stdout == ""

    attached.policy("attached.orders", partitions=2, replicas=3, retention={"maxAge": "30d"})
    attached.until("Applied", "queuepolicy/attached.orders")
    assert await kafka.keys("attached.orders") == {"retention.ms": "2592000000"}

    said = attached.override("one", {"brokers": [2]}, {"log.cleaner.backoff.ms": 20_000}).stderr
    assert "live: log.cleaner.backoff.ms 15000 -> 20000 (1 broker)" in said
    attached.until("Applied", "brokeroverride/one")
    assert await kafka.broker_keys(2) == before[2] | {"log.cleaner.backoff.ms": "20000"}
    attached.kubectl("delete", "brokeroverride/one")

    said = attached.edit(config={"num.partitions": 5}).stderr
    assert "not applied, since it takes a restart: num.partitions 1 -> 5" in said
    status = attached.until("AwaitingRestart", condition="Ready")
    assert condition(status, "Ready")["status"] == condition(status, "RestartPending")["status"] == "True"
    assert [await kafka.broker_keys(id) for id in range(3)] == before
