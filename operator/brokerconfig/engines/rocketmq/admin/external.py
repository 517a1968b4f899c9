"""What an external broker runs. Its file is unknown, and its ACLs may keep some of that from us."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import (
    BrokerHealth,
    Feature,
    Health,
    HealthState,
    Report,
    UnreachableError,
    UnsupportedError,
)
from brokerconfig.engines.rocketmq.admin import describing
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.config.traits import TEMPORARY_FILTER
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour


async def read_report(flavour: Flavour, peer: RocketMQPeer, catalog: Catalog) -> Report:
    cluster_id = peer.target.cluster_id or ""
    if peer.denial:
        features = [Feature.BROKER_KEYS, *([] if flavour is JAVA else [Feature.LOG_LEVELS])]
        return Report(cluster_id, None, {}, {}, limits=dict.fromkeys(features, peer.denial))
    limits = _limits(peer)
    try:
        report = await describing.read_report(flavour, peer, catalog)
    except UnsupportedError as error:
        limits[Feature.LOG_LEVELS] = str(error)
        without_filter = replace(peer, target=replace(peer.target, volatile_keys=()))
        report = await describing.read_report(flavour, without_filter, catalog)
    # Java takes an update of a key that it lacks, or that its file left empty, and does nothing with it.
    unshown = {key.name for key in catalog if key.mode is Mode.LIVE and not key.head} - peer.values.keys()
    report = replace(
        report,
        cluster_id=cluster_id,
        hidden=frozenset(),
        needs_restart=report.needs_restart | unshown,
        limits=limits,
        process=await _read_start_time(peer),
    )
    if flavour is not JAVA:
        return report
    keys = filter(None, map(catalog.find, peer.values if peer.generation else ()))
    unproven = frozenset(key.name for key in keys if key.mode in (Mode.RESTART, Mode.FIXED))
    return replace(report, unproven=unproven)


async def update_denial(peer: RocketMQPeer) -> str:
    """Why its ACLs deny updates. An update of no key changes nothing, and is not counted."""
    reply = await peer.connection.call(RequestCode.UPDATE_CONFIG)
    return peer.connection.explain(reply) if reply.is_forbidden else ""


def judge(nodes: Sequence[Node], peers: Mapping[str, RocketMQPeer]) -> Health:
    """Nothing is restarted, so it is enough that a registered broker answers."""
    serving = {
        name: BrokerHealth(HealthState.SERVING, tries_first=peer.is_master) for name, peer in peers.items()
    }
    down = BrokerHealth(HealthState.DOWN, "does not answer")
    masters = frozenset(name for name, peer in peers.items() if peer.is_master)
    return Health({node.name: serving.get(node.name, down) for node in nodes}, masters=masters)


def _limits(peer: RocketMQPeer) -> dict[Feature, str]:
    if peer.has_dledger:
        return {Feature.BROKER_KEYS: "a broker on DLedger takes updates without acting on them"}
    if TEMPORARY_FILTER in peer.target.volatile_keys and not peer.values.get("authorizationEnabled"):
        return {Feature.LOG_LEVELS: "a broker takes a log filter only while its ACLs are on"}
    return {}


async def _read_start_time(peer: RocketMQPeer) -> str:
    reply = await peer.connection.call(RequestCode.RUNTIME_INFO)
    # The request fails for a moment after a start. An update now would leave its restart keys unproven.
    if reply.code == ResultCode.SYSTEM_ERROR:
        raise UnreachableError(f"it does not tell when it started: {peer.connection.explain(reply)}")
    with understanding("its start"):
        return str(reply.document()["table"]["bootTimestamp"]) if reply.code == ResultCode.SUCCESS else ""
