"""Keeps the facts that the invariants of moves need."""

from collections import defaultdict

from brokerconfig.kube.resources import BROKER_CLUSTERS
from tests.simulation import clock
from tests.simulation.invariants import suspension_is_respected
from tests.simulation.kafka.replication import CORDON, LISTS, RATES
from tests.simulation.manifests import CLUSTER
from tests.simulation.moves import invariants

_LATE = 1
_IN_DOUBT_FOR = 15
"""For this long the operator reckons with a move that it has not seen begin (docs/moves.md)."""


class MoveReferee:
    def __init__(self, referee, journal, hold):
        self._referee, self._journal, self._hold = referee, journal, hold
        self.greatest_delay = 0.02
        """By how much a broker's metadata may be behind."""
        self.theirs = {}
        """When somebody else set each rate, cordon or list item: by broker id or topic, key and value."""
        self.ever_set = set()
        """All that the operator has set at some time, in the same form."""
        self.strays = set()
        """The keys, each with its broker id or topic, that the operator cannot know to be its own."""
        self.removed = defaultdict(lambda: -1.0)
        """When the operator last took something from each of its keys."""
        self.evicted = {}
        """When each node was last evicted."""
        self.cancelled = {}
        """By topic, the pass that last cancelled its move."""
        self.late = set()
        """The topics whose present move reached Kafka long after it was planned."""
        self.ledger_lost = self.disks_changed = -1.0

    def horizon(self, sent_by):
        """The pass may know nothing of what has happened in Kafka since."""
        return sent_by.began - self.greatest_delay

    def on_reassignment(self, sent_by, topic, target):
        partition = self._referee.kafka.replication.partition(topic)
        self._journal.note(f"    {topic} {partition.replicas} -> {target or 'cancelled'}")
        self._hold(invariants.AT_A_MOVE_OR_CANCEL, sent_by, topic)
        self._hold([suspension_is_respected], sent_by)
        if target is None:
            self.cancelled[topic] = sent_by
        # The second half of a cancel only puts the replicas back in their order.
        elif self.cancelled.get(topic) is not sent_by or set(target) != set(partition.replicas):
            views = self._referee.kafka.replication.since(self.horizon(sent_by))
            shown = [view[topic][0] for view in views if topic in view]
            for rule in invariants.AT_A_MOVE:
                if all(rule(self._referee, sent_by, one, target) for one in shown):
                    self._hold([rule], sent_by, partition, target)
            (self.late.add if self._is_late(sent_by, _IN_DOUBT_FOR) else self.late.discard)(topic)

    def on_keys(self, sent_by, owner, changes):
        self._journal.note(f"    {owner}: {changes}")
        lost = [
            (where, key, value)
            for where, key, value in self.theirs
            if where == owner and key in changes and value not in values_in(key, changes[key])
        ]
        self._hold(invariants.AT_A_TEMPORARY_KEY, sent_by, lost)
        self._hold([suspension_is_respected], sent_by)
        for entry in lost:
            del self.theirs[entry]
        kafka = self._referee.kafka
        own = kafka.own[owner] if isinstance(owner, int) else kafka.replication.keys[owner]
        for key, text in changes.items():
            if values_in(key, own.get(key)) - values_in(key, text):
                self.removed[owner, key] = clock.now()
            written = ((owner, key, value) for value in values_in(key, text))
            horizon = self.horizon(sent_by)
            self.ever_set.update(one for one in written if self.theirs.get(one, horizon) >= horizon)
            if self._is_late(sent_by, _LATE if isinstance(owner, int) else _IN_DOUBT_FOR):
                self.strays.add((owner, key))

    def on_unregistering(self, sent_by, id):
        self._journal.note(f"    broker {id} is unregistered")
        self._hold(invariants.AT_AN_UNREGISTERING, sent_by, id)
        self._hold([suspension_is_respected], sent_by)

    def on_eviction(self, sent_by, name):
        self._hold(invariants.AT_AN_EVICTION, sent_by, name)
        self.evicted[name] = clock.now()

    def on_status(self, sent_by, status):
        self._hold(invariants.AT_A_STATUS, sent_by, status)

    def on_set_by_hand(self, owner, key, values):
        self.theirs |= {(owner, key, value): clock.now() for value in values}

    def on_ledger_lost(self):
        self.ledger_lost = clock.now()
        status = self._referee.store.get(BROKER_CLUSTERS, CLUSTER).get("status", {})
        intent = self._referee.intents.present
        states = {invariants.id_of(intent, one["name"]): one["state"] for one in status.get("brokers", ())}
        for id, own in self._referee.kafka.own.items():
            told = RATES if status.get("moves") and id in states else []
            told = [*told, CORDON] if states.get(id) in ("DrainPending", "Draining", "Drained") else told
            self.strays.update((id, key) for key in own if key not in told)

    def _is_late(self, sent_by, patience):
        delay = max(self._referee.kafka.propagation.values(), default=0)
        return clock.now() + delay - sent_by.began > (
            _LATE if self.ledger_lost >= sent_by.began else patience
        )


def values_in(key, text):
    if text is None:
        return set()
    return set(text.split(",")) if key in LISTS else {text}
