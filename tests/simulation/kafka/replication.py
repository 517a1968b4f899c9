"""Reassignments, and the disks and throttles that they depend on. Each topic has one partition."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from brokerconfig.engines.kafka.state import Partition
from tests.simulation import clock

MIB = 2**20
LEADER_RATE, FOLLOWER_RATE = RATES = [f"{side}.replication.throttled.rate" for side in ("leader", "follower")]
LEADER_LIST, FOLLOWER_LIST = LISTS = [rate.replace(".rate", ".replicas") for rate in RATES]
CORDON = "cordoned.log.dirs"
LARGE_DISK = 2**20 * MIB

INVALID_ASSIGNMENT, NO_REASSIGNMENT = 39, 85
_UNTHROTTLED = 1000 * MIB
_TICK = 0.25


@dataclass
class Reassignment:
    adding: tuple
    removing: tuple
    is_ours: bool
    began: float
    copied: Counter
    joined: set = field(default_factory=set)
    """The new replicas that have caught up."""


class Earlier(NamedTuple):
    """A topic as it was until some change."""

    until: float
    topic: str
    partition: Partition | None
    keys: dict
    delays: dict
    """By node, where the change takes long to arrive."""


class Replication:
    def __init__(self, kafka, changed):
        self._kafka, self._changed = kafka, changed
        self.racks = {}
        """Of each broker that is registered."""
        self.sizes, self.disks = defaultdict(int), defaultdict(lambda: LARGE_DISK)
        self.keys = defaultdict(dict)
        self.moves = {}
        self.leaders = {}
        """The leaders that stayed when a reassignment made another replica the preferred one."""
        self.past = []
        self._is_copying = False

    # What is true.

    def partition(self, topic):
        return next((one for one in self._kafka.partitions() if one.topic == topic), None)

    def behind(self, topic):
        """The new replicas that are not in sync yet."""
        move = self.moves.get(topic)
        return set(move.adding) - move.joined if move else set()

    def settled(self, topic):
        adding = self.moves[topic].adding if topic in self.moves else ()
        return tuple(id for id in self._kafka.topics[topic] if id not in adding)

    def logs_of(self, id):
        return {
            topic: self.moves[topic].copied[id] if id in self.behind(topic) else self.sizes[topic]
            for topic, replicas in self._kafka.topics.items()
            if id in replicas
        }

    def items(self, topic, key):
        return set(filter(None, self.keys[topic].get(key, "").split(",")))

    def as_of(self, moment):
        """The partitions and the keys by topic, for a broker that has heard nothing since."""
        partitions, keys = {one.topic: one for one in self._kafka.partitions()}, dict(self.keys)
        for earlier in reversed(self.past):
            if earlier.until <= moment:
                break
            partitions[earlier.topic], keys[earlier.topic] = earlier.partition, earlier.keys
        return {topic: (one, keys.get(topic, {})) for topic, one in partitions.items() if one}

    def since(self, moment):
        """Each `as_of` from then until now."""
        return [self.as_of(at) for at in (moment, *(one.until for one in self.past if one.until > moment))]

    # What the controller does. Each returns an error code.

    def create(self, topic, replicas, size):
        self._note(topic)
        self._kafka.topics[topic], self.sizes[topic] = replicas, size
        self._changed()

    def configure(self, topic, changes):
        self._note(topic)
        self.keys[topic] = {k: v for k, v in (self.keys[topic] | changes).items() if v is not None}

    def reassign(self, topic, target, is_ours):
        """It checks neither cordons, racks, disks nor who is up, and replaces a reassignment under way."""
        if not target or len(set(target)) < len(target) or not self.racks.keys() >= set(target):
            return INVALID_ASSIGNMENT
        present, behind = self._kafka.topics[topic], self.behind(topic)
        adding = tuple(id for id in target if id not in present or id in behind)
        removing = tuple(id for id in present if id not in target)
        copied = self.moves[topic].copied if topic in self.moves else Counter()
        self._place(topic, (*target, *removing), Reassignment(adding, removing, is_ours, clock.now(), copied))
        self._end_if_complete(topic)
        if self.moves and not self._is_copying:
            self._is_copying = True
            clock.later(_TICK, self._copy)
        return 0

    def cancel(self, topic):
        """The replicas that were to go stay last."""
        if topic not in self.moves:
            return NO_REASSIGNMENT
        if self.partition(topic).in_sync.isdisjoint(self.settled(topic)):
            return INVALID_ASSIGNMENT
        self._place(topic, self.settled(topic), None)
        return 0

    def elect(self, topic):
        if self._kafka.topics[topic][0] in self.partition(topic).in_sync:
            self._note(topic)
            self.leaders.pop(topic, None)

    def unregister(self, id):
        """It checks neither that the broker is down, nor that it is empty."""
        self.racks.pop(id, None)
        self._kafka.features.registered.pop(id, None)

    def _note(self, topic):
        delays = dict(self._kafka.propagation)
        self.past.append(Earlier(clock.now(), topic, self.partition(topic), self.keys[topic], delays))

    def _place(self, topic, replicas, move):
        self._note(topic)
        self.leaders[topic] = self.partition(topic).leader
        self._kafka.topics[topic] = replicas
        self.moves.pop(topic, None)
        if move:
            self.moves[topic] = move
        self._changed()

    def _end_if_complete(self, topic):
        """The old replicas go once the new ones are in sync, however few that leaves."""
        move, partition = self.moves[topic], self.partition(topic)
        if partition.in_sync >= set(move.adding) and partition.in_sync - set(move.removing):
            self._place(topic, tuple(id for id in partition.replicas if id not in move.removing), None)

    # What the brokers do.

    def _copy(self):
        """The copies that one broker sends, or receives, share its rate."""
        kafka = self._kafka
        up = {one.id: one for name, one in kafka.processes.items() if kafka.is_well(name)}
        leaders = {one.topic: one.leader for one in kafka.partitions()}
        copies = [
            (topic, id, self._limits(topic, up[leaders[topic]], up[id]))
            for topic in self.moves
            for id in sorted(self.behind(topic))
            if id in up and leaders[topic] in up
        ]
        sharing = Counter(limit for *_, limits in copies for limit in limits)
        for topic, id, limits in copies:
            rate = min((rate / sharing[limit] for limit, rate in limits.items()), default=_UNTHROTTLED)
            move = self.moves[topic]
            move.copied[id] = min(self.sizes[topic], move.copied[id] + int(rate * _TICK))
            if move.copied[id] == self.sizes[topic] and kafka.leader is not None:
                self._note(topic)
                move.joined.add(id)
        for topic in list(self.moves) if kafka.leader is not None else ():
            self._end_if_complete(topic)
        self._is_copying = bool(self.moves)
        if self.moves:
            clock.later(_TICK, self._copy)

    def _limits(self, topic, leader, follower):
        """A rate binds only the replicas that the topic lists."""
        return {
            (process.id, rate): int(process.running[rate])
            for process, rate, listed in zip((leader, follower), RATES, LISTS, strict=True)
            if rate in process.running and not self.items(topic, listed).isdisjoint({"*", f"0:{process.id}"})
        }
