"""What running processes say of their keys, topics and users."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import same
from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import Found, FoundBroker, ImportedKey, Place, RunningPod
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.admin import describing
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer, RocketMQPeers
from brokerconfig.engines.rocketmq.admin.queues.session import RocketMQTopicAdmin
from brokerconfig.engines.rocketmq.admin.users.session import RocketMQUserAdmin
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.config.traits import JAVA_OVERWRITTEN
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.importing import own_files
from brokerconfig.engines.rocketmq.queues.keys import topic_catalog
from brokerconfig.engines.rocketmq.roles import BROKER, ROLE_KEY, ROLES, role_of
from brokerconfig.engines.targets import Target

# Not a shell's -c, whose argument has blanks.
_COMMAND_LINE = r"(?:Startup|rocketmq-\w+-rust)\n(?:.*\n)*?(?:-c|--configFile)[\n=](\S+)$"
_IDENTITY = ("brokerName", "brokerId", "brokerRole")


async def read(flavour: Flavour, pods: Sequence[RunningPod], version: str) -> Found:
    catalog = flavour.catalog(version)
    found = Found(notes=["consumer groups are not imported"])
    answers = await asyncio.gather(
        *(_read(flavour, pod, RocketMQPeers(flavour, RocketMQConnection), catalog, found) for pod in pods)
    )
    found.brokers = [broker for _, broker in answers]
    targets = [replace(target, node=replace(target.node, group=broker.group)) for target, broker in answers]
    for source in [target.node.name for target in targets if role_of(target.node) == BROKER][:1]:
        topics = RocketMQTopicAdmin(flavour)
        try:
            await topics.reach(targets, None)
            await reading.add_queues(found, topics, topic_catalog(version), source)
        finally:
            await topics.close()
        await reading.add_users(found, RocketMQUserAdmin(flavour), targets, source)
    return found


async def _read(
    flavour: Flavour, pod: RunningPod, peers: RocketMQPeers, catalog: Catalog, found: Found
) -> tuple[Target, FoundBroker]:
    name = pod.node.name
    entries = reading.of_values(pod.filed.started, name) if pod.filed else None
    if entries is None and (source := await pod.started_on(_COMMAND_LINE)):
        entries = own_files.entries_of(source, catalog)[1]
    written = {own_files.head_of(entry, catalog): entry for entry in entries or () if entry.is_wanted}
    with contextlib.closing(peers):
        peer = await _greet(pod, peers, catalog, written)
        report = await describing.read_report(flavour, peer, catalog)
    skipped = {ROLE_KEY, *(JAVA_OVERWRITTEN if flavour is JAVA else ())}
    running = {key: value for key, value in report.effective.items() if key not in skipped}
    if entries is None:
        found.notes.append(
            f"the file of {name} cannot be read, so its passwords and the keys that it does not report are "
            "missing; import that file to see them"
        )
    merged = [*(entries or ()), *_beyond_the_file(name, written, running, catalog, entries is not None)]
    broker = own_files.broker_of(name, role_of(peer.node), merged, catalog)
    return peer.target, replace(broker, unwritten=running)


async def _greet(
    pod: RunningPod, peers: RocketMQPeers, catalog: Catalog, written: dict[str, ImportedKey]
) -> RocketMQPeer:
    troubles: dict[int, str] = {}
    for role in sorted(ROLES, key=lambda role: not any(key.startswith(f"{role}.") for key in written)):
        port = reading.whole_number(written.get(addresses.port_key(role))) or addresses.PORTS[role]
        for candidate in pod.ports(port):
            if candidate != port and candidate in addresses.PORTS.values():
                continue
            node = replace(pod.node, roles=(role,))
            target = Target(node, node.name, candidate, (), pod.credentials, forward=pod.forward)
            answer = (await peers.greet([target], catalog, None))[node.name]
            if isinstance(answer, RocketMQPeer):
                return answer
            troubles.setdefault(candidate, answer)
    raise UnreachableError(f"{pod.node.name}: {'; '.join(troubles.values())}")


def _beyond_the_file(
    pod: str, written: dict[str, ImportedKey], running: Values, catalog: Catalog, has_file: bool
) -> list[ImportedKey]:
    """What a flag, a variable or an update has set. A key with no known default may be the machine's."""
    entries = []
    for name, value in sorted(running.items()):
        key, entry = catalog.find(name), written.get(name)
        if key is None:
            continue
        if entry:
            if not same(typed(key, entry.raw), value) and "${" not in str(entry.raw):
                entry.raw = value
                entry.keep("the process runs another value than its file has, and that one is declared")
        elif name in _IDENTITY:
            entries.append(ImportedKey(name, value, Place(pod)))
        elif key.mode is Mode.DERIVED or same(key.default, value) or value == "":
            continue
        elif not has_file or key.default is not None or key.mode is Mode.LIVE:
            entries.append(ImportedKey(name, value, Place(pod), reason="the process runs it"))
    return entries
