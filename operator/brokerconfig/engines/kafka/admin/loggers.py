"""Log levels, which each node keeps in memory and changes by itself."""

from kafka.protocol.admin import DescribeConfigsRequest

from brokerconfig.engines.kafka.admin.altering import SET, send
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.wire import explain
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.observations import UnreachableError

_LOGGER_RESOURCE = 8


async def read_levels(peer: KafkaPeer, keys: list[str]) -> dict[str, str]:
    names = [key.removeprefix(LOGGER_PREFIX) for key in keys]
    reply = await peer.connection.call(
        DescribeConfigsRequest,
        resources=[(_LOGGER_RESOURCE, str(peer.node.id), names)],
        include_synonyms=False,
    )
    (result,) = reply.results
    if result.error_code:
        raise UnreachableError(
            f"it will not tell its log levels: {explain(result.error_code, result.error_message)}"
        )
    return {LOGGER_PREFIX + entry.name: entry.value for entry in result.configs}


async def set_level(peer: KafkaPeer, config_change: ConfigChange) -> list[Refusal]:
    operation = (config_change.key.removeprefix(LOGGER_PREFIX), SET, str(config_change.value))
    objection = await send(peer.connection, _LOGGER_RESOURCE, str(peer.node.id), [operation])
    return [Refusal(config_change, objection)] if objection else []
