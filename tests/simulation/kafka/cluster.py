"""A Kafka cluster: its quorum, its metadata log and the lives of its nodes.

It is several times as quick as the real one, so that a history takes few passes.
"""

import asyncio
import contextlib
import math
from collections import defaultdict

from brokerconfig.engines.kafka.state import Partition
from tests.simulation import clock
from tests.simulation.kafka import keys
from tests.simulation.kafka.features import Features, supported_by
from tests.simulation.kafka.process import Process
from tests.simulation.kafka.replication import Replication
from tests.simulation.kafka.volumes import Volumes

_START = 0.4
_ELECTION = 0.2
# Long enough for every founder to have got its permit, so that the first of them leads.
_FIRST_ELECTION = 0.5
_PROPAGATION = 0.02
_SHORT_LIFE = 3
_SESSION_TIMEOUT = 3
_REGISTRATION_TIMEOUT = 60


class Kafka:
    def __init__(self):
        self.processes = {}
        self.leader = None
        self.volumes, self.wiped = Volumes(), set()
        self.directories = None
        """The voters of a dynamic quorum, each with the directory by which it is known."""
        self.unfenced, self.in_sync = set(), set()
        self.own, self.shared = defaultdict(dict), {}
        self.topics = {}
        """The replicas of each topic's one partition. During a reassignment, both the old and the new."""
        self.replication = Replication(self, self._changed)
        self.health_changed = {}
        """When each broker was last fenced or unfenced, or joined or left the in-sync replicas."""
        self._health = set(), set()
        self.declared_topics = {}
        """The topics that QueuePolicies have made, by name."""
        self.features = Features()
        self.writes = []
        self.losses, self.loss_questions = (), 0
        """What any tighter retention would delete, and how often that was asked."""

        self.cut_off, self.deaf = set(), set()
        """The nodes that their peers cannot reach, and those that the operator cannot."""
        self.recovery, self.catch_up, self.propagation = {}, {}, {}
        """By node, where it is slow."""
        self.intolerant = {}
        """By node, a setting that it cannot start on though the others can."""
        self.defaults_first = True

        self.on_launch = self.on_failure = self.on_change = lambda *_: None
        self._sessions = {}
        self._signal = clock.Signal()

    # What is true.

    def is_connected(self, process):
        return process.in_quorum and process.name not in self.cut_off

    def in_step(self):
        return {process.id for process in self.processes.values() if self.is_connected(process)}

    def voters(self):
        """Nodes that were given different quorums at first boot end up following the first one's."""
        if self.directories is not None:
            return set(self.directories)
        return self.processes[min(self.processes)].voters if self.processes else set()

    def voting(self):
        connected = (process for process in self.processes.values() if self.is_connected(process))
        return self.voters() & {
            process.id
            for process in connected
            if process.is_controller
            if self.directories is None or self.directories.get(process.id) == process.volume.directory
        }

    def has_majority(self, without=None):
        return 2 * len(self.voting() - {without}) > len(self.voters())

    def is_well(self, name):
        process = self.processes.get(name)
        if process is None or not process.listening or not self.is_connected(process):
            return False
        return not process.is_broker or (process.id in self.in_sync and not process.shuts_out_followers)

    def answers(self, process):
        return process.listening and not process.killed and process.name not in self.deaf

    def min_isr(self, topic=None):
        return int((self.shared | self.replication.keys.get(topic, {})).get(keys.MIN_ISR, 1))

    def topics_heard_by(self, process):
        unheard = (
            change.until
            for change in self.replication.past
            if change.until + change.delays.get(process.name, _PROPAGATION) > clock.now()
        )
        return self.replication.as_of(next(unheard, math.inf) - 1e-6)

    def partitions(self):
        for topic, replicas in self.topics.items():
            behind, stayed = self.replication.behind(topic), self.replication.leaders.get(topic)
            complete = sorted((id for id in replicas if id not in behind), key=lambda id: id != stayed)
            in_sync = [member_id for member_id in complete if member_id in self.in_sync]
            in_sync = in_sync or [member_id for member_id in complete if member_id in self.unfenced][:1]
            if in_sync and self.shuts_out_followers(in_sync[0]):
                in_sync = in_sync[:1]
            yield Partition(topic, 0, in_sync[0] if in_sync else -1, replicas, frozenset(in_sync))

    def shuts_out_followers(self, node_id):
        return any(
            process.id == node_id and process.shuts_out_followers for process in self.processes.values()
        )

    # The metadata log.

    def commit(self, node_id, changes):
        """`node_id` is None for the cluster default, and a value is None to remove its key."""
        self.writes.append((node_id, changes))
        if node_id is None:
            self.shared = changed(self.shared, changes)
        else:
            self.own[node_id] = changed(self.own[node_id], changes)
        for process in self.processes.values():
            delay = self.propagation.get(process.name, _PROPAGATION)
            clock.later(delay, self._deliver, process, *self._metadata_for(process))

    def set_voters(self, directories):
        self.directories, self.features.kraft_version = directories, 1
        self._changed()

    def make_quorum_dynamic(self):
        """As raising kraft.version does. It takes every voter."""
        voters = (process for process in self.processes.values() if process.id in self.voters())
        self.set_voters({process.id: process.volume.directory for process in voters})

    def _metadata_for(self, process):
        return len(self.writes), self.own[process.id], self.shared

    def _deliver(self, process, *metadata):
        if process.registered and self.is_connected(process):
            process.hear(*metadata)
            self._changed()

    async def wait_until(self, condition):
        await self._signal.until(condition)

    # Lives.

    def launch(self, pod, file):
        process = self.processes[pod.name] = Process(pod, file, self.volumes[pod.name])
        self.on_launch(process)
        if self.directories is None and process.volume.founders:
            self.directories, self.features.kraft_version = dict(process.volume.founders), 1
        return process

    async def run(self, process, on_listening):
        """Returns when the process exits."""
        life = asyncio.create_task(self._live(process, on_listening))
        life.add_done_callback(lambda _: self._signal.send())
        try:
            await self._signal.until(lambda: life.done() or process.killed)
        finally:
            life.cancel()
        if life.done():
            process.log += ["ERROR Exiting Kafka due to fatal exception during startup.", life.result()]
            self.on_failure(process)
        self.stop(process, gracefully=False)

    def stop(self, process, gracefully):
        if self.processes.get(process.name) is process:
            process.killed = True
            self._end_session(process, 0 if gracefully else _SESSION_TIMEOUT)
            del self.processes[process.name]
            self._changed()

    def set_cut_off(self, name, cut):
        (self.cut_off.add if cut else self.cut_off.discard)(name)
        if cut and name in self.processes:
            self._end_session(self.processes[name], _SESSION_TIMEOUT)
        self._changed()

    async def _live(self, process, on_listening):
        """Returns the exception that ends it."""
        await asyncio.sleep(_START)
        if process.image == keys.CRASHING_IMAGE:
            return "java.lang.UnsupportedClassVersionError: kafka/Kafka"
        if not self.features.can_run(process.image):
            return "java.lang.IllegalArgumentException: No MetadataVersion with feature level 30"
        if process.is_broker and keys.has(process.static, keys.CRASHES):
            return "java.lang.ClassNotFoundException: no.Such"
        if process.name in self.intolerant and keys.has(process.static, self.intolerant[process.name]):
            return "java.lang.OutOfMemoryError: Direct buffer memory"
        if keys.has(process.static, keys.HANGS) or process.image == keys.HANGING_IMAGE:
            self.on_failure(process)
            await clock.forever()
        process.in_quorum = True
        self._changed()
        if error := await self._register(process):
            return error
        process.listening = True
        on_listening()
        self._changed()
        if process.is_broker and keys.has(process.static, keys.STAYS_FENCED):
            self.on_failure(process)
            await clock.forever()
        fails_late = keys.has(process.static, keys.FAILS_LATE) or process.image == keys.LEAKING_IMAGE
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SHORT_LIFE if fails_late else None):
                while True:
                    await self._serve(process)
        return "java.lang.OutOfMemoryError: Java heap space"

    async def _register(self, process):
        if process.is_broker:
            try:
                async with asyncio.timeout(_REGISTRATION_TIMEOUT):
                    await self._signal.until(lambda: self._reaches_leader(process))
            except TimeoutError:
                return "java.util.concurrent.CancellationException: unable to register with the quorum"
        self._fence(process.id)
        process.registered = True
        self.features.registered[process.id] = supported_by(process.image)
        if process.is_broker:
            self.replication.racks[process.id] = process.static.get("broker.rack")
        process.boot_with(*self._metadata_for(process), self.defaults_first)
        if process.is_broker and (seconds := self.recovery.pop(process.name, 0)):
            process.log.append("INFO Recovering 12 logs from /var/lib/kafka/data/log")
            await asyncio.sleep(seconds)
            process.log.append("INFO Loaded 12 logs in 1ms")
        if process.is_broker and keys.has(process.running, keys.STOPS_A_START):
            return "java.lang.OutOfMemoryError: Java heap space"
        return None

    async def _serve(self, process):
        await self._signal.until(lambda: self._reaches_leader(process))
        process.hear(*self._metadata_for(process))
        self._sessions.pop(process.id, None)
        if process.is_broker and process.id not in self.in_sync:
            if any(
                process.id in replicas and self.in_sync & set(replicas) for replicas in self.topics.values()
            ):
                self.unfenced.add(process.id)
                self._changed()
                if keys.has(process.static, keys.CANNOT_FETCH):
                    process.idle_since = clock.now()
                    await clock.forever()
                await asyncio.sleep(self.catch_up.pop(process.name, 0.3))
                await self._signal.until(lambda: self._reaches_leader(process))
            self._sessions.pop(process.id, None)
            self.unfenced.add(process.id)
            self.in_sync.add(process.id)
            process.hear(*self._metadata_for(process))
        self._changed()
        await self._signal.until(lambda: not self._reaches_leader(process) or process.id in self._sessions)

    def _reaches_leader(self, process):
        return self.leader is not None and self.is_connected(process) and not process.killed

    def _end_session(self, process, after):
        self._sessions.setdefault(process.id, clock.now() + after)
        clock.later(after + 0.001, self._changed)

    def _fence(self, node_id):
        self.unfenced.discard(node_id)
        self.in_sync.discard(node_id)
        self._sessions.pop(node_id, None)

    def _changed(self):
        if self.leader is not None:
            for node_id in [member_id for member_id, end in self._sessions.items() if end <= clock.now()]:
                self._fence(node_id)
            for process in filter(self.is_connected, self.processes.values()):
                process.volume.has_log = True
        if self.leader not in self.voting() or not self.has_majority():
            self.leader = None
            if self.has_majority():
                clock.later(_ELECTION if self.writes else _FIRST_ELECTION, self._elect)
        (unfenced, in_sync), self._health = self._health, (set(self.unfenced), set(self.in_sync))
        self.health_changed |= dict.fromkeys(unfenced ^ self.unfenced | in_sync ^ self.in_sync, clock.now())
        self.on_change()
        self._signal.send()

    def _elect(self):
        # In a dynamic quorum, a node stands for election only if its own volume says that it is a voter.
        candidates = self.voting() & {
            process.id
            for process in self.processes.values()
            if process.voters or process.volume.founders or process.volume.has_log
        }
        if self.leader is None and self.has_majority() and candidates:
            self.leader = min(candidates)
            if keys.MIN_ISR not in self.shared:
                # With eligible leader replicas, the first controller stores the value of its own file.
                first = next(process for process in self.processes.values() if process.id == self.leader)
                self.commit(None, {keys.MIN_ISR: first.running[keys.MIN_ISR]})
            self._changed()


def changed(layer, changes):
    return {key: value for key, value in (layer | changes).items() if value is not None}
