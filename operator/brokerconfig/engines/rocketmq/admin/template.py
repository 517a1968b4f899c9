"""Whether a send to an unknown topic creates it, which `autoCreateTopicEnable` alone does not tell.

A topic is created from the template topic, and only while that may be inherited from. Java makes it so only
at its start. Rust 1.0.0 reports an update of the key, but its sends go by the value that it started with.
"""

from dataclasses import replace

from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.engines.rocketmq import creation
from brokerconfig.engines.rocketmq.admin.codes import Result
from brokerconfig.engines.rocketmq.admin.peers import Peer
from brokerconfig.engines.rocketmq.admin.topics import Topic, put_topic, read_topic
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.permissions import INHERIT
from brokerconfig.engines.rocketmq.queues.names import TEMPLATE_TOPIC


async def with_true_creation(flavour: Flavour, peer: Peer, report: Report) -> Report:
    if not creation.is_judged(peer.is_master, peer.values):
        return report
    template = await read_topic(peer.connection, TEMPLATE_TOPIC)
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
        # It reaches the ledger, from which a preview tells whether a change will take a restart.
        started={**report.started, AUTO_CREATE: started_on},
        stuck=creation.stuck(flavour, peer.values, started_on),
    )


async def switch(peer: Peer, creates: bool) -> None:
    """Call once the key itself is updated."""
    if not (peer.is_master and creation.may_write_template(peer.values)):
        return
    before = await read_topic(peer.connection, TEMPLATE_TOPIC)
    queues = int(str(peer.values.get("defaultTopicQueueNums", 8)))
    template = before or Topic(queues, queues)
    after = replace(template, permission=template.permission & ~INHERIT | INHERIT * creates)
    if after != template:
        reply = await put_topic(peer.connection, TEMPLATE_TOPIC, before, after)
        if reply.code != Result.SUCCESS:
            raise UnreachableError(f"{TEMPLATE_TOPIC} was not changed: {peer.connection.explain(reply)}")
