"""A declared queue's dead-letter queue has a retention before its first message."""

from brokerconfig.engines.queues import QueueChange
from tests.apiserver.fluxmq.nodes import until

DAY = 24 * 3600 * 10**9
LACKING = "has no dead-letter queue with a retention on orders-0"


def days_kept(nodes, name, number=0):
    return nodes.stored(number)[name]["Retention"]["RetentionTime"] / DAY


async def awaits(nodes, name, patchy):
    async def is_reached():
        return getattr(await nodes.queue(name), "patchy", None) == patchy

    await until(f"{name} to be {patchy or 'whole'}", is_reached)


async def test_it_is_created_with_its_queue_and_keeps_messages_at_least_as_long(three):
    three.write()
    await three.start()
    for name, values in (
        ("long", {"retention.max_age": "720h"}),
        ("short", {"retention.max_age": "1h"}),
        ("none", {"dlq.enabled": False}),
    ):
        assert await three.change(QueueChange(name, create=True, values=values)) is None

    assert (await three.queue("long")).patchy == ""
    for number in range(3):
        assert [days_kept(three, f"$dlq/{name}", number) for name in ("long", "short")] == [30, 7]
        assert "$dlq/none" not in three.stored(number)
    assert await three.queues.names() == ["long", "none", "short"]


async def test_one_that_has_no_limit_gets_an_age_and_one_that_has_a_limit_is_left(one):
    one.write()
    await one.start()
    for name, retention in (("bare", {"maxAge": "0s"}), ("sized", {"maxBytes": "1000"})):
        one.by_hand("CreateQueue", name=f"$dlq/{name}", config={"retention": retention})
        one.by_hand("CreateQueue", name=name, config={"retention": {"maxAge": "60s"}})
    await awaits(one, "bare", LACKING)
    await awaits(one, "sized", "")

    assert await one.change(QueueChange("bare", spread=True)) is None
    await awaits(one, "bare", "")
    assert (days_kept(one, "$dlq/bare"), days_kept(one, "$dlq/sized")) == (7, 0)


async def test_the_queue_that_dlq_topic_names_is_created_as_a_policy_would_declare_it(one):
    one.write()
    await one.start()
    assert await one.change(QueueChange("audit", create=True)) is None
    one.write(queues={"audit": {"dlq.topic": "dead"}})
    one.stop()
    await one.start()
    await awaits(one, "audit", LACKING)

    assert await one.change(QueueChange("audit", spread=True)) is None
    await awaits(one, "audit", "")
    assert (days_kept(one, "dead"), one.stored()["dead"]["Topics"]) == (7, ["$queue/dead/#"])
