"""The operator with one safety check taken out, and a history on which that shows."""

import contextlib
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple
from unittest import mock

from brokerconfig.brokers.bootstrap.volumes import _follow
from brokerconfig.engines.kafka.safety import _for_writes, _quorum_holds_without, _writes_go_on_without
from brokerconfig.members import files
from brokerconfig.operations.restart import machine
from brokerconfig.operations.restart.signals import Cancel
from tests.simulation.histories import History
from tests.simulation.kafka import keys
from tests.simulation.kubernetes.client import Client
from tests.simulation.link import Mishap

_KAFKA = "brokerconfig.engines.kafka"
_RESTART_KEY = {"num.partitions": 3}
_MANUAL = (0, "edit", {"rollout": {"approval": "Manual"}})
_evict = Client.evict
_step = machine.step


class Mutant(NamedTuple):
    target: str
    replacement: object
    invariant: str
    steps: list
    layout: str = "combined"
    also: dict | None = None
    """Further replacements by target, where a second check would cover for the first."""

    @property
    def history(self):
        return History(self.layout, "running", True, self.steps)

    @contextlib.contextmanager
    def in_place(self):
        with contextlib.ExitStack() as stack:
            for target, replacement in {self.target: self.replacement, **(self.also or {})}.items():
                stack.enter_context(mock.patch(target, replacement))
            yield


def _nothing(*_):
    return None


def _give_every_file(view, withheld):
    for broker in view.brokers:
        view = files.with_file(view, broker, files.FileChoice.WANTED)
    return view


def _cancel_without_fence(view, broker, signal):
    view, outputs = _step(view, broker, signal)
    return view, [] if isinstance(signal, Cancel) else outputs


def _needing_one_more_replica(node, state, hosted):
    minimums = {topic: minimum + 1 for topic, minimum in state.min_in_sync.items()}
    return _for_writes(node, replace(state, min_in_sync=minimums), hosted)


def _founding_again(view, broker, is_first_boot):
    return _follow(view, broker, True)


MUTANTS = {
    "waiting for all brokers": Mutant(
        "brokerconfig.operations.restart.rolling._choose",
        lambda view, due: due[:1],
        "no_second_broker_down",
        [(0, "cut_off", "orders-2", 4), (1, "configure", _RESTART_KEY)],
    ),
    "looking at the replicas": Mutant(
        "brokerconfig.brokers.plan._wants_uncached",
        lambda notices: False,
        "no_second_broker_down",
        [(0, "slow_down", "orders-1", "catch_up", 4), (0, "configure", _RESTART_KEY)],
    ),
    "the quorum check": Mutant(
        f"{_KAFKA}.safety._for_quorum",
        _nothing,
        "quorum_holds",
        [(0, "configure", keys.STAYS_FENCED), (9, "cut_off", "orders-2", 4)],
    ),
    "the min ISR check": Mutant(
        f"{_KAFKA}.safety._for_writes",
        _nothing,
        "min_isr_holds",
        [(0, "configure", {keys.MIN_ISR: 3}), (1, "configure", _RESTART_KEY)],
    ),
    "judging a batch as a whole, for writes": Mutant(
        f"{_KAFKA}.safety._writes_go_on_without",
        lambda ids, state: all(_writes_go_on_without({member_id}, state) for member_id in ids),
        "min_isr_holds",
        [(0, "create_topic", "skewed", (0, 10, 11)), (0, "configure", _RESTART_KEY)],
        "racks",
    ),
    "judging a batch as a whole, for the quorum": Mutant(
        f"{_KAFKA}.safety._quorum_holds_without",
        lambda ids, quorum: all(_quorum_holds_without({member_id}, quorum) for member_id in ids),
        "quorum_holds",
        [(0, "configure", _RESTART_KEY)],
        "voters in one rack",
    ),
    "the canary": Mutant(
        "brokerconfig.operations.restart.batches._was_tried",
        lambda *_: True,
        "a_canary_goes_first",
        [(0, "configure", _RESTART_KEY)],
        "split racks",
    ),
    "one rack at a time": Mutant(
        "brokerconfig.operations.restart.batches._rack",
        lambda *_: "everywhere",
        "files_change_one_by_one",
        [(0, "configure", {keys.MIN_ISR: 1}, _RESTART_KEY)],
        "split racks",
    ),
    "judging again after a live change": Mutant(
        "brokerconfig.brokers.apply.Actor._changed_a_running_broker",
        _nothing,
        "min_isr_holds",
        [(0, "configure", {keys.MIN_ISR: 3}, _RESTART_KEY)],
    ),
    "the eviction's preconditions": Mutant(
        "tests.simulation.kubernetes.client.Client.evict",
        lambda client, namespace, name, *_: _evict(client, namespace, name, None, None),
        "no_second_broker_down",
        [(0, "trap", Mishap.DEPOSED, "evict", 0, 2), (0, "configure", _RESTART_KEY)],
    ),
    "voiding an eviction that is cancelled": Mutant(
        "brokerconfig.operations.restart.machine.step",
        _cancel_without_fence,
        "no_second_broker_down",
        [
            *[(0, "trap", Mishap.LANDS_LATE, "evict orders-1", 0, 1)] * 3,
            (0, "override", "a", _RESTART_KEY, "orders-1"),
            (0.1, "override", "a", _RESTART_KEY, "orders-2"),
        ],
    ),
    "approval and windows": Mutant(
        "brokerconfig.operations.restart.rolling._held_by_policy",
        _nothing,
        "restarts_are_permitted",
        [_MANUAL, (0, "configure", _RESTART_KEY)],
    ),
    "remembering a failed revision": Mutant(
        "brokerconfig.brokers.ledger_sync._is_refuted",
        lambda *_: True,
        "every_restart_is_needed",
        [(0, "configure", keys.CRASHES), (8, "approve")],
    ),
    "remembering a shadowed key": Mutant(
        "brokerconfig.members.view.ComparedBroker.restart_keys",
        property(lambda broker: tuple(broker.differences)),
        "every_restart_is_needed",
        [(0, "set_template", "kafka:1", ["num.partitions=7"]), (0, "configure", _RESTART_KEY)],
    ),
    "one new file at a time": Mutant(
        "brokerconfig.members.files.settle_files",
        _give_every_file,
        "files_change_one_by_one",
        [(0, "configure", _RESTART_KEY)],
    ),
    "old keys for a new broker": Mutant(
        "brokerconfig.members.files._waiting_keys",
        lambda *_: {},
        "no_waiting_key_reaches_a_pod",
        [_MANUAL, (0, "configure", _RESTART_KEY), (1, "scale", 4)],
    ),
    "reading a live value back": Mutant(
        "brokerconfig.brokers.diagnosis._unapplied_keys",
        lambda *_: (),
        "applied_is_true",
        [(0, "configure", {"compression.type": "zstd"})],
    ),
    "sparing a replica above the min ISR": Mutant(
        f"{_KAFKA}.safety._for_writes",
        _needing_one_more_replica,
        "waits_only_if_unsafe",
        [(0, "configure", _RESTART_KEY)],
    ),
    "holding a discard": Mutant(
        "brokerconfig.brokers.discards._objection",
        _nothing,
        "unread_messages_are_kept",
        [(0, "lag_consumer"), (1, "configure", {keys.RETENTION: 3_600_000})],
    ),
    "the grace before a topic is deleted": Mutant(
        "brokerconfig.resources.controller.batch.HANDOVER_GRACE",
        timedelta(0),
        "only_its_policy_deletes_a_topic",
        [(0, "policy", "first", {"deletionPolicy": "Delete"}), (2, "delete_policy", "first")],
    ),
    "asking what a topic would lose": Mutant(
        "tests.simulation.kafka.topics.TopicAdmin.losses",
        mock.AsyncMock(return_value={}),
        "unread_messages_of_a_topic_are_kept",
        [
            (0, "lag_consumer"),
            (0, "policy", "first"),
            (2, "policy", "first", {"config": {"retention.ms": 3_600_000}}),
        ],
    ),
    "denying a typo": Mutant(
        "brokerconfig.admission.overrides._wrong_after_any_commit",
        _nothing,
        "only_typos_are_denied",
        [(0, "override", "mistyped", {"num.io.thread": 4})],
    ),
    "founding only at the first boot": Mutant(
        "brokerconfig.brokers.bootstrap.volumes._follow",
        _founding_again,
        "there_is_one_quorum",
        [(0, "lose_volume", "orders-1")],
    ),
    "keeping the majority when a voter leaves": Mutant(
        "brokerconfig.operations.quorum.changes.obstacle",
        lambda *_: "",
        "a_change_of_voters_keeps_the_majority",
        [(0, "cut_off", "quorum-1", 14), (1, "edit", {"drain": ["quorum-2"]})],
        "split",
    ),
    "approval of a new voter": Mutant(
        "brokerconfig.operations.gates.held",
        _nothing,
        "changes_of_voters_are_permitted",
        [_MANUAL, (1, "scale_controllers", 4)],
        "split",
    ),
    "holding a roll until a new volume has its vote": Mutant(
        "brokerconfig.brokers.bootstrap.catching_up.follow",
        lambda view: (view, []),
        "a_new_volume_gets_its_vote_first",
        [
            (0, "scale_controllers", 5),
            (6, "edit", {"rollout": {"approval": "Manual"}}),
            (0, "lose_volume", "quorum-4"),
            (6, "configure", _RESTART_KEY),
            (1, "approve"),
        ],
        "split",
    ),
    "restarting the brokers that know too few voters": Mutant(
        f"{_KAFKA}.quorum.KRaftQuorum.stale_keys",
        lambda *_: {},
        "a_drained_voter_is_not_needed",
        [(0, "scale_controllers", 5), (0, "edit", {"drain": ["quorum-0", "quorum-1"]})],
        "split",
    ),
    "giving a new volume its vote": Mutant(
        "brokerconfig.engines.quorums.Membership.is_displaced",
        lambda *_: False,
        "converges",
        [(0, "lose_volume", "orders-1")],
    ),
    "resizing in steps": Mutant(
        f"{_KAFKA}.live.moves.next_step",
        lambda size, goal: goal,
        "converges",
        [(0, "configure", {"num.io.threads": 32})],
    ),
}
