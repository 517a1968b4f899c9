import asyncio

import pytest

from brokerconfig.runtime.shards import Shards

ORDERS = ("shop", "orders")


def labelled(shard):
    return {"metadata": {"labels": {"brokerconfig.dev/shard": shard}}}


@pytest.mark.parametrize(
    ("body", "tender"),
    [
        (labelled("a"), "a"),
        (labelled("b"), "b"),
        (labelled("removed"), "main"),
        (labelled(""), "main"),
        ({"metadata": {}}, "main"),
        (None, "main"),
    ],
)
def test_exactly_one_deployment_owns_a_cluster_and_those_concerned_learn_of_the_move(body, tender):
    deployments = {"main": Shards(others=["a", "b"]), "a": Shards("a"), "b": Shards("b")}
    for shards in deployments.values():
        shards.observe(ORDERS, labelled("a"))

    told = {name for name, shards in deployments.items() if shards.observe(ORDERS, body)}

    assert [name for name, shards in deployments.items() if shards.owns(ORDERS)] == [tender]
    assert told == {"a"} ^ {tender}


async def test_a_pass_is_broken_off_when_its_cluster_leaves_and_none_follows():
    async def reconcile(key):
        calls.append("began")
        began.set()
        await asyncio.Event().wait()

    async def release(key):
        calls.append("released")

    calls, began, shards = [], asyncio.Event(), Shards("a")
    work = shards.confine(reconcile, release)
    shards.observe(ORDERS, labelled("a"))
    running = asyncio.create_task(work(ORDERS))
    await began.wait()

    shards.observe(ORDERS, labelled("b"))

    assert await running is await work(ORDERS) is None
    assert calls == ["began", "released", "released"]


async def test_a_timeout_inside_a_pass_is_still_a_failure():
    async def reconcile(key):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        await Shards().confine(reconcile, release=None)(ORDERS)


def test_a_label_that_names_no_shard_gets_a_warning_with_the_fix():
    main = Shards(others=["b", "a"])

    assert "there is no shard c" in main.warning(labelled("c"))
    assert "choose among a, b" in main.warning(labelled("c"))
    assert "remove the label" in Shards().warning(labelled("c"))
    assert main.warning(labelled("a")) is main.warning({"metadata": {}}) is None


def test_only_the_main_deployment_logs_such_a_label_and_only_once(caplog):
    for shards in (Shards(), Shards("a")):
        shards.observe(ORDERS, labelled("c"))
        shards.observe(ORDERS, labelled("c"))

    assert [(record.levelname, record.cluster) for record in caplog.records] == [("WARNING", "shop/orders")]


def test_the_main_deployment_counts_for_every_shard_and_a_shard_for_itself():
    def counts(shards):
        for name, label in {"orders": "a", "stray": "c", "plain": ""}.items():
            shards.observe(("shop", name), labelled(label))
        return {sample.labels["operator_shard"]: sample.value for sample in shards.gauge().samples}

    assert counts(Shards(others=["a", "b"])) == {"": 2, "a": 1, "b": 0}
    assert counts(Shards("a")) == {"a": 1}
