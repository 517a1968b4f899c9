"""From the configuration that a process shows to what it really runs."""

import time
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value
from brokerconfig.engines.observations import Report
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.template import with_lifted_guard, with_true_creation
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.config.traits import TEMPORARY_FILTER
from brokerconfig.engines.rocketmq.files import BLACK_LIST
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.live import REQUEST_ID
from brokerconfig.engines.rocketmq.retention import is_tiered
from brokerconfig.engines.rocketmq.roles import ROLE_KEY, role_of, role_of_key

_RENEW_FILTER_WITHIN_MS = 300_000


async def read_report(flavour: Flavour, peer: RocketMQPeer, catalog: Catalog) -> Report:
    role = role_of(peer.node)
    shown = {key: value for key, value in peer.values.items() if _is_true(flavour, peer, catalog, key)}
    written = {key for values in peer.target.configs for key in values}
    started = {
        key: value
        for key, value in shown.items()
        if key in written or catalog.effective(key, {}) not in (None, value)
    }
    if peer.marker is None and is_tiered(shown):
        # No record tells what a file of its own has, and an adoption must not shorten that unnoticed.
        shown, started = {**shown, **peer.tiered_store}, {**started, **peer.tiered_store}
    untold = {*written, *flavour.syntax.unreported(catalog)} - shown.keys()
    report = Report(
        cluster_id=str(shown.get(CLUSTER_NAME, "")),
        marker=peer.marker,
        effective={**shown, ROLE_KEY: role},
        started=started,
        hidden=frozenset(key for key in untold if role_of_key(key) == role),
    )
    if not peer.is_broker:
        return report
    report = with_lifted_guard(flavour, peer, await with_true_creation(flavour, peer, report))
    return await _with_log_filter(peer, report)


def _is_true(flavour: Flavour, peer: RocketMQPeer, catalog: Catalog, name: str) -> bool:
    if flavour is not JAVA or not peer.is_broker or peer.marker is None:
        return True
    # Once anything was updated, a key that Java reads only at its start may show a value that it never read.
    key = catalog.find(name)
    locked = name in str(peer.values.get(BLACK_LIST, "")).split(";")
    return name != BLACK_LIST and (
        locked or not peer.generation or (key is not None and key.mode is Mode.LIVE)
    )


async def _with_log_filter(peer: RocketMQPeer, report: Report) -> Report:
    if TEMPORARY_FILTER not in peer.target.volatile_keys:
        return report
    reply = await peer.connection.ask(RequestCode.RUNTIME_INFO)
    with understanding("its log filter"):
        table = reply.document()["table"]
        if table.get("sreLogFilterActiveOperationId") != REQUEST_ID:
            return report
        ours: dict[str, Value] = {TEMPORARY_FILTER: str(table["sreLogFilterEffective"])}
        lasts = int(table["sreLogFilterExpiresAtMillis"]) - time.time() * 1000 > _RENEW_FILTER_WITHIN_MS
    return replace(report, effective={**report.effective, **(ours if lasts else {})}, dynamic=ours)
