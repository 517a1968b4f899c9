"""Updates one broker's live keys."""

from collections.abc import Sequence

from brokerconfig.catalog.values import show
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq import live
from brokerconfig.engines.rocketmq.admin import template
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE, TEMPORARY_FILTER
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour

_GENERATION = "configGeneration"
_MOST_SWAPS = 5


async def alter(
    flavour: Flavour, peer: RocketMQPeer, config_changes: Sequence[ConfigChange]
) -> list[Refusal]:
    # A refusal is for a whole request, so each key goes alone and holds up no other.
    connection, generation, refusals = peer.connection, peer.generation, []
    for change in config_changes:
        if change.key == TEMPORARY_FILTER:
            reply = await connection.call(
                RequestCode.UPDATE_CONFIG, _lines(live.log_filter_request(change.value))
            )
        elif change.value is None:
            refusals.append(Refusal(change, "it has no default to go back to; declare a value"))
            continue
        elif flavour is JAVA:
            body = JAVA.syntax.render(JAVA.catalog(JAVA.versions[-1]), {change.key: change.value}).encode()
            reply = await connection.call(RequestCode.UPDATE_CONFIG, body)
        else:
            reply, generation = await _swap(connection, generation, _lines({change.key: change.value}))
        if reply.code == ResultCode.BUSY:
            raise UnreachableError(connection.explain(reply))
        if reply.code != ResultCode.SUCCESS:
            refusals.append(Refusal(change, connection.explain(reply, is_logged_in=True)))
        elif change.key == AUTO_CREATE:
            await template.switch(flavour, peer, bool(change.value))
    return refusals


async def _swap(connection: RocketMQConnection, generation: int, body: bytes) -> tuple[Reply, int]:
    """Compare-and-swap. Returns the reply, and the generation after it."""
    for _ in range(_MOST_SWAPS):
        reply = await connection.call(RequestCode.SWAP_CONFIG, body, expectedGeneration=generation)
        conflict = reply.code == ResultCode.INVALID_PARAMETER and _GENERATION in reply.fields
        latest = await connection.ask(RequestCode.BROKER_CONFIG) if conflict else reply
        with understanding("its generation"):
            generation = int(latest.fields.get(_GENERATION, generation))
        if not conflict:
            return reply, generation
    raise UnreachableError("someone else keeps changing its configuration")


def _lines(values: Values) -> bytes:
    """Rust takes only the canonical spelling of a value, and knows no escapes."""
    texts = {
        key: " ".join(value.split()) if isinstance(value, str) else show(value)
        for key, value in values.items()
    }
    return "".join(f"{key}={text}\n" for key, text in texts.items()).encode()
