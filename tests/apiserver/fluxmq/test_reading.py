"""Reading a node writes nothing, asked of the stand-in and of the real broker."""

from dataclasses import replace

from brokerconfig.engines.observations import HealthState, Report
from brokerconfig.engines.queues import QueueChange
from tests.apiserver.fluxmq.nodes import until
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE


async def next_round(nodes, number=0):
    async def has_moved_on():
        return nodes.copy(number) != copy

    copy = nodes.copy(number)
    await until("the script's next round", has_moved_on)


async def look(nodes):
    await next_round(nodes)
    await nodes.queue()
    return (await nodes.read())["orders-0"]


async def at_rest(nodes):
    async def takes_no_reload():
        before = nodes.reloads()
        await look(nodes)
        await look(nodes)
        return nodes.reloads() == before

    await until("looks without a reload", takes_no_reload)


async def test_a_node_is_reloaded_only_when_it_has_changed(one):
    async def has_a_new_level():
        return (await look(one)).effective.get("log.level") == "debug"

    async def is_reloaded():
        return await look(one) and one.reloads() > before

    password = one.directory / "password"
    password.write_text("a" * 32)
    principal = {"name": "a", "certificate_uri_san": "urn:a", "current_secret_file": str(password)}
    one.write({"auth.local_principals": [principal]})
    await one.start()
    await one.change(QueueChange("audit", create=True))
    await at_rest(one)
    before, store = one.reloads(), one.stored()
    for _ in range(3):
        await look(one)
    assert (one.reloads(), one.stored()) == (before, store)

    password.write_text("b" * 32)
    await until("the new password to be read", is_reloaded)
    one.write({"log.level": "debug"}, marker="second")
    await until("the new file to be read", has_a_new_level)
    await at_rest(one)

    one.stop()
    assert (await one.start())["orders-0"].marker == "second"


async def test_a_node_that_announces_no_changes_is_still_read(one):
    async def has_a_new_level():
        return (await one.read())["orders-0"].effective.get("log.level") == "debug"

    one.write()
    await one.start()
    await at_rest(one)
    one.by_hand("DeleteQueue", name="brokerconfig")
    one.write({"log.level": "debug"})
    await until("the new file to be read", has_a_new_level)


async def test_nothing_is_applied_while_suspended_even_by_a_new_operator(three):
    async def is_cut_off():
        return (await three.health()).problem == "etcd has no quorum"

    async def all_serve():
        return [member.state for member in (await three.health()).members.values()] == [
            HealthState.SERVING
        ] * 3

    queues = {"audit": {"ack_durability": "fsync"}}
    three.write({"session.max_sessions": 50}, queues)
    await three.start()
    await until("a quorum", all_serve)
    await at_rest(three)
    filed = replace(ENGINE.read_file(CATALOG, (three.mount / "orders-0.yaml").read_text()), queues=queues)

    three.on_targets, before = {"suspended": True, "filed": filed}, three.reloads()
    three.write({"session.max_sessions": 5}, queues)
    three.by_hand("UpdateQueue", name="audit", config={"retention": {"maxBytes": "1000"}})
    for _operator in ("the same", "a new one"):
        await look(three)
        report = await look(three)
        assert isinstance(report, Report)
        assert (report.marker, report.effective["session.max_sessions"]) == ("first", 50)
        own = (await three.queue()).own
        assert own["ack_durability"] == "fsync"
        assert own["retention.max_length_bytes"].startswith("1000 on orders-0")
        assert await all_serve()
        await three.admin.close()
        await three.queues.close()
        three.admin, three.queues = ENGINE.admin(), ENGINE.queue_admin()
    three.stop(1, 2)
    await until("the loss of the quorum", is_cut_off)
    assert three.reloads() == before

    three.on_targets = {}
    assert (await three.read())["orders-0"].effective["session.max_sessions"] == 5
