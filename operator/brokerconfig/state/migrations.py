"""Brings what an earlier release stored up to date."""

from dataclasses import replace

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.state.quota_ledger import QUOTAS, QuotaEntry
from brokerconfig.state.store import ResourceLedger, load_ledger, store_ledger


async def move_quotas(client: KubeClient, key: ClusterKey) -> None:
    """Moves the quotas that we own from the cluster's ledger to the quota ledger. Call it before acting.

    The copy is written first, so after a crash or a Conflict the move can simply be repeated.
    """
    stored = await load_ledger(client, key)
    if not stored.ledger.quotas:
        return
    ledger = ResourceLedger(client, key, QUOTAS, QuotaEntry)
    await ledger.load()
    for quota in stored.ledger.quotas:
        ledger.note(
            quota.client, QuotaEntry({**ledger.entry(quota.client).applied, quota.key: quota.applied})
        )
    await ledger.store({})
    await store_ledger(client, key, stored, replace(stored.ledger, quotas=()))
