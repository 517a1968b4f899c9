"""Whether a send to an unknown topic creates it, which `autoCreateTopicEnable` alone does not tell.

A topic is created from the template topic, and only while that may be inherited from. Java makes it so only
at its start. Rust 1.0.0 reports an update of the key, but its sends go by the value that it started with.
"""

from dataclasses import replace

from brokerconfig.catalog.values import Value
from brokerconfig.engines.observations import Report, UnreachableError, UnsupportedError
from brokerconfig.engines.rocketmq import live
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.topics import Topic, default_queues, put_topic, read_topic
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE, INHERIT, SYSTEM_TOPIC_GUARD
from brokerconfig.engines.rocketmq.files import BLACK_LIST
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.queues.names import TEMPLATE_TOPIC


async def with_true_creation(flavour: Flavour, peer: RocketMQPeer, report: Report) -> Report:
    if not live.may_create_topics(peer.is_master, peer.values):
        return report
    try:
        template = await read_topic(peer.connection, TEMPLATE_TOPIC)
    except UnsupportedError:
        # Without the template, an update of the key could not be shown to work.
        return replace(report, needs_restart=frozenset([AUTO_CREATE]))
    usable = template is not None and bool(template.permission & INHERIT)
    if flavour is JAVA:
        creates = usable and bool(peer.values.get(AUTO_CREATE))
        started_on = usable
    else:
        started_on = peer.mark.creates_topics if peer.mark else bool(peer.values.get(AUTO_CREATE))
        creates = usable and started_on
    return replace(
        report,
        effective={**report.effective, AUTO_CREATE: creates},
        # This value reaches the ledger, from which a preview tells whether a change needs a restart.
        started={**report.started, AUTO_CREATE: started_on},
        needs_restart=live.keys_needing_restart(flavour, _guard_in_file(flavour, peer), started_on),
    )


def with_lifted_guard(flavour: Flavour, peer: RocketMQPeer, report: Report) -> Report:
    """A guard that `switch` did not get to put back shows as set at run time, and so is reverted."""
    if _guard_in_file(flavour, peer) is not None:
        return report
    lifted = {SYSTEM_TOPIC_GUARD: False} if peer.values.get(SYSTEM_TOPIC_GUARD) is False else {}
    return replace(
        report, effective={**report.effective, SYSTEM_TOPIC_GUARD: True}, dynamic={**report.dynamic, **lifted}
    )


async def switch(flavour: Flavour, peer: RocketMQPeer, creates: bool) -> None:
    """Call once the key itself is updated."""
    guard = _guard_in_file(flavour, peer)
    if not (peer.is_master and live.may_write_template(flavour, guard)):
        return
    before = await read_topic(peer.connection, TEMPLATE_TOPIC)
    template = before or Topic(default_queues(peer), default_queues(peer))
    after = replace(template, permission=template.permission & ~INHERIT | INHERIT * creates)
    if after == template:
        return
    if guard is None:
        await peer.connection.ask(RequestCode.UPDATE_CONFIG, f"{SYSTEM_TOPIC_GUARD}=false".encode())
    reply = await put_topic(peer.connection, TEMPLATE_TOPIC, before, after)
    if guard is None:
        await peer.connection.ask(RequestCode.UPDATE_CONFIG, f"{SYSTEM_TOPIC_GUARD}=true".encode())
    if reply.code != ResultCode.SUCCESS:
        raise UnreachableError(f"{TEMPLATE_TOPIC} was not changed: {peer.connection.explain(reply)}")


def _guard_in_file(flavour: Flavour, peer: RocketMQPeer) -> Value | None:
    """None for a Java broker on a file of ours that lacks the key, and so does not lock it."""
    is_locked = SYSTEM_TOPIC_GUARD in str(peer.values.get(BLACK_LIST, "")).split(";")
    if flavour is JAVA and peer.marker and not is_locked:
        return None
    return peer.values.get(SYSTEM_TOPIC_GUARD, True)
