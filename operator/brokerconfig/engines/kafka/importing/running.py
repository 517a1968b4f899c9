"""What running nodes say of their keys, topics, quotas and users."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import has_reference
from brokerconfig.engines import entries as reading
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.importing import UNTOLD, Found, FoundBroker, ImportedKey, Place, RunningPod
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.admin import describing
from brokerconfig.engines.kafka.admin.peers import Connections, KafkaPeer
from brokerconfig.engines.kafka.admin.queues.session import KafkaTopicAdmin
from brokerconfig.engines.kafka.admin.quotas import KafkaQuotaAdmin
from brokerconfig.engines.kafka.admin.session import KafkaAdmin
from brokerconfig.engines.kafka.admin.users.session import KafkaUserAdmin
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.config.addresses import BROKER_PORT, CONTROLLER_PORT
from brokerconfig.engines.kafka.config.catalogs import broker_catalog, topic_catalog
from brokerconfig.engines.kafka.importing import server_properties
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.engines.targets import Target

_SUPER_USERS = "super.users"
_COMMAND_LINE = r"kafka\.Kafka\s(\S+)"


async def read(pods: Sequence[RunningPod], version: str) -> Found:
    catalog = broker_catalog(version)
    found = Found(notes=["log levels and groups' keys are not imported"])
    targets = await asyncio.gather(*(_identify(pod, Connections(KafkaConnection)) for pod in pods))
    admin, topics, quotas = KafkaAdmin(), KafkaTopicAdmin(), KafkaQuotaAdmin()
    try:
        reports = await admin.read(targets, catalog, None)
        first = next(iter(reports.values()))
        for pod in pods:
            report = reports[pod.node.name]
            if not isinstance(report, Report):
                raise UnreachableError(f"{pod.node.name}: {report}")
            if isinstance(first, Report) and report.cluster_id != first.cluster_id:
                raise UnreachableError(f"{pod.node.name} belongs to another Kafka cluster; import each alone")
            found.brokers.append(await _broker(pod, report, catalog))
        for source in [target.node.name for target in targets if BROKER in target.node.roles][:1]:
            await topics.reach(targets, None)
            await reading.add_queues(found, topics, topic_catalog(version), source)
            await quotas.reach(targets, None)
            for client, rates in sorted((await quotas.read()).items()):
                found.quotas[QuotaEntity.parse(client)] = [
                    ImportedKey(key, int(rate) if rate.is_integer() else rate, Place(source))
                    for key, rate in sorted(rates.items())
                ]
            told = list(map(_with_super_users, targets, found.brokers))
            await reading.add_users(found, KafkaUserAdmin(), told, source)
    finally:
        await admin.close()
        await topics.close()
        await quotas.close()
    return found


def _with_super_users(target: Target, broker: FoundBroker) -> Target:
    """Only the file tells them."""
    entry = broker.wanted().get(_SUPER_USERS)
    if entry and isinstance(entry.raw, str):
        return replace(target, configs=({_SUPER_USERS: entry.raw},))
    return target


async def _identify(pod: RunningPod, connections: Connections) -> Target:
    """A node describes only itself, and tells nobody its id; so each of the cluster's is tried."""
    troubles: dict[int, str] = {}
    with contextlib.closing(connections):
        for role in (BROKER, CONTROLLER):
            for port in pod.ports(BROKER_PORT, CONTROLLER_PORT):
                node = replace(pod.node, roles=(role,))
                target = Target(node, node.name, port, ({},), pod.credentials, forward=pod.forward)
                try:
                    return replace(target, node=await _itself(next(connections.ways_to(target))))
                except UnreachableError as error:
                    troubles.setdefault(port, str(error))
    raise UnreachableError(f"{pod.node.name}: {'; '.join(troubles.values())}")


async def _itself(peer: KafkaPeer) -> Node:
    ids = sorted(broker.broker_id for broker in (await describing.describe_cluster(peer)).brokers)
    trouble = UnreachableError("it knows of no nodes yet")
    for id in [*ids[peer.node.ordinal :], *ids[: peer.node.ordinal]]:
        candidate = replace(peer, node=replace(peer.node, id=id))
        try:
            await describing.describe_entries(candidate, ["node.id"])
        except UnreachableError as error:
            trouble = error
        else:
            return candidate.node
    raise trouble


async def _broker(pod: RunningPod, report: Report, catalog: Catalog) -> FoundBroker:
    name = pod.node.name
    # Only the file has the keys that Kafka itself does not know, and the unresolved references.
    written: dict[str, object] = dict(pod.filed.started if pod.filed else {})
    if not pod.filed and (source := await pod.started_on(_COMMAND_LINE)):
        written = {entry.key: entry.raw for entry in reading.of_properties(source)}
    values: dict[str, object] = {key: written.get(key, UNTOLD) for key in report.hidden}
    for key, value in report.started.items():
        values[key] = written[key] if has_reference(str(written.get(key))) else value
    entries = {key: ImportedKey(key, value, Place(name)) for key, value in sorted(values.items())}

    shared, pinned = (_dynamic(name, layer, catalog) for layer in (report.dynamic_defaults, report.dynamic))
    for entry in (*(entry for entry in shared if entry.key not in report.dynamic), *pinned):
        running = report.effective.get(entry.key)
        if entry.is_wanted and not has_reference(str(entry.raw)) and running not in (None, entry.raw):
            entry.raw = running
            entry.translate("the node has not applied that, so what it runs is declared")
    overridden = {entry.key for entry in shared if entry.is_wanted}
    beaten = [
        entries.pop(key).derive("a value that was set at run time takes its place")
        for key in overridden & {*entries}
    ]
    broker = server_properties.broker_of(name, [*beaten, *entries.values(), *shared])
    return replace(broker, pinned=pinned, unwritten=report.effective)


def _dynamic(pod: str, layer: Values, catalog: Catalog) -> list[ImportedKey]:
    entries = reading.of_values(layer, pod, reading.AT_RUN_TIME)
    for entry in entries:
        key = catalog.find(entry.key)
        if key is None or key.mode is not Mode.LIVE or (key.sensitive and not entry.raw):
            entry.reject(f"{reading.AT_RUN_TIME}, which the operator would not do; it is left as it is")
    return entries
