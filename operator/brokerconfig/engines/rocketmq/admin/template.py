"""Whether a send to an unknown topic creates it, which `autoCreateTopicEnable` alone does not tell.

A topic is created from the template topic, and only while that may be inherited from. Java makes it so only
at its start. Rust 1.0.0 reports an update of the key, but its sends go by the value that it started with.
"""

from dataclasses import replace

from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.engines.rocketmq.admin.codes import Result
from brokerconfig.engines.rocketmq.admin.peers import Peer
from brokerconfig.engines.rocketmq.admin.topics import Topic, put_topic, read_topic
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE, SYSTEM_TOPIC_GUARD
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.permissions import INHERIT
from brokerconfig.engines.rocketmq.queues.names import TEMPLATE_TOPIC


async def with_true_creation(flavour: Flavour, peer: Peer, report: Report) -> Report:
    # A slave takes no sends. But one that may be elected must be judged as a master is, or each would hand
    # over to the other for ever.
    if not peer.is_master and not peer.values.get("enableControllerMode"):
        return report
    template = await read_topic(peer.connection, TEMPLATE_TOPIC)
    usable = template is not None and bool(template.permission & INHERIT)
    if flavour is JAVA:
        creates = usable and bool(peer.values.get(AUTO_CREATE))
        can_switch = usable or _may_write(peer)
    else:
        started_on = peer.mark.creates_topics if peer.mark else bool(peer.values.get(AUTO_CREATE))
        creates, can_switch = usable and started_on, started_on and _may_write(peer)
    stuck = frozenset(() if can_switch else [AUTO_CREATE])
    return replace(report, effective={**report.effective, AUTO_CREATE: creates}, stuck=stuck)


async def switch(peer: Peer, creates: bool) -> None:
    """Call once the key itself is updated."""
    if not (peer.is_master and _may_write(peer)):
        return
    before = await read_topic(peer.connection, TEMPLATE_TOPIC)
    queues = int(str(peer.values.get("defaultTopicQueueNums", 8)))
    template = before or Topic(queues, queues)
    after = replace(template, permission=template.permission & ~INHERIT | INHERIT * creates)
    if after != template:
        reply = await put_topic(peer.connection, TEMPLATE_TOPIC, before, after)
        if reply.code != Result.SUCCESS:
            raise UnreachableError(f"{TEMPLATE_TOPIC} was not changed: {peer.connection.explain(reply)}")


def _may_write(peer: Peer) -> bool:
    return peer.values.get(SYSTEM_TOPIC_GUARD) is False
