"""Stands in for `KafkaAdmin`, and routes each call to the nodes that the real one would ask."""

import asyncio
import contextlib
import functools
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

from brokerconfig.catalog.values import to_text
from brokerconfig.engines.features import RaiseLevels
from brokerconfig.engines.kafka import files, safety
from brokerconfig.engines.kafka.admin.moves import reading, writing
from brokerconfig.engines.kafka.state import KafkaClusterState, Quorum
from brokerconfig.engines.live import ALL_BROKERS, Refusal
from brokerconfig.engines.observations import Health, Report, UnreachableError, Unreached
from brokerconfig.engines.quorums import AddVoter, RemoveVoter
from tests.simulation import clock
from tests.simulation.kafka import keys, voters
from tests.simulation.kafka.cluster import changed
from tests.simulation.kafka.connection import Connection
from tests.simulation.kafka.features import CORDONS, KRAFT, covers

_ARRIVAL_PATIENCE = 3


class Admin:
    def __init__(self, link, kafka, referee):
        self._link, self._kafka, self._referee = link, kafka, referee
        self._peers = []

    async def read(self, targets, catalog, cluster_id):
        def read():
            processes = self._kafka.processes.values()
            hosts = {target.host for target in targets}
            self._peers = [
                process for process in processes if process.host in hosts and self._kafka.answers(process)
            ]
            self._peers.sort(key=lambda process: process.name)
            self._link.present.has_read(processes)
            return {
                process.name: replace(
                    _report(process, catalog), features=self._kafka.features.report(process)
                )
                for process in self._peers
            }

        self._peers, reports = [], {}
        await asyncio.sleep(0.01)
        with contextlib.suppress(UnreachableError):
            reports = await self._link.read(read, UnreachableError)
        return {target.node.name: reports.get(target.node.name, "connection refused") for target in targets}

    async def health(self, nodes, uncached):
        try:
            return await self._link.read(lambda: self._health(nodes, uncached), UnreachableError)
        except UnreachableError as error:
            return Health(problem=str(error))

    async def alter(self, config_changes, nodes):
        ids = {node.name: node.id for node in nodes} | {ALL_BROKERS: None}
        refusals = []
        for scope in sorted({change.scope for change in config_changes}, reverse=True):
            batch = [change for change in config_changes if change.scope == scope]
            write = functools.partial(self._commit, ids[scope], batch)
            refusals += await self._link.write(f"alter {scope or 'all'}", write, UnreachableError)
            await self._await_arrival(ids[scope])
        return refusals

    async def probe(self, node, tried):
        def probe():
            process = self._kafka.processes.get(node.name)
            if process is None or not self._kafka.answers(process):
                return "on a new connection, port 9092 refuses connections"
            return "port 9092 does not answer" if keys.has(process.running, keys.TURNS_CLIENTS_AWAY) else ""

        return await self._link.read(probe, UnreachableError)

    async def losses(self, transitions, catalog):
        def count():
            self._connected()
            self._kafka.loss_questions += 1
            return self._kafka.losses

        return await self._link.read(count, UnreachableError)

    async def check_followers(self, node, restarted_for):
        def check():
            kafka = self._kafka
            led = [partition for partition in kafka.partitions() if partition.leader == node.id]
            if kafka.shuts_out_followers(node.id) and any(part.followers(kafka.unfenced) for part in led):
                return Unreached(f"leads {led[0]}, but no follower fetches from it", timedelta(seconds=60))
            return None

        return await self._link.read(check, UnreachableError)

    async def restore_leadership(self, node):
        await self._link.write(f"welcome {node.name}", lambda sent_by: None, UnreachableError)

    async def layout(self, queue_catalog):
        can_cordon = covers(self._kafka.features.finalized, CORDONS)
        return await reading.read_layout(
            await reading.controller_first(self._brokers()), queue_catalog, can_cordon
        )

    async def validate_levels(self, levels):
        def validate():
            self._connected()
            if not (refusal := self._kafka.features.refusal(levels)):
                self._kafka.features.validated.append((self._link.present, levels))
            return refusal

        return await self._link.read(validate, UnreachableError)

    async def perform(self, command):
        if isinstance(command, writing.MoveCommand):
            return await writing.perform(await reading.controller_first(self._brokers()), command)
        if isinstance(command, AddVoter | RemoveVoter):
            self._connected()
            self._referee.first_tried.setdefault(command.node.name, self._link.present.began)
            change = functools.partial(voters.change, self._kafka, self._referee, command)
            return await self._link.write(f"voter {command.action()}", change, UnreachableError)
        assert isinstance(command, RaiseLevels), command
        return await self._link.write(
            "raise levels", functools.partial(self._raise, command), UnreachableError
        )

    def _raise(self, command, sent_by):
        self._connected()
        if not (refusal := self._kafka.features.refusal(command.levels)):
            self._referee.on_raise(sent_by, command.levels)
            levels = dict(command.levels)
            if levels.pop(KRAFT, 0) and self._kafka.directories is None:
                self._kafka.make_quorum_dynamic()
            self._kafka.features.finalized |= levels
        return refusal

    def stranded(self, leaving):
        state = self._state(leaving, uncached=True)
        return {node.name: safety.stranded_by(node, state) for node in leaving} if state.unfenced else {}

    async def close(self):
        self._peers = []

    def _brokers(self):
        kafka, brokers = self._kafka, (process for process in self._peers if process.is_broker)
        return [
            SimpleNamespace(
                node=process,
                is_broker=True,
                is_external=False,
                connection=Connection(self._link, kafka, self._referee, process),
            )
            for process in sorted(
                brokers, key=lambda one: (one.id != kafka.leader, not kafka.is_connected(one))
            )
        ]

    def _connected(self):
        found = [
            process
            for process in self._peers
            if self._kafka.answers(process) and self._kafka.is_connected(process)
        ]
        if self._kafka.leader is None or not found:
            raise UnreachableError("the controller quorum has no leader that can be reached")
        return found

    def _health(self, nodes, uncached):
        minimums = {topic: self._kafka.min_isr(topic) for topic in self._kafka.topics}
        uncached = uncached or bool(safety.under_min_isr(list(self._kafka.partitions()), minimums))
        health = safety.judge(nodes, self._state(nodes, uncached))
        idle = {
            peer.name: replace(
                health.members[peer.name], idle_for=timedelta(seconds=clock.now() - peer.idle_since)
            )
            for peer in self._peers
            if uncached and peer.idle_since is not None
        }
        return replace(health, members={**health.members, **idle})

    def _state(self, nodes, uncached):
        kafka, connected = self._kafka, self._connected()
        ids, in_step = frozenset(kafka.voters()), frozenset(kafka.in_step())
        quorum = Quorum(kafka.leader, ids, in_step, ids & in_step - kafka.voting(), voters.membership(kafka))
        if not any(process.is_broker for process in connected):
            controllers = {process.id for process in self._peers if not process.is_broker}
            if in_step - ids - controllers or any(process.is_broker for process in self._peers):
                raise UnreachableError("no broker that is in step with the quorum answers")
            return KafkaClusterState(quorum, frozenset())
        hosts = {node_id for replicas in kafka.topics.values() for node_id in replicas}
        is_asked = uncached or kafka.replication.moves or hosts - {node.id for node in nodes}
        partitions = list(kafka.partitions()) if is_asked else []
        minimums = {topic: kafka.min_isr(topic) for topic in kafka.topics}
        return KafkaClusterState(quorum, frozenset(kafka.unfenced), partitions, minimums)

    def _commit(self, node_id, config_changes, sent_by):
        judges = self._judges(node_id, all(change.reverts for change in config_changes))
        accepted, refusals = {}, []
        for candidate in config_changes:
            change = {candidate.key: None if candidate.value is None else to_text(candidate.value)}
            if objection := _objection(judges, node_id, accepted | change):
                refusals.append(Refusal(candidate, objection))
            else:
                accepted |= change
        # Changes that are refused one by one may be accepted together.
        together = {
            change.key: None if change.value is None else to_text(change.value) for change in config_changes
        }
        if refusals and not _objection(judges, node_id, together):
            accepted, refusals = together, []
        self._referee.turned_down.update(refusal.config_change.key for refusal in refusals)
        self._referee.turned_down.update(change.key for change in config_changes if change.reverts)
        if accepted:
            self._referee.on_config_change(sent_by, node_id, accepted)
            self._kafka.commit(node_id, accepted)
        return refusals

    def _judges(self, node_id, reverts):
        """A change that goes straight to the controller has none."""
        if reverts and self._kafka.leader is not None:
            return []
        connected = self._connected()
        addressed = [
            process for process in self._peers if process.is_broker and node_id in (None, process.id)
        ]
        if node_id is not None and not addressed:
            if any(process.id == self._kafka.leader for process in connected):
                return []
        elif judges := [process for process in addressed if process in connected]:
            return judges
        raise UnreachableError("no node that could take the change answers")

    async def _await_arrival(self, node_id):
        version = len(self._kafka.writes)
        witnesses = [
            process
            for process in self._peers
            if node_id in (None, process.id) and self._kafka.is_connected(process)
        ]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ARRIVAL_PATIENCE):
                await self._kafka.wait_until(
                    lambda: all(
                        witness.killed or witness.metadata_version >= version for witness in witnesses
                    )
                )


def _objection(judges, node_id, changes):
    if keys.MIN_ISR in changes and (node_id is not None or changes[keys.MIN_ISR] is None):
        return f"{keys.MIN_ISR} cannot be altered in this way while ELR is enabled"
    if "" in changes.values():
        return "an empty value is not supported"
    for judge in judges:
        own = judge.own if node_id is None else changed(judge.own, changes)
        if objection := judge.objection(own, changed(judge.shared, changes if node_id is None else {})):
            return objection
    return ""


def _report(process, catalog):
    layers = (process.running, process.static, process.own, process.shared)
    return _typed_report(catalog, process.cluster_id, *(tuple(layer.items()) for layer in layers))


@functools.lru_cache(maxsize=4096)
def _typed_report(catalog, cluster_id, *layers):
    markers = [key for key, _ in layers[1] if key.startswith(files.MARKER_PREFIX)]
    running, static, own, shared = (
        files.typed(catalog, {key: text for key, text in layer if text is not None and key not in markers})
        for layer in layers
    )
    marker = markers[0].removeprefix(files.MARKER_PREFIX) if markers else None
    return Report(cluster_id, marker, running, static, dynamic=own, dynamic_defaults=shared)
