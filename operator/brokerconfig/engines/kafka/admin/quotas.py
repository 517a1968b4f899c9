"""Client quotas, which have calls of their own."""

from collections.abc import Sequence

from kafka.protocol.admin import AlterClientQuotasRequest, DescribeClientQuotasRequest

from brokerconfig.api.problems import Slot
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.kafka.admin.altering import REFUSALS
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, explain
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.observations import UnreachableError

_ENTITY_TYPES = {"user": "user", "clientId": "client-id", "ip": "ip"}


async def read_quotas(connection: KafkaConnection) -> dict[Slot, float]:
    reply = await connection.call(DescribeClientQuotasRequest, components=[], strict=False)
    if reply.error_code:
        raise UnreachableError(explain(reply.error_code, reply.error_message))
    return {
        (_scope(entry.entity), quota.key): quota.value
        for entry in reply.entries or ()
        for quota in entry.values
    }


async def alter_quotas(connection: KafkaConnection, config_changes: Sequence[ConfigChange]) -> list[Refusal]:
    by_scope: dict[str, list[ConfigChange]] = {}
    for change in config_changes:
        by_scope.setdefault(change.scope, []).append(change)
    entries = [
        (
            [(_ENTITY_TYPES[kind], name) for kind, name in QuotaEntity.parse(scope).parts],
            [(change.key, float(str(change.value or 0)), change.value is None) for change in changes],
        )
        for scope, changes in by_scope.items()
    ]
    reply = await connection.call(AlterClientQuotasRequest, entries=entries, validate_only=False)
    refusals = []
    for entry in reply.entries:
        if entry.error_code:
            message = explain(entry.error_code, entry.error_message)
            if entry.error_code not in REFUSALS:
                raise UnreachableError(message)
            refusals += [Refusal(change, message) for change in by_scope[_scope(entry.entity)]]
    return refusals


def _scope(entity: Sequence[Reply]) -> str:
    names = {part.entity_type: part.entity_name for part in entity}
    return str(
        QuotaEntity(tuple((kind, names[theirs]) for kind, theirs in _ENTITY_TYPES.items() if theirs in names))
    )
