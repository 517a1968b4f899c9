"""Stands in for Kafka's `QuotaAdmin`. While there is a client named "unreadable", no broker answers."""

import copy

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.resources.quotas.kind import QuotaKind

REFUSED = 1313


class QuotaAdmin:
    def __init__(self, link, quotas):
        self._link, self._quotas = link, quotas

    async def reach(self, targets, cluster_id):
        if not targets or "unreadable" in self._quotas:
            raise UnreachableError("no broker answers")

    async def read(self):
        return await self._link.read(lambda: copy.deepcopy(self._quotas), UnreachableError)

    async def alter(self, changes):
        def alter(sent_by):
            refusals = {client: "unlucky" for client, change in changes.items() if REFUSED in change.values()}
            for client in changes.keys() - refusals.keys():
                values = self._quotas.pop(client, {}) | changes[client]
                if kept := {key: float(value) for key, value in values.items() if value is not None}:
                    self._quotas[client] = kept
            return refusals

        return await self._link.write("alter quotas", alter, UnreachableError)

    async def close(self):
        pass


def quota_kind(link, quotas):
    class ModelledQuotas(QuotaKind):
        def connect(self, engine):
            self._admin = QuotaAdmin(link, quotas)
            return self._admin

    return ModelledQuotas
