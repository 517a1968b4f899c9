"""What can be learnt of running nodes. No call returns their keys, and a reload could change them."""

import asyncio
import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines import entries as reading
from brokerconfig.engines.fluxmq.admin.client import FluxClient, Listed, RefusedError
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.rules import ADMIN, DATA
from brokerconfig.engines.fluxmq.importing import own_files, queues
from brokerconfig.engines.fluxmq.queues import keys, wire
from brokerconfig.engines.importing import Found, FoundBroker, ImportedKey, Place, RunningPod
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

_COMMAND_LINE = r"fluxmq\n(?:.*\n)*?--?config[\n=](.+)$"
_STORE = "queue/config/queues.json"
_TTL = "(time to live)"
# The operator marks an age that it has set with one more nanosecond.
_EXACT = durations.MILLISECOND
_NOT_ASKED = "FluxMQ has no call that shows its keys"


async def read(pods: Sequence[RunningPod], version: str) -> Found:
    found, client = Found(), FluxClient()
    try:
        nodes = await asyncio.gather(*(_read(pod, client, version, found.notes) for pod in pods))
    finally:
        await client.close()
    found.brokers = [broker for broker, _ in nodes]
    place, (_, on_first) = Place(pods[0].node.name), nodes[0]
    # A default dead-letter queue follows from its queue, and has no policy.
    names = {name for _, held in nodes for name in held if not name.startswith(keys.DLQ_PREFIX)}
    for name in sorted(names - {keys.OWN_QUEUE}):
        copies = {broker.source: held.get(name) for broker, held in nodes}
        if objection := _objection(copies):
            found.others.append(ImportedKey(f"queue {name}", None, place).reject(objection))
        else:
            entries = _entries(name, on_first[name], len(nodes), place)
            found.queues.append(queues.of_entries(name, place, entries))
    return found


async def _read(
    pod: RunningPod, client: FluxClient, version: str, notes: list[str]
) -> tuple[FoundBroker, dict[str, Values]]:
    name, catalog = pod.node.name, broker_catalog(version)
    entries = reading.of_values(pod.filed.started, name) if pod.filed else []
    if not entries and (source := await pod.started_on(_COMMAND_LINE)):
        entries = own_files.entries_of(source, catalog)[0]
    written = {entry.name: str(entry.raw) for entry in entries if entry.is_wanted}
    broker = own_files.broker_of(name, entries)
    usual = str(catalog.effective(ADMIN, written)).rpartition(":")[2]
    port, listed = await _list_queues(pod, client, [int(usual)] if usual.isdecimal() else [])
    if entries:
        notes.append(f"{_NOT_ASKED}, so they are from its file as it is now, which it may not have read yet")
        if not pod.filed:
            notes.append(
                "nor can the operator see them, so it reports ConfigNotMounted until its file is mounted"
            )
        directories = [key.name for key in catalog if key.name == DATA or key.name.endswith(".data_dir")]
        defaults = {key: value for key in directories if (value := catalog.effective(key, {}))}
        broker.unwritten = {**broker.unwritten, **defaults}
    else:
        notes.append(f"{_NOT_ASKED}, and the file of {name} cannot be read; import that file for them")
        broker = replace(broker, unwritten={})
    broker.admin_port = port if str(port) != usual else None

    stored = {}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        text = await pod.read(f"{catalog.effective(DATA, written)}/{_STORE}")
        stored = {config["Name"]: config for config in json.loads(text or "")["configs"]}
    held: dict[str, Values] = {}
    for queue in listed:
        copy = stored.get(queue["name"])
        if copy is not None and (values := wire.with_store(queue, copy)):
            held[queue["name"]] = values | {_TTL: durations.spell(copy["MessageTTL"] // _EXACT * _EXACT)}
        else:
            shown = wire.from_api(queue)
            held[queue["name"]] = {key: value for key, value in shown.items() if key != wire.AGED}
            notes.append(
                f"the queue store of {name} cannot be read, so each queue's durability, type, retries and "
                "dead letters are missing, and a maximum age may be only its time to live"
            )
    return broker, held


async def _list_queues(pod: RunningPod, client: FluxClient, usual: list[int]) -> tuple[int, Listed]:
    troubles = []
    for port in pod.ports(*usual):
        target = Target(pod.node, *pod.forward(port), configs=())
        try:
            await client.greet(target)
            return port, await client.queues(target)
        except (UnreachableError, RefusedError) as error:
            troubles.append(str(error))
    raise UnreachableError(f"{pod.node.name}: {'; '.join(troubles) or 'its admin port is off'}")


def _objection(copies: Mapping[str, Values | None]) -> str | None:
    """Why a policy would change the queue."""
    first = next(copy for copy in copies.values() if copy)
    if first.get(keys.DURABLE) is False:
        return "a client made it, and it goes with its last consumer; a QueuePolicy would make it last"
    if missing := [node for node, copy in copies.items() if not copy]:
        return f"it is missing on {some_of(missing)}, which a QueuePolicy would change"
    if any(copy != first for copy in copies.values()):
        return "the nodes define it differently, which a QueuePolicy would change"
    if first.get(wire.AGED) is False:
        return "it has no maximum age, and a QueuePolicy always sets one; write one with retention.maxAge"
    if (ttl := first.get(_TTL, first[keys.MAX_AGE])) != first[keys.MAX_AGE]:
        return (
            f"a QueuePolicy would set its time to live ({ttl}) to its maximum age ({first[keys.MAX_AGE]}); "
            "to accept that, import the file that declares it"
        )
    return None


def _entries(name: str, values: Values, nodes: int, place: Place) -> dict[str, ImportedKey]:
    usual, is_replicated = keys.defaults(name), values[keys.REPLICATED]
    declared: dict[str, Value] = {
        key: value
        for key, value in values.items()
        if key not in (wire.AGED, _TTL)
        and (key in (keys.TOPICS, keys.MAX_AGE) or not same(usual.get(key), value))
        and (is_replicated or not key.startswith("replication."))
    }
    if is_replicated:
        declared["replication.replication_factor"] = nodes
    return {key: ImportedKey(key, value, place) for key, value in declared.items()}
