"""Keeps the facts that the invariants need, and holds each act of the operator to them."""

import math
from collections import defaultdict

from brokerconfig.kube.resources import QUEUE_POLICIES
from tests.simulation import clock, feature_invariants, invariants, quorum_invariants, topic_invariants
from tests.simulation.intent import Intents
from tests.simulation.kafka import keys
from tests.simulation.kafka.process import parse
from tests.simulation.moves.referee import MoveReferee


class Referee:
    def __init__(self, store, kafka, journal):
        self.store, self.kafka, self._journal = store, kafka, journal
        self.intents = Intents(store)
        self.moves = MoveReferee(self, journal, self._hold)
        self.evictions = []
        self.batches = []
        """Each pass that evicted, with the nodes that it did."""
        self.launches = []
        self.greatest_watch_lag = 0.05

        self.well = set()
        self.last_well = defaultdict(lambda: -1.0)
        self.well_since = {}
        self.last_in_step = defaultdict(lambda: -1.0)
        """By node id."""
        self.first_tried = {}
        """For each node whose vote the operator is trying to change, when the first such pass began."""
        self.voters_changed = -1.0
        self._in_step = set()
        self.served_on = defaultdict(list)
        """The restart keys on which each node has been well."""
        self.failing = {}
        """For each node that could not start or stay up, until when: None while it is not yet well again."""
        self.down_by_us = set()
        self.restarted_for = set()
        """Pairs of a node and a revision."""
        self.on_trial = {}
        """The revision for which each node was last restarted."""
        self.files = {}
        """The restart keys that the operator last put in each node's file."""
        self.strays = set()
        """The keys that may be set though nobody declares them."""
        self.turned_down = set()
        """The live keys of which a value was refused, or was taken back after its trial."""
        self.altered_by_pass_of = {}
        """For each live key, when the pass that last altered it began."""
        self.wronged = False
        """A broker may have been kept from starting by something other than its configuration."""
        self.deafened = set()
        """The nodes that refused the operator's connections through no fault of their configuration."""
        self.consumer_lags_since, self.consumer_lags_until = math.inf, -math.inf
        self._earlier_policies = []
        """Each list of the QueuePolicies, with the time at which it ended."""
        self._policies = []
        store.watchers.append(self._on_object_change)
        kafka.on_launch, kafka.on_failure, kafka.on_change = (
            self._on_launch,
            self._on_failure,
            self._on_change,
        )

    def on_eviction(self, sent_by, name):
        self._journal.note(f"{name} is evicted")
        self.evictions.append(name)
        self._hold(invariants.AT_AN_EVICTION, sent_by, name)
        self._hold(feature_invariants.AT_AN_EVICTION, sent_by, name)
        self._hold(quorum_invariants.AT_AN_EVICTION, sent_by, name)
        self.moves.on_eviction(sent_by, name)
        if batch := self.batch_of(sent_by):
            batch.append(name)
        else:
            self.batches.append((sent_by, [name]))
        if name in self.well:
            self.down_by_us.add(name)
            if reasons := invariants.reasons_to_restart(self, sent_by, name):
                self.restarted_for.add((name, reasons[0].revision))
                self.on_trial[name] = reasons[0].revision
        elif name in self.on_trial and not self._started_on_bad_values(name):
            # It is rolled back for something that is no fault of the revision, so that restart is undone.
            self.restarted_for.discard((name, self.on_trial[name]))

    def batch_of(self, sent_by):
        return next((names for sender, names in self.batches if sender is sent_by), [])

    def on_files(self, sent_by, data):
        files = {
            name.removesuffix(".properties"): keys.restart_part(parse(text))
            for name, text in data.items()
            if name.endswith(".properties")
        }
        changed = [name for name, values in files.items() if self.files.get(name, values) != values]
        self.files |= files
        for name in changed:
            self._hold(invariants.AT_A_NEW_FILE, sent_by, name)

    def on_status(self, sent_by, status):
        ready = status["conditions"][0]
        self._journal.note(f"    {ready['reason']}: {ready['message']}")
        self._hold(invariants.AT_A_STATUS, sent_by, status)
        self._hold(feature_invariants.AT_A_STATUS, sent_by, status)
        self._hold(quorum_invariants.AT_A_STATUS, sent_by, status)
        self.moves.on_status(sent_by, status)

    def on_raise(self, sent_by, levels):
        self._journal.note(f"    {levels}")
        self._hold(feature_invariants.AT_A_RAISE, sent_by, levels)

    def on_config_change(self, sent_by, node_id, changes):
        self._journal.note(f"    {changes}")
        self._hold(invariants.AT_A_CONFIG_CHANGE, sent_by, node_id, changes)
        self.altered_by_pass_of |= dict.fromkeys(changes, sent_by.began)
        if clock.now() - sent_by.began > 1 or self.kafka.propagation:
            # Kafka has no compare-and-swap, so a write that shows late may set a key that was given up.
            self.strays.update(changes)

    def on_voter_change(self, sent_by, name, directories):
        self._journal.note(f"    the voters become {sorted(directories)}")
        self._hold(quorum_invariants.AT_A_VOTER_CHANGE, sent_by, name, directories)
        self._hold([invariants.suspension_is_respected], sent_by)
        self.first_tried.pop(name, None)
        self.voters_changed = clock.now()

    def on_topic_change(self, sent_by, change):
        self._journal.note(f"    {change}")
        self._hold(topic_invariants.AT_A_TOPIC_CHANGE, sent_by, change)

    def policies_since(self, moment):
        return [*(policies for until, policies in self._earlier_policies if until >= moment), self._policies]

    def on_admission(self, spec, faults):
        self._hold(invariants.AT_AN_ADMISSION, spec, faults)

    def on_stalled_roll(self, message):
        self._hold(invariants.AT_A_STALLED_ROLL, message)

    def on_ledger_lost(self):
        """Which keys were ours, and which revision has failed, cannot be observed."""
        self.strays.update(self.kafka.shared, *self.kafka.own.values())
        self.moves.on_ledger_lost()
        self.intents.record()
        self.intents.present.revision += 1

    def _started_on_bad_values(self, name):
        last = next(process for process in reversed(self.launches) if process.name == name)
        return any(keys.has(last.static, bad) for bad in (keys.CRASHES, keys.HANGS, keys.STAYS_FENCED))

    def _on_object_change(self, resource, *_):
        if resource == QUEUE_POLICIES:
            self._earlier_policies.append((clock.now(), self._policies))
            self._policies = self.store.list(QUEUE_POLICIES)

    def _on_launch(self, process):
        shown = {
            key: value for key, value in process.static.items() if value != keys.DEFAULTS.get(key, value)
        }
        self._journal.note(f"{process.name} starts on {process.image} with {shown}")
        self._hold(invariants.AT_A_START + quorum_invariants.AT_A_START, process)
        self.launches.append(process)

    def _on_failure(self, process):
        self._journal.note(f"{process.name} fails: {process.log[-1]}")
        self.failing[process.name] = None
        is_new = keys.restart_part(process.file) not in self.served_on[process.name]
        if keys.has(process.running, keys.STOPS_A_START) and (is_new or process.name in self.down_by_us):
            self.wronged = True

    def _on_change(self):
        well = {name for name in self.kafka.processes if self.kafka.is_well(name)}
        self.last_in_step |= dict.fromkeys(self._in_step, clock.now())
        self._in_step = self.kafka.in_step()
        for name in self.well | well:
            self.last_well[name] = clock.now()
        for name in sorted(well - self.well):
            self._journal.note(f"{name} is well")
            served = keys.restart_part(self.kafka.processes[name].file)
            # Our file without someone's edit of it is no new file.
            self.served_on[name] += [served, served | {keys.EDITED_IN: keys.RESTART[keys.EDITED_IN]}]
            self.down_by_us.discard(name)
            self.well_since[name] = clock.now()
            if self.failing.get(name, 0) is None:
                self.failing[name] = clock.now()
        self.well = well

    def _hold(self, rules, *arguments):
        for rule in rules:
            if breach := rule(self, *arguments):
                self._journal.violated(rule.__name__, breach)
