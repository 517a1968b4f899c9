"""Kafka's side of `Admin`: decides which node each question goes to."""

import asyncio
import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.commands import Command
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.discovery import Discovery, Seeds
from brokerconfig.engines.features import Levels, RaiseLevels
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.kafka import CONTROLLER, safety
from brokerconfig.engines.kafka.admin import (
    altering,
    describing,
    discovering,
    external,
    features,
    leadership,
    probing,
    surveying,
)
from brokerconfig.engines.kafka.admin.active_controller import ControllerLookup
from brokerconfig.engines.kafka.admin.catching_up import ProgressWatch
from brokerconfig.engines.kafka.admin.discards import measuring
from brokerconfig.engines.kafka.admin.limits import LimitWatch
from brokerconfig.engines.kafka.admin.moves import reading as layouts
from brokerconfig.engines.kafka.admin.moves import writing as moves
from brokerconfig.engines.kafka.admin.peers import Connect, Connections, KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import lacks_acl
from brokerconfig.engines.kafka.admin.voters import changing
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, explain
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.kafka.features import ELIGIBLE_LEADERS, METADATA_VERSION
from brokerconfig.engines.kafka.state import KafkaClusterState, Partition, Quorum
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, Refusal
from brokerconfig.engines.moves import Reassign
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import (
    Feature,
    Health,
    NotPermittedError,
    Report,
    UnreachableError,
    Unreached,
    UnsupportedError,
)
from brokerconfig.engines.quorums import AddVoter, RemoveVoter
from brokerconfig.engines.targets import Target

# For how long after its last sign a trial may still keep new connections out.
_TRIAL_SECONDS = 60.0
# The metadata.version of Kafka 4.3.
_CORDONS_FROM = 30
_BY_ALTER_CONFIGS = (Feature.BROKER_KEYS, Feature.LOG_LEVELS, Feature.QUOTAS)


class KafkaAdmin(Admin):
    def __init__(self, connect: Connect = KafkaConnection) -> None:
        self._connections = Connections(connect)
        self._connect = connect
        self._targets: Sequence[Target] = ()
        self._cluster_id: str | None = None
        self._peers: dict[str, KafkaPeer] = {}
        self._reports: dict[str, Report] = {}
        self._quorum: Quorum | None = None
        self._left_empty: frozenset[int] = frozenset()
        self._progress = ProgressWatch()
        self._surveyed: KafkaClusterState | None = None
        self._limits = LimitWatch()
        self._controller = ControllerLookup()
        self._on_trial_until = 0.0

    async def discover(self, seeds: Seeds) -> Discovery:
        try:
            return await discovering.discover(self._connect, seeds)
        except UnreachableError as error:
            # A value on trial may have closed the bootstrap broker to new connections. The pass must go on
            # over those that we have, since only they can revert it.
            is_on_trial = _now() < self._on_trial_until and not isinstance(error, NotPermittedError)
            for peer in self._peers.values() if is_on_trial else ():
                with contextlib.suppress(UnreachableError):
                    return await discovering.read_members(peer.connection, seeds)
            raise

    async def read(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, Report | str]:
        self._connections.keep_only(targets)
        self._peers, self._reports, self._targets, self._cluster_id = {}, {}, targets, cluster_id
        answers = await asyncio.gather(*(self._read(target, catalog, cluster_id) for target in targets))
        self._peers = dict(sorted(self._peers.items()))
        return {target.node.name: answer for target, answer in zip(targets, answers, strict=True)}

    async def health(self, nodes: Sequence[Node], uncached: bool) -> Health:
        self._surveyed = None
        if self._is_external:
            self._quorum = None
            health = await external.read_health(self._brokers(), nodes, {t.node.name for t in self._targets})
            return await self._controller.add_to(health, self._brokers(), self._reports)
        try:
            quorum = self._quorum = self._with_unannounced(await self._read_quorum())
            brokers = [peer for peer in self._brokers() if peer.node.id in quorum.in_step]
            if not brokers:
                return safety.judge(nodes, self._without_brokers(quorum))
            return await self._survey(brokers[0], quorum, nodes, uncached)
        except UnreachableError as error:
            return Health(problem=str(error))

    async def alter(self, config_changes: Sequence[ConfigChange], nodes: Sequence[Node]) -> Sequence[Refusal]:
        by_name = {node.name: node for node in nodes}
        levels = [change for change in config_changes if change.key.startswith(LOGGER_PREFIX)]
        rest = await self._revert([change for change in config_changes if change not in levels], by_name)
        if self._is_external and any(_may_close_listeners(change.key) for change in rest):
            self._on_trial_until = _now() + _TRIAL_SECONDS
        refusals = []
        for level in levels:
            refusals += await altering.set_level(self._peers[level.scope], level)
        # One scope at a time: Kafka validates each scope against the earlier writes.
        for scope in sorted({change.scope for change in rest}, reverse=True):
            route = self._default_route() if scope == ALL_BROKERS else self._route_to(by_name[scope])
            refusals += await altering.alter(route, [change for change in rest if change.scope == scope])
        if any(refusal.message == explain(CLUSTER_DENIED) for refusal in refusals):
            for peer, feature in itertools.product(self._peers.values(), _BY_ALTER_CONFIGS):
                self._limits.note_refused_write(peer, feature, lacks_acl("AlterConfigs"))
        return refusals

    async def probe(self, node: Node, keys: Sequence[str]) -> str:
        self._on_trial_until = _now() + _TRIAL_SECONDS
        return await probing.probe(self._peers[node.name], self._reports[node.name], keys, self._connect)

    async def losses(self, transitions: Transitions, catalog: Catalog) -> Sequence[Loss]:
        ids = {name: peer.node.id for name, peer in self._peers.items()}
        changes = [(ids.get(name), change) for name, change in transitions.items()]
        return await measuring.of_brokers(self._brokers(), changes, catalog)

    async def reload(self, node: Node, files: Values) -> Sequence[Refusal]:
        # Any record that names a keystore makes the node reload it. Our record is then removed, because it
        # would hide a later change of the file. Someone else's record is rewritten unchanged.
        route = self._route_to(node)
        paths = {key: route.stored.get(key, path) for key, path in files.items()}
        changes = [ConfigChange(node.name, key, path) for key, path in paths.items()]
        if refusals := await altering.alter(route, changes):
            return refusals
        ours = [ConfigChange(node.name, key, None) for key in files if paths[key] == files[key]]
        return await altering.alter(route, ours) if ours else []

    async def check_followers(self, node: Node, restarted_for: Sequence[str]) -> Unreached | None:
        peer = self._peers.get(node.name)
        if peer is None or not peer.is_broker:
            return None
        return await leadership.check_followers(peer, self._reports[node.name], restarted_for, self._surveyed)

    async def restore_leadership(self, node: Node) -> None:
        if (peer := self._peers.get(node.name)) and peer.is_broker:
            await leadership.give_back(peer)

    async def validate_levels(self, levels: Levels) -> str:
        return await self._raise_levels(levels, validate_only=True)

    async def perform(self, command: Command) -> str:
        if isinstance(command, RaiseLevels):
            return await self._raise_levels(command.levels, validate_only=False)
        if isinstance(command, moves.MoveCommand):
            return await self._move(command)
        if isinstance(command, AddVoter | RemoveVoter):
            return await changing.change(command, self._peers, self._quorum, self._cluster_id)
        return await super().perform(command)

    def stranded(self, leaving: Sequence[Node]) -> Mapping[str, str]:
        state = self._surveyed
        return {node.name: safety.stranded_by(node, state) for node in leaving} if state else {}

    async def layout(self, queue_catalog: Catalog) -> Layout:
        levels = [report.features.finalized for report in self._reports.values() if report.features]
        can_cordon = any(level.get(METADATA_VERSION, 0) >= _CORDONS_FROM for level in levels)
        return await layouts.read_layout(
            await layouts.controller_first(self._brokers()), queue_catalog, can_cordon
        )

    async def close(self) -> None:
        self._connections.close()

    @property
    def _is_external(self) -> bool:
        return any(target.is_external for target in self._targets)

    async def _move(self, command: moves.MoveCommand) -> str:
        try:
            return await moves.perform(await layouts.controller_first(self._brokers()), command)
        except UnsupportedError as error:
            # The next report then has the limit, and no move is tried for a while.
            for peer in self._peers.values() if isinstance(command, Reassign) else ():
                self._limits.note_refused_write(peer, Feature.REPLICA_CHANGES, str(error))
            raise

    async def _read(self, target: Target, catalog: Catalog, cluster_id: str | None) -> Report | str:
        troubles = []
        for peer in self._connections.ways_to(target):
            try:
                report = await self._read_report(peer, target, catalog)
                report = replace(report, features=await features.read_features(peer.connection))
            except UnreachableError as error:
                troubles.append(str(error))
                continue
            if cluster_id not in (None, report.cluster_id):
                return f"it belongs to the Kafka cluster {report.cluster_id}, not to {cluster_id}"
            self._peers[target.node.name], self._reports[target.node.name] = peer, report
            return report
        return "; ".join(troubles) or "each of its listeners needs TLS or SASL; set spec.admin.tls or auth"

    async def _read_report(self, peer: KafkaPeer, target: Target, catalog: Catalog) -> Report:
        if target.is_external:
            return await external.read_report(self._limits, peer, target, catalog)
        report = await describing.read_report(peer, catalog)
        if not target.volatile_keys:
            return report
        levels = await describing.read_levels(peer, list(target.volatile_keys))
        return replace(report, effective={**report.effective, **levels})

    async def _raise_levels(self, levels: Levels, validate_only: bool) -> str:
        if ELIGIBLE_LEADERS in levels and not validate_only:
            route = self._default_route()
            if why := await features.keep_min_in_sync(self._brokers()[0], route):
                return why
        answering = [peer.node.id for peer in self._peers.values()]
        return await features.raise_levels(self._brokers(), levels, answering, validate_only=validate_only)

    async def _revert(self, changes: Sequence[ConfigChange], nodes: Mapping[str, Node]) -> list[ConfigChange]:
        """Returns the changes that are left for the usual route. An external cluster has no other."""
        left = list(changes)
        if self._is_external:
            return left
        for name in sorted({step.scope for step in changes if step.reverts}):
            # Include the voters that gave no report: the value may have closed only their broker listeners.
            voters = (target for target in self._targets if CONTROLLER in target.node.roles)
            ways = (peer.controller for target in voters for peer in self._connections.ways_to(target))
            steps = [step for step in changes if step.reverts and step.scope == name]
            if await probing.revert(nodes[name], steps, filter(None, ways), self._cluster_id):
                left = [step for step in left if step not in steps]
        return left

    def _brokers(self) -> list[KafkaPeer]:
        """The brokers with the freshest view of the cluster come first: a cut-off broker still answers."""
        quorum = self._quorum or Quorum(-1, frozenset(), frozenset())
        brokers = (peer for peer in self._peers.values() if peer.is_broker)
        return sorted(
            brokers, key=lambda peer: (peer.node.id != quorum.leader, peer.node.id not in quorum.in_step)
        )

    async def _read_quorum(self) -> Quorum:
        # Any broker passes the question on to the leader; of the controllers, only the leader answers.
        controllers = [peer for peer in self._peers.values() if not peer.is_broker]
        denial = ""
        for peer in [*controllers, *self._brokers()[:3]]:
            try:
                return await surveying.read_quorum(peer.connection)
            except UnreachableError as error:
                denial = str(error) if str(error) == explain(CLUSTER_DENIED) else denial
        raise UnreachableError(denial or "the controller quorum has no leader that can be reached")

    def _with_unannounced(self, quorum: Quorum) -> Quorum:
        unannounced = set()
        for name, peer in self._peers.items() if quorum.membership else ():
            started = self._reports[name].started
            bound = {own.name for own in addresses.listeners(started)} & {
                *addresses.controller_names(started)
            }
            if peer.node.id in quorum.voting and not bound <= quorum.listeners.get(peer.node.id, bound):
                unannounced.add(peer.node.id)
        return replace(quorum, unannounced=frozenset(unannounced))

    def _without_brokers(self, quorum: Quorum) -> KafkaClusterState:
        controllers = {peer.node.id for peer in self._peers.values() if not peer.is_broker}
        if quorum.in_step - quorum.voters - controllers or any(
            peer.is_broker for peer in self._peers.values()
        ):
            raise UnreachableError("no broker that is in step with the quorum answers")
        return KafkaClusterState(quorum, unfenced=frozenset())

    async def _survey(
        self, broker: KafkaPeer, quorum: Quorum, nodes: Sequence[Node], uncached: bool
    ) -> Health:
        registered = (await describing.describe_cluster(broker)).brokers
        unfenced = frozenset(other.broker_id for other in registered if not other.is_fenced)
        gone = frozenset(other.broker_id for other in registered) - unfenced - {node.id for node in nodes}
        if not uncached and gone <= self._left_empty:
            short = await surveying.read_under_replicated(broker.connection)
            if not safety.under_min_isr(short, await surveying.read_min_in_sync(broker.connection, short)):
                failed = await self._failed_directories(short, unfenced)
                return safety.judge(nodes, KafkaClusterState(quorum, unfenced, failed_directories=failed))
        await surveying.require_sight_of_all_topics(broker.connection)
        partitions = await surveying.read_partitions(broker.connection)
        minimums = await surveying.read_min_in_sync(broker.connection, partitions)
        failed = await self._failed_directories(partitions, unfenced)
        self._surveyed = KafkaClusterState(quorum, unfenced, partitions, minimums, failed)
        health = safety.judge(nodes, self._surveyed)
        # A node stays registered after a scale-down; once it is known to hold nothing, stop looking.
        self._left_empty = frozenset() if health.departed else gone
        return await self._progress.measure(health, self._peers, partitions, _now())

    async def _failed_directories(
        self, partitions: Sequence[Partition], unfenced: frozenset[int]
    ) -> dict[int, list[str]]:
        """A replica can be offline for other reasons, so its broker is asked."""
        suspects = unfenced & {replica for partition in partitions for replica in partition.offline}
        failed = {}
        for peer in self._peers.values():
            if peer.node.id in suspects:
                with contextlib.suppress(UnreachableError):
                    failed[peer.node.id] = await surveying.read_failed_directories(peer.connection)
        return failed

    def _default_route(self) -> altering.Route:
        # A controller would store any value unchecked, so the cluster default needs a broker.
        if not (brokers := self._brokers()):
            raise UnreachableError("no broker answers")
        in_step = [peer for peer in self._peers.values() if self._is_in_step(peer)]
        judges = [peer.connection for peer in brokers if self._is_in_step(peer)] or [brokers[0].connection]
        return altering.Route("", judges, in_step)

    def _route_to(self, node: Node) -> altering.Route:
        peer = self._peers.get(node.name)
        witnesses, stored = ([peer], self._reports[node.name].dynamic) if peer else ([], {})
        if peer and peer.is_broker:
            return altering.Route(str(node.id), [peer.connection], witnesses, stored)
        if self._is_external:
            raise UnreachableError(f"broker {node.name} does not answer, and no other takes a change for it")
        for other in self._peers.values():
            if self._quorum and other.node.id == self._quorum.leader and other.controller:
                return altering.Route(str(node.id), [other.controller], witnesses, stored)
        raise UnreachableError(
            f"the active controller, through which {node.name} is changed, does not answer"
        )

    def _is_in_step(self, peer: KafkaPeer) -> bool:
        return self._quorum is None or peer.node.id in self._quorum.in_step


def _may_close_listeners(key: str) -> bool:
    return "max.connection" in key


def _now() -> float:
    return asyncio.get_running_loop().time()
