"""Live keys that stop a node from serving, asked of the stand-in and of the real broker."""

import pytest

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.engines.live import ConfigChange
from brokerconfig.engines.queues import QueueChange

SLOW = {"rate": 0.001, "burst": 1}


@pytest.fixture
def any_value(monkeypatch):
    """Admission refuses a limit of one session, which is the only one that an idle node has no room under."""
    monkeypatch.setattr(Allowed, "objection", lambda *_: None)


async def verdict(nodes, config):
    nodes.write(config)
    running, wanted = (await nodes.read())["orders-0"].effective, nodes.wanted.brokers["orders-0"].live
    live = {key for key in (*running, *wanted) if key.startswith(("ratelimit.", "session.", "broker."))}
    assert await nodes.admin.alter([ConfigChange("orders-0", key, wanted.get(key)) for key in live], []) == []
    return await nodes.admin.probe(nodes.nodes[0], sorted(wanted))


@pytest.mark.parametrize(
    ("listeners", "troubles"),
    [
        ({}, ("refuses a publish with the code 0x97", "refuses a subscription with the code 0x97")),
        (
            {"server.mqtt.tcp.v5.addr": ""},
            ("drops a client at a publish", "a subscription with the code 0x80"),
        ),
    ],
    ids=["v5", "v3"],
)
async def test_a_rate_that_stops_a_new_client_is_found_and_can_be_taken_back(one, listeners, troubles):
    async def limited(**limits):
        return await verdict(one, {**listeners, "ratelimit": {"enabled": True, **limits}})

    one.write(listeners)
    await one.start()
    assert troubles[0] in await limited(message=SLOW)
    assert troubles[1] in await limited(subscribe=SLOW)
    assert "drops a client at a connection" in await limited(connection=SLOW)
    assert await limited() == ""


async def test_the_probes_do_not_use_up_a_limit_that_would_do(one):
    one.write()
    await one.start()
    limits = {"enabled": True, "connection": {"rate": 0.001, "burst": 2}, "message": {"rate": 1, "burst": 1}}
    assert await verdict(one, {"ratelimit": limits}) == ""
    assert [await one.admin.probe(one.nodes[0], ["ratelimit.enabled"]) for _ in range(3)] == [""] * 3


async def test_a_node_needs_room_for_sessions_and_a_qos_for_its_queues(one, any_value):
    one.write()
    await one.start()
    assert "leaves no room" in await verdict(one, {"session.max_sessions": 1})
    assert await verdict(one, {"session.max_sessions": 2, "broker.max_qos": 0}) == ""
    await one.change(QueueChange("audit", create=True))
    assert "no MQTT client can consume audit" in await verdict(one, {"broker.max_qos": 0})
    assert await verdict(one, {"broker.max_qos": 1}) == ""


async def test_a_listener_that_wants_a_login_is_not_taken_for_a_failure(one, any_value):
    callout = {"auth.external": {"url": "http://$(POD_FQDN):1", "transport": "http", "timeout": "100ms"}}
    one.write(callout)
    await one.start()
    assert await verdict(one, {**callout, "ratelimit.enabled": True}) == ""
    assert "leaves no room" in await verdict(one, {**callout, "session.max_sessions": 1})
