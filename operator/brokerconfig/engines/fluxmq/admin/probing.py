"""Asks one node what it runs."""

import asyncio
import base64
import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from brokerconfig.catalog.keys import Mode
from brokerconfig.engines.fluxmq.admin import reloading
from brokerconfig.engines.fluxmq.admin.client import FluxClient, Listed, RefusedError
from brokerconfig.engines.fluxmq.admin.reloading import SLOT, Reload, change_number, deviations
from brokerconfig.engines.fluxmq.bootstrapping import NODE_ID
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.rules import CLUSTERED, RAFT
from brokerconfig.engines.fluxmq.files import read_marker
from brokerconfig.engines.fluxmq.live import only_live
from brokerconfig.engines.fluxmq.queues import keys, wire
from brokerconfig.engines.fluxmq.safety import NodeState
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report, UnreachableError, answer_or_reason
from brokerconfig.engines.targets import Target

_LARGEST_STORE = 64 * 2**20


class Prober:
    """One cluster's nodes, as both `Admin` and `QueueAdmin` reach them."""

    def __init__(self) -> None:
        self.client = FluxClient()
        self.targets: dict[str, Target] = {}
        self._cluster_id: str | None = None
        self._reloads: dict[str, Reload] = {}
        self._last: dict[str, NodeState] = {}

    def point_at(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        self.targets, self._cluster_id = {target.node.name: target for target in targets}, cluster_id

    async def ask_all(self, names: Collection[str], reload: bool = False) -> dict[str, NodeState | str]:
        asked = (answer_or_reason(self.ask(self.targets[name], reload)) for name in names)
        return dict(zip(names, await asyncio.gather(*asked), strict=True))

    async def ask(self, target: Target, reload: bool = False) -> NodeState:
        """Unless `reload` is set, reloads only if the node has changed since the last reload."""
        try:
            view = await self.client.greet(target)
            state = await (self._ours(target, view, reload) if target.mounts else self._foreign(target, view))
        except RefusedError as error:
            raise UnreachableError(f"it does not list its queues: {error}") from None
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, zlib.error):
            raise UnreachableError("its answer is not that of a FluxMQ that we know") from None
        if self._cluster_id and state.report.cluster_id not in ("", self._cluster_id):
            raise UnreachableError("its address now belongs to a broker of another cluster")
        self._last[target.node.name] = state
        return state

    async def _foreign(self, target: Target, view: Mapping[str, Any]) -> NodeState:
        """Does not reload: the file is someone else's, and may hold an edit that is not applied yet."""
        listed = await self.client.queues(target)
        # The API does not show whether a queue is ephemeral, and `combine` says that this is assumed.
        queues = {queue["name"]: {keys.DURABLE: True, **wire.from_api(queue)} for queue in listed}
        hidden = frozenset(key.name for key in broker_catalog() if key.mode is Mode.FIXED)
        report = Report(
            "", None, {NODE_ID: str(view["node_id"])}, _unused_directories(target), hidden, queues=queues
        )
        return NodeState(report, len(view["nodes"]), bool(view["is_leader"]))

    async def _ours(self, target: Target, view: Mapping[str, Any], reload: bool) -> NodeState:
        if view["node_id"] != target.node.name:
            raise UnreachableError("it is not this pod's node; is its command /etc/brokerconfig/start.sh?")
        listed = await self.client.queues(target)
        answer = self._reloads.get(target.node.name)
        if answer is None or not await answer.is_of_this_process(self.client, target):
            answer = None
            self._last.pop(target.node.name, None)
        last = self._last.get(target.node.name)
        if target.suspended:
            return _suspended(target, view, listed, last)
        if reload or answer is None or answer.change_number != str(change_number(listed)):
            answer = self._reloads[target.node.name] = await reloading.reload(self.client, target)
        changes, refusal = answer.changes, answer.refusal
        marker = changes.get(f"{SLOT}.CertFile", {})
        started, filed = read_marker(marker.get("OldValue")), read_marker(marker.get("NewValue"))
        if started is None or filed is None or f"{SLOT}.ClientCAFile" not in changes:
            if refusal and last:
                return _unheard(replace(last, leads=view["is_leader"], refusal=refusal), listed)
            raise UnreachableError(f"it refuses its file: {refusal}" if refusal else "it has just started")

        if started.revision == filed.revision:
            started.values.update(deviations(started.values, changes.values()))
        catalog = broker_catalog()
        in_force = filed.values if not refusal else last.report.effective if last else started.values
        at_start = started.values.keys() - only_live(catalog, started.values).keys()
        effective = {key: started.values[key] for key in at_start} | dict(only_live(catalog, in_force))
        packed = changes.get(f"{SLOT}.KeyFile", {}).get("NewValue", "")
        queues, unsettled = _queues(listed, packed, last.report.queues if last else {})
        membership, _, round = changes[f"{SLOT}.ClientCAFile"]["NewValue"].partition(" ")
        return NodeState(
            Report(started.cluster_id, started.revision, effective, started.values, queues=queues),
            members=len(view["nodes"]),
            leads=bool(view["is_leader"]),
            in_quorum=membership == "quorum",
            round=int(round),
            refusal=refusal,
            cannot_apply=bool(refusal),
            unsettled=unsettled,
        )


def _suspended(target: Target, view: Mapping[str, Any], listed: Listed, last: NodeState | None) -> NodeState:
    """What it last said, or else what we last put in its file, with all that can be read without a reload."""
    report = last.report if last else target.filed
    if report is None:
        raise UnreachableError("it tells its keys only in a reload, which spec.suspend forbids")
    queues = {}
    for queue in listed:
        stored = {**keys.defaults(queue["name"]), wire.AGED: True, **report.queues.get(queue["name"], {})}
        queues[queue["name"]] = {**stored, **wire.from_api(queue), wire.AGED: stored[wire.AGED]}
    number = change_number(listed)
    in_quorum = None if number is None else number % 2 == 0
    return NodeState(replace(report, queues=queues), len(view["nodes"]), bool(view["is_leader"]), in_quorum)


def _unheard(last: NodeState, listed: Listed) -> NodeState:
    """The start script speaks through the file, so one that does not load brings no news."""
    names = frozenset((*last.report.queues, *(queue["name"] for queue in listed)))
    return replace(last, in_quorum=None, round=None, unheard=True, unsettled=names)


def _queues(
    listed: Listed, packed: str, earlier: Mapping[str, Values]
) -> tuple[dict[str, Values], frozenset[str]]:
    """Also returns the queues that have changed since the start script last read the store."""
    text = zlib.decompressobj(31).decompress(base64.b64decode(packed), _LARGEST_STORE)
    stored = {queue["Name"]: queue for queue in json.loads(text or "{}").get("configs") or ()}
    queues: dict[str, Values] = {}
    unsettled = set()
    for queue in listed:
        name = queue["name"]
        if name in stored and (values := wire.with_store(queue, stored[name])):
            queues[name] = values
            continue
        unsettled.add(name)
        # A new retention must not make a pending restart vanish for a moment.
        if name in earlier and earlier[name][keys.TOPICS] == wire.from_api(queue)[keys.TOPICS]:
            queues[name] = earlier[name]
    return queues, frozenset(unsettled)


def _unused_directories(target: Target) -> Values:
    """An unused directory holds no data to lose, so it counts as having its wanted value."""
    wanted = target.configs[-1] if target.configs else {}
    clustered = broker_catalog().effective(CLUSTERED, wanted)
    in_use = {"cluster.etcd.data_dir": clustered, "cluster.raft.data_dir": clustered and wanted.get(RAFT)}
    return {key: wanted[key] for key, used in in_use.items() if not used and key in wanted}
