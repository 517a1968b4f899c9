from tests.apiserver.queues.brokers import Outsider
from tests.apiserver.queues.scene import Scene, condition


async def test_a_pattern_reaches_a_topic_that_a_client_creates_later(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("logs", match=scene.topic("logs.*"), retention={"maxAge": "1h"})
    assert (await scene.reaches("logs"))["status"]["matchedQueues"] == 0
    await kafka.create(scene.topic("logs.web"))
    await kafka.create(scene.topic("other"))
    await scene.sweep()
    assert (await scene.reaches("logs"))["status"]["matchedQueues"] == 1
    assert await kafka.keys(scene.topic("logs.web")) == {"retention.ms": "3600000"}
    assert await kafka.keys(scene.topic("other")) == {}

    await kafka.delete(scene.topic("logs.web"))
    await scene.sweep()
    assert (await scene.reaches("logs"))["status"]["matchedQueues"] == 0


async def test_keys_fall_back_from_the_name_through_the_patterns(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("x")
    await scene.declare("low", match=scene.topic("*"), config={"segment.ms": 10000, "flush.ms": 1000})
    await scene.declare("high", match=scene.topic("?"), priority=5, config={"segment.ms": 20000})
    await scene.declare("x", config={"segment.ms": 30000})
    await scene.reaches("x")
    assert await kafka.keys(topic) == {"segment.ms": "30000", "flush.ms": "1000"}

    await scene.edit("x", config=None)
    await scene.reaches("x")
    assert (await kafka.keys(topic))["segment.ms"] == "20000"
    await scene.edit("high", match=scene.topic("y"))
    await scene.reaches("high")
    assert (await kafka.keys(topic))["segment.ms"] == "10000"


async def test_a_deleted_pattern_takes_back_its_keys_where_no_message_would_go(
    scene: Scene, kafka: Outsider
) -> None:
    await kafka.create(scene.topic("x"))
    await scene.declare(
        "long", match=scene.topic("*"), retention={"maxAge": "30d"}, config={"flush.ms": 1000}
    )
    await scene.reaches("long")
    await scene.delete("long")
    await scene.sweep()
    assert await kafka.keys(scene.topic("x")) == {}


async def test_of_two_patterns_that_tie_the_first_by_name_wins(scene: Scene, kafka: Outsider) -> None:
    await kafka.create(scene.topic("x"))
    await scene.declare("b", match=scene.topic("*"), config={"segment.ms": 20000, "flush.ms": 1000})
    await scene.declare("a", match=scene.topic("*"), config={"segment.ms": 10000})
    await scene.reaches("a")
    assert "segment.ms" in condition(await scene.reaches("b", "Conflict"))["message"]
    assert await kafka.keys(scene.topic("x")) == {"segment.ms": "10000", "flush.ms": "1000"}


async def test_a_pattern_that_the_brokers_refuse_holds_up_no_named_queue(
    scene: Scene, kafka: Outsider
) -> None:
    scene.hide_broker_keys()
    await scene.declare("tiered", match=scene.topic("*"), config={"remote.storage.enable": True})
    await scene.declare("x", config={"segment.ms": 30000})
    await scene.reaches("x")
    await scene.edit("x", config={"segment.ms": 40000})
    await scene.reaches("x")
    await scene.reaches("tiered", "Rejected")
    assert await kafka.keys(scene.topic("x")) == {"segment.ms": "40000"}
