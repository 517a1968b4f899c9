"""Client quotas, which have calls of their own."""

import math
from collections.abc import Mapping, Sequence

from kafka.protocol.admin import AlterClientQuotasRequest, DescribeClientQuotasRequest

from brokerconfig.api.problems import Slot
from brokerconfig.engines.clients import QuotaAdmin, QuotaChange, QuotaEntity
from brokerconfig.engines.kafka.admin.altering import REFUSALS
from brokerconfig.engines.kafka.admin.broker_session import BrokerSession
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import require_allowed, require_calls
from brokerconfig.engines.kafka.admin.wire import Reply, explain, require_success
from brokerconfig.engines.observations import Feature, UnreachableError

_ENTITY_TYPES = {"user": "user", "clientId": "client-id", "ip": "ip"}


class KafkaQuotaAdmin(BrokerSession, QuotaAdmin):
    async def read(self) -> Mapping[str, Mapping[str, float]]:
        await self._keep_in_step()
        views = [await self._limits.read(peer, Feature.QUOTAS, _describe) for peer in self._peers]
        found: dict[str, dict[str, float]] = {}
        for client, key in {slot for view in views for slot in view}:
            agree = len({view.get((client, key)) for view in views}) == 1
            found.setdefault(client, {})[key] = views[0][client, key] if agree else math.nan
        return found

    async def alter(self, changes: Mapping[str, QuotaChange]) -> Mapping[str, str]:
        entries = [
            (
                [(_ENTITY_TYPES[kind], name) for kind, name in QuotaEntity.parse(client).parts],
                [(key, float(str(value or 0)), value is None) for key, value in change.items()],
            )
            for client, change in changes.items()
        ]
        connection = self._peers[0].connection
        if why := (await self._limits.limits(self._peers[0])).get(Feature.QUOTAS):
            return dict.fromkeys(changes, why)
        reply = await connection.call(AlterClientQuotasRequest, entries=entries, validate_only=False)
        refusals = {}
        for entry in (entry for entry in reply.entries if entry.error_code):
            message = refusals[_scope(entry.entity)] = explain(entry.error_code, entry.error_message)
            if entry.error_code not in REFUSALS:
                raise UnreachableError(message)
        return refusals


async def _describe(peer: KafkaPeer) -> dict[Slot, float]:
    await require_calls(peer.connection, DescribeClientQuotasRequest)
    reply = await peer.connection.call(DescribeClientQuotasRequest, components=[], strict=False)
    if peer.is_external:
        require_allowed(reply, "DescribeConfigs")
    require_success(reply)
    entries = reply.entries or ()
    return {(_scope(entry.entity), quota.key): quota.value for entry in entries for quota in entry.values}


def _scope(entity: Sequence[Reply]) -> str:
    names = {part.entity_type: part.entity_name for part in entity}
    return str(
        QuotaEntity(tuple((kind, names[theirs]) for kind, theirs in _ENTITY_TYPES.items() if theirs in names))
    )
