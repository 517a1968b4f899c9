from dataclasses import replace

import pytest

from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin import losses
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST
from tests.unit.engines.rocketmq.admin.broker import Broker

TO_A_DAY = {"fileReservedTime": 24}
TIERED = {"messageStorePlugIn": "org.apache.rocketmq.tieredstore.TieredMessageStore"}


def aged(name="a-0", **values):
    """Four files. Two were closed 50 hours ago, and the third 2 hours ago."""
    return Broker(name, **values).store("pay", 25, hours_ago=50).store("pay", 15, hours_ago=2)


async def lost(*brokers, after=TO_A_DAY, before=None, changing=None, flavour=JAVA):
    base = {"deleteFileBatchMax": 10}
    transition = Transition(base | (before or {}), base | after)
    peers = {broker.name: broker.peer for broker in brokers}
    catalog = flavour.catalog(flavour.versions[-1])
    return await losses.of_brokers(flavour, catalog, peers, dict.fromkeys(changing or peers, transition))


async def test_whole_files_go_and_the_group_that_is_furthest_behind_counts():
    broker = aged()
    broker.committed = {"pay@billing": {0: 5}, "pay@audit": {0: 12}, "pay@prompt": {0: 20}}

    assert await lost(broker) == [Loss("pay", 20, stored=40, unread=15, groups=("audit", "billing"))]


async def test_each_queue_of_each_topic_is_counted_by_itself():
    broker = Broker().store("pay", 6, 50, queues=3).store("hr", 4, 50).store("late", 1, 49).store("pay", 4, 1)
    broker.committed = {"pay@billing": {0: 2, 1: 1}}

    assert await lost(broker) == [Loss("hr", 4, 4), Loss("pay", 6, 10, 3, ("billing",))]


async def test_a_shortening_that_no_closed_file_is_old_enough_for_asks_about_no_topic():
    broker = aged()

    assert await lost(broker, after={"fileReservedTime": 60}) == []
    assert set(broker.calls) == {RequestCode.RUNTIME_INFO, RequestCode.MESSAGE}


async def test_the_last_file_never_goes():
    assert await lost(Broker().store("pay", 10, hours_ago=70), Broker("b-0")) == []


async def test_a_change_that_cannot_delete_makes_no_call():
    broker = aged()

    assert await lost(broker, after={"fileReservedTime": 96}) == []
    assert not broker.calls


async def test_a_file_that_expires_within_minutes_counts():
    assert await lost(Broker().store("pay", 15, hours_ago=23.95)) == [Loss("pay", 10, 15)]


async def test_what_has_expired_already_is_no_loss_of_a_shortening_but_is_one_of_an_earlier_sweep():
    broker = Broker().store("pay", 11, 80).store("pay", 10, 50).store("pay", 9, 1)
    broker.committed = {"pay@billing": {0: 4}}

    assert await lost(broker) == [Loss("pay", 10, 30, 10, ("billing",))]
    for sooner in ({"deleteWhen": "04;16"}, {"diskMaxUsedSpaceRatio": 15}):
        assert await lost(broker, after=sooner) == [Loss("pay", 10, 0, 6, ("billing",))]
    assert await lost(broker, after={"diskMaxUsedSpaceRatio": 50}) == []


@pytest.mark.parametrize(("disk_use", "messages"), [(0.5, [30]), (0.35, [])])
async def test_a_disk_that_is_past_the_new_ratio_loses_all_but_its_last_file(disk_use, messages):
    broker, ratios = aged(), {"diskMaxUsedSpaceRatio": 30, "diskSpaceCleanForciblyRatio": 40}
    broker.disk_use, off = disk_use, {"cleanFileForciblyEnable": False}

    assert [loss.messages for loss in await lost(broker, after=ratios)] == messages
    assert [loss.messages for loss in await lost(broker, before=ratios | off, after=ratios)] == messages
    assert await lost(broker, before=off, after=ratios | off) == []


async def test_a_group_that_retention_has_left_behind_counts_only_while_it_is_online():
    broker = aged()
    broker.deleted, broker.committed = 10, {"pay@retired": {0: 3}, "pay@slow": {0: 3}}
    broker.online = {"slow": "pay", "never-committed": "pay"}

    assert await lost(broker) == [Loss("pay", 10, 30, 10, ("never-committed", "slow"))]


async def test_groups_add_up_and_a_slaves_copy_counts_once():
    brokers = [aged(name) for name in ("a-0", "a-1", "b-0")]
    brokers[0].committed, brokers[2].committed = {"pay@billing": {0: 5}}, {"pay@billing": {0: 19}}

    assert await lost(*brokers) == [Loss("pay", 40, 80, 16, ("billing",))]
    assert await lost(*brokers, changing=["a-1"]) == [Loss("pay", 20, 40, 15, ("billing",))]
    assert set(brokers[1].calls) == {RequestCode.RUNTIME_INFO}


async def test_a_slave_that_has_kept_more_than_its_master_is_asked_itself():
    master, slave = aged(), aged("a-1")
    master.deleted = 20

    assert await lost(master, slave) == [Loss("pay", 20, 40)]
    assert "a Rust slave cannot count" in (await lost(master, slave, flavour=RUST))[0].uncounted


async def test_the_brokers_own_topics_count_only_with_messages_that_are_still_to_be_delivered():
    broker = Broker()
    for topic in (
        "%RETRY%done",
        "%RETRY%slow",
        "%DLQ%slow",
        "SCHEDULE_TOPIC_XXXX",
        "rmq_sys_wheel_timer",
        "a",
    ):
        broker.store(topic, 5, hours_ago=30)
    broker.store("pay", 1, hours_ago=29)
    broker.committed, broker.pending_timers = {"%RETRY%done@done": {0: 5}, "%RETRY%slow@slow": {0: 3}}, 3

    assert await lost(broker) == [
        Loss("%DLQ%slow", 5, 5),
        Loss("%RETRY%slow", 2, 0, 2, ("slow",)),
        Loss("SCHEDULE_TOPIC_XXXX", 1, 0, 1, ("(delayed delivery)",)),
        Loss("rmq_sys_wheel_timer", 3, 0, 3, ("(timed delivery)",)),
    ]


async def test_a_broker_that_refuses_to_count_is_uncounted_and_a_busy_or_silent_one_is_waited_for():
    broker = aged()
    broker.refused = {RequestCode.CONSUMER_OFFSETS: ResultCode.NO_PERMISSION}
    assert "refuses to count them: permission is denied" in (await lost(broker))[0].uncounted

    broker.refused = {RequestCode.CONSUMER_OFFSETS: ResultCode.BUSY}
    with pytest.raises(UnreachableError, match="not now"):
        await lost(broker)
    with pytest.raises(UnreachableError, match="b-0 does not answer"):
        await lost(aged(), changing=["a-0", "b-0"])


async def test_tiered_storage_goes_freely_only_while_the_disk_has_every_message():
    broker = aged()
    assert await lost(broker, before=TIERED, after={}) == []

    broker.deleted = 10
    assert "tiered storage alone" in (await lost(broker, before=TIERED, after={}))[0].uncounted


@pytest.mark.parametrize(
    ("key", "keeping", "losing", "is_safe_back"),
    [
        ("tieredStoreFileReservedTime", "720", "72", True),
        ("tieredStoreFileReservedTime", "720", "30d", False),
        ("tieredStoreDeleteFileEnable", "false", "true", True),
        ("tieredStorageLevel", "FORCE", "DISABLE", True),
        ("tieredStoreFilePath", "/a", "/b", False),
    ],
)
async def test_so_does_a_key_of_the_tiered_store_that_keeps_less(key, keeping, losing, is_safe_back):
    broker, more, less = aged(), TIERED | {key: keeping}, TIERED | {key: losing}
    assert await lost(broker, before=more, after=less) == []

    broker.deleted = 10
    assert "tiered storage alone" in (await lost(broker, before=more, after=less))[0].uncounted
    assert (await lost(broker, before=less, after=more) == []) == is_safe_back
    assert await lost(broker, before={key: keeping}, after={key: losing}) == []


async def test_a_topic_that_drops_its_own_time_is_counted_by_that_of_the_store():
    dropped, peer = {"pay": Transition({"reserve.time": 96}, {})}, aged(**TIERED).peer

    assert await losses.of_topics([peer], dropped) == []
    brief = replace(peer, tiered_store={"tieredStoreFileReservedTime": "24"})
    assert await losses.of_topics([brief], dropped) == [Loss("pay", 25, 40)]


async def test_a_topics_own_time_deletes_only_from_tiered_storage():
    shorter = {"pay": Transition({"reserve.time": 96}, {"reserve.time": 24})}
    plain, tiered = aged(), aged(**TIERED)
    tiered.committed = {"pay@billing": {0: 5}}

    assert await losses.of_topics([plain.peer], shorter) == []
    assert not plain.calls
    assert await losses.of_topics([tiered.peer], shorter) == [Loss("pay", 25, 40, 20, ("billing",))]


@pytest.mark.parametrize(("minutes", "messages"), [(60, [40]), (7 * 24 * 60, [])])
async def test_lite_topics_that_may_be_idle_for_that_long_are_uncounted(minutes, messages):
    lite = {"message.type": "LITE"}
    transitions = {"pay": Transition(lite, lite | {"lite.topic.expiration": minutes})}

    found = await losses.of_topics([aged().peer], transitions)

    assert [loss.messages for loss in found] == messages
    assert all(loss.uncounted for loss in found)
