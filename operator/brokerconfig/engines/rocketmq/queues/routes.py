"""A topic as a name server tells it to clients."""

from typing import NamedTuple

from brokerconfig.engines.rocketmq.admin.codes import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.topics import Topic
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection, understanding
from brokerconfig.engines.rocketmq.permissions import PERMISSION, READ, WRITE


class Leg(NamedTuple):
    write_queues: int
    permission: int


Route = dict[str, Leg]
"""By the group's broker name."""


async def read_route(connection: RocketMQConnection, name: str) -> Route:
    reply = await connection.ask(RequestCode.ROUTE, also=ResultCode.NO_SUCH_TOPIC, topic=name)
    if reply.code == ResultCode.NO_SUCH_TOPIC:
        return {}
    with understanding(f"the route of {name}"):
        legs = reply.document()["queueDatas"]
        return {leg["brokerName"]: Leg(int(leg["writeQueueNums"]), int(leg["perm"])) for leg in legs}


def group_name(master: RocketMQPeer) -> str:
    return str(master.values.get("brokerName"))


def shows(route: Route, master: RocketMQPeer, topic: Topic | None) -> bool:
    leg = route.get(group_name(master))
    if leg is None or topic is None:
        return False
    # What the broker as a whole withholds, as in a drain, is no fault of the topic.
    granted = int(str(master.values.get(PERMISSION, 0))) & (READ | WRITE)
    return (leg.write_queues, leg.permission & granted) == (topic.write_queues, topic.permission & granted)
