"""A topic on one broker, and its route: what a name server tells clients about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, READ, WRITE
from brokerconfig.engines.rocketmq.queues.names import TEMPLATE_TOPIC

Route = dict[str, tuple[int, int]]
"""By broker name: that group's write queues, and their permission."""


@dataclass(frozen=True, slots=True)
class Topic:
    read_queues: int
    write_queues: int
    permission: int = READ | WRITE
    order: bool = False
    filter_type: str = "SINGLE_TAG"
    system_flag: int = 0
    attributes: Mapping[str, str] = field(default_factory=dict)


async def read_topic(connection: RocketMQConnection, name: str) -> Topic | None:
    reply = await connection.ask(RequestCode.TOPIC, also=ResultCode.NO_SUCH_TOPIC, topic=name)
    if reply.code == ResultCode.NO_SUCH_TOPIC:
        return None
    with understanding(f"the topic {name}"):
        return _topic(reply.document())


async def read_topics(connection: RocketMQConnection) -> dict[str, Topic]:
    # With no page size the broker sends all topics, but Java logs an error unless told where to begin.
    reply = await connection.ask(RequestCode.ALL_TOPICS, topicSeq=0)
    with understanding("its topics"):
        topics = {name: _topic(config) for name, config in reply.document()["topicConfigTable"].items()}
        if len(topics) < int(reply.fields.get("totalTopicNum", 0)):
            raise UnreachableError("it has listed only some of its topics")
    return topics


async def put_topic(connection: RocketMQConnection, name: str, before: Topic | None, after: Topic) -> Reply:
    had = before.attributes if before else {}
    added = (f"+{key}={value}" for key, value in after.attributes.items() if had.get(key) != value)
    delta = ",".join([*added, *(f"-{key}" for key in had if key not in after.attributes)])
    return await connection.call(
        RequestCode.PUT_TOPIC,
        topic=name,
        defaultTopic=TEMPLATE_TOPIC,
        readQueueNums=after.read_queues,
        writeQueueNums=after.write_queues,
        perm=after.permission,
        topicFilterType=after.filter_type,
        topicSysFlag=after.system_flag,
        order=after.order,
        **({"attributes": delta} if delta else {}),
    )


def _topic(document: Mapping[str, Any]) -> Topic:
    return Topic(
        int(document["readQueueNums"]),
        int(document["writeQueueNums"]),
        int(document["perm"]),
        bool(document.get("order")),
        str(document.get("topicFilterType", "SINGLE_TAG")),
        int(document.get("topicSysFlag", 0)),
        {key: str(value) for key, value in (document.get("attributes") or {}).items()},
    )


async def read_route(connection: RocketMQConnection, name: str) -> Route:
    reply = await connection.ask(RequestCode.ROUTE, also=ResultCode.NO_SUCH_TOPIC, topic=name)
    if reply.code == ResultCode.NO_SUCH_TOPIC:
        return {}
    with understanding(f"the route of {name}"):
        legs = reply.document()["queueDatas"]
        return {leg["brokerName"]: (int(leg["writeQueueNums"]), int(leg["perm"])) for leg in legs}


def is_routed(route: Route, master: RocketMQPeer, topic: Topic | None) -> bool:
    if master.broker_name not in route or topic is None:
        return False
    write_queues, permission = route[master.broker_name]
    # What the broker as a whole withholds, as in a drain, is no fault of the topic.
    granted = master.number(PERMISSION, 0) & (READ | WRITE)
    if master.target.is_external:
        granted &= READ  # its owner may have drained it in the name server, and a rewrite would undo that
    return write_queues == topic.write_queues and permission & granted == topic.permission & granted


def default_queues(master: RocketMQPeer) -> int:
    return master.number("defaultTopicQueueNums", 8)
