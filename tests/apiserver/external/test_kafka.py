"""The real operator, attached to real brokers that have none of our files."""

from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, condition
from tests.apiserver.queues.brokers import HOST
from tests.apiserver.queues.workloads import pools_for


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
    assert "live: log.cleaner.backoff.ms 15s -> 20s (1 broker)" in said
    attached.until("Applied", "brokeroverride/one")
    assert await kafka.broker_keys(2) == before[2] | {"log.cleaner.backoff.ms": "20000"}
    attached.kubectl("delete", "brokeroverride/one")

    said = attached.edit(config={"num.partitions": 5}).stderr
    assert "not applied, since it takes a restart: num.partitions 1 -> 5" in said
    status = attached.until("AwaitingRestart", condition="Ready")
    assert condition(status, "Ready")["status"] == condition(status, "RestartPending")["status"] == "True"
    assert [await kafka.broker_keys(id) for id in range(3)] == before


async def test_a_value_of_the_clusters_owner_comes_back_after_ours(attached, ports, kafka):
    key = "log.cleaner.backoff.ms"
    await kafka.set_on_broker(1, key, "17000")
    attached.attach(f"{HOST}:{ports[0]}", config={key: 19_000})
    attached.until("Applied")
    assert key not in await kafka.broker_keys(1)

    attached.edit(config=None)

    attached.until("Applied")
    assert [(await kafka.broker_keys(id)).get(key) for id in range(3)] == [None, "17000", None]
    wait_for("it to be theirs again", lambda: key in attached.get()["status"]["brokers"][1]["unmanagedKeys"])
    await kafka.set_on_broker(1, key, None)


async def test_a_move_between_pools_and_external_keeps_every_queue_and_owner(attached, ports, kafka):
    key, queue = "log.cleaner.backoff.ms", "moving.orders"
    pools = pools_for(attached.api_server, HOME, ports, attached.name)
    observed = '{"status": {"observedGeneration": 1, "replicas": 1}}'
    for pool in pools:
        attached.kubectl(
            "patch", "statefulset", pool["statefulSet"], "--subresource=status", "--patch", observed
        )
    pools[0]["config"] = {"listeners": (await kafka.started_with(0))["listeners"]}
    attached.edit(engine="kafka", version="4.3", pools=pools, config={key: 21_000}, drift={"interval": "1s"})
    attached.policy("z-owner", queue=queue, config={"segment.ms": 7_200_000, "flush.messages": 500})
    attached.until("Applied", "queuepolicy/z-owner")
    attached.policy("b-claimant", queue=queue)
    attached.until("Applied")

    moves = (
        {"pools": None, "external": {"bootstrap": [f"{HOST}:{ports[0]}"]}},
        {"pools": pools, "external": None},
    )
    for move, first, config in zip(moves, ("0", "b0-0"), ({"segment.ms": 7_200_000}, {}), strict=True):
        attached.edit(**move)
        assert attached.until("Applied")["brokers"][0]["name"] == first
        # Only a key that the ledger knows to be ours is removed.
        attached.policy("z-owner", queue=queue, config=config)
        assert attached.until("Applied", "queuepolicy/z-owner")["owner"] == f"{HOME}/z-owner"
        attached.until("Conflict", "queuepolicy/b-claimant")
        assert (await kafka.keys(queue)).keys() == config.keys()

    assert key in await kafka.cluster_defaults()
    attached.edit(config=None)
    attached.until("Applied")
    assert key not in await kafka.cluster_defaults()
    attached.kubectl("delete", "statefulsets,pods,configmaps", "--all", "--force")
