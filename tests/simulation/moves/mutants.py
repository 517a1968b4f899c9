"""The mover with one check taken out, and a history on which that shows."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

from brokerconfig.engines.kafka.admin.moves import writing
from brokerconfig.engines.moves import Unregister
from brokerconfig.operations.moves import temporary_keys
from brokerconfig.operations.moves.batch import Batch
from brokerconfig.state.moves import Moves
from tests.simulation.link import Mishap
from tests.simulation.moves.histories import beginning
from tests.simulation.mutants import Mutant

_MOVES = "brokerconfig.operations.moves"
_READING = "brokerconfig.engines.kafka.admin.moves.reading"
_WRITING = "brokerconfig.engines.kafka.admin.moves.writing"
_GROWN, _IN_RACKS = beginning("split"), beginning("split racks")
_DRAIN = (0, "set_drain", "orders-0")
_MANUAL = (0, "edit", {"rollout": {"approval": "Manual"}})
_batch_of, _plan_broker = Batch.of, temporary_keys._plan_broker


def _nothing(*_, **__):
    return None


def _shrink_blindly(assignment, position, count, leaving):
    assignment.place(position, assignment.replicas[position][:count])


def _seeing_no_other_moves(recorded, layout, *when):
    ours = {transfer.change[:2] for transfer in recorded}
    partitions = [
        one if one[:2] in ours else one._replace(replicas=one.settled, copying=None)
        for one in layout.partitions
    ]
    return _batch_of(recorded, replace(layout, partitions=partitions), *when)


async def _reassign_unchecked(connection, changes):
    await writing._submit(connection, {change: change.target for change in changes})
    return ""


def _owning_every_key(broker, stored, recorded, needed):
    return _plan_broker(broker, stored, {key: (str(stored[key]),) for key in needed if key in stored}, needed)


def _never_lifting(key):
    def plan(broker, stored, recorded, needed):
        return _plan_broker(broker, stored, {k: v for k, v in recorded.items() if key not in k}, needed)

    return plan


async def _unregister_unchecked(broker, id):
    await broker.connection.call(writing.UnregisterBrokerRequest, broker_id=id)
    return ""


def _unregistering_at_once(view, layout, record, requests):
    return record, [Unregister(id) for id in requests.leaving]


def _mutant(target, replacement, invariant, steps, layout="split", **others):
    return Mutant(target, replacement, invariant, steps, layout, **others)


_UNCHECKED = {f"{_WRITING}._unregister": _unregister_unchecked}
MUTANTS = {
    "dropping the replicas that lag first": _mutant(
        f"{_MOVES}.replica_counts._shrink",
        _shrink_blindly,
        "a_move_keeps_the_in_sync_replicas",
        [
            *_GROWN,
            (0, "slow_down", "orders-1", "catch_up", 14),
            (0, "delete_pod", "orders-1"),
            (4, "set_replicas", "payments", 2),
        ],
    ),
    "lowering a min ISR for the move": _mutant(
        f"{_MOVES}.temporary_keys._while_moving",
        lambda *_: {},
        "a_move_refuses_no_writes",
        [(0, "create_topic", "lone", (0,)), *_GROWN, _DRAIN],
    ),
    "keeping the spread over racks": _mutant(
        f"{_MOVES}.drain.by_rack",
        lambda *_: Counter(),
        "a_move_keeps_the_racks",
        [*_IN_RACKS, (0, "set_drain", "east-0")],
        "split racks",
    ),
    "the room on a disk": _mutant(
        f"{_READING}._RESERVE",
        -10,
        "a_move_fills_no_disk",
        [*_GROWN, (0, "leave_room", "orders-3", 600), (1, *_DRAIN[1:])],
    ),
    "throttling": _mutant(
        f"{_MOVES}.temporary_keys._needed_items", lambda *_: {}, "a_move_is_throttled", [*_GROWN, _DRAIN]
    ),
    "keeping new replicas off a cordoned broker": _mutant(
        f"{_READING}._Disks.accepts",
        True,
        "nothing_moves_to_a_closed_broker",
        [*_GROWN, (0, "cordon_by_hand", "orders-3"), (1, "set_replicas", "payments", 4)],
    ),
    "waiting for a restart": _mutant(
        "brokerconfig.operations.gates.held_by_others",
        _nothing,
        "no_batch_during_a_restart",
        [
            *_GROWN,
            (0, "slow_down", "orders-1", "catch_up", 4),
            (0, "override", "a", {"num.partitions": 3}, "orders-1"),
            (2, "set_replicas", "payments", 4),
        ],
    ),
    "waiting for a broker that is down": _mutant(
        f"{_MOVES}.holds.by_cluster",
        _nothing,
        "no_batch_while_a_broker_is_down",
        [*_GROWN, (0, "forbid_pods", 14), (0, "delete_pod", "orders-3"), (2, "set_replicas", "payments", 2)],
    ),
    "holding a roll during a batch": _mutant(
        "brokerconfig.operations.restart.rolling._held_by_other",
        _nothing,
        "no_restart_during_a_batch",
        [*_GROWN, _DRAIN, (2, "request_restart")],
        # The new replicas lag, which holds the roll too.
        also={"brokerconfig.operations.restart.rolling._choose": lambda view, due: due[:1]},
    ),
    "waiting out a move that got no answer": _mutant(
        f"{_MOVES}.batch._IN_DOUBT_FOR",
        timedelta(0),
        "converges",
        [*_GROWN, (0, "trap", Mishap.LANDS_LATE, "set temporary keys", 4, 4), _DRAIN, (0.3, "set_drain")],
    ),
    "approval of a drain": _mutant(
        "brokerconfig.operations.gates.revision",
        lambda view: view.revision,
        "moves_are_permitted",
        [*_GROWN, _MANUAL, (1, "approve"), (1, *_DRAIN[1:])],
    ),
    "the window of a rebalance": _mutant(
        "brokerconfig.config.windows.next_opening",
        lambda windows, now: now,
        "moves_are_permitted",
        [*_GROWN, (0, "open_window", 5), (1, "rebalance")],
    ),
    "leaving another tool's reassignment alone": _mutant(
        f"{_MOVES}.batch.Batch.of",
        _seeing_no_other_moves,
        "other_reassignments_are_left_alone",
        [*_GROWN, (0, "reassign_by_hand", "payments"), (1, *_DRAIN[1:])],
        also={f"{_WRITING}._reassign": _reassign_unchecked},
    ),
    "leaving another tool's rate alone": _mutant(
        f"{_MOVES}.temporary_keys._plan_broker",
        _owning_every_key,
        "other_throttles_are_left_alone",
        [*_GROWN, (0, "reassign_by_hand", "payments"), (1, *_DRAIN[1:])],
    ),
    "leaving another tool's list items alone": _mutant(
        "brokerconfig.state.moves.TemporaryKeys.without_ours",
        lambda *_: {},
        "other_throttles_are_left_alone",
        [*_GROWN, (0, "reassign_by_hand", "payments"), (1, "set_drain", "orders-3")],
    ),
    "lifting the rates": _mutant(
        f"{_MOVES}.temporary_keys._plan_broker", _never_lifting("rate"), "converges", [*_GROWN, _DRAIN]
    ),
    "lifting the cordon": _mutant(
        f"{_MOVES}.temporary_keys._plan_broker",
        _never_lifting("cordon"),
        "converges",
        [*_GROWN, _DRAIN, (2, "set_drain")],
    ),
    "finding the rates after a lost ledger": _mutant(
        f"{_MOVES}.recovery.recover", lambda *_: Moves(), "converges", [*_GROWN, _DRAIN, (2, "lose_ledger")]
    ),
    "counting the replicas that are being removed": _mutant(
        "brokerconfig.engines.layouts.Placement.holders",
        property(lambda partition: partition.replicas),
        "drained_is_true",
        [*_GROWN, _DRAIN],
    ),
    "unregistering only a broker that is gone": _mutant(
        f"{_MOVES}.departures.follow",
        _unregistering_at_once,
        "only_an_empty_broker_that_is_gone_is_unregistered",
        [*_GROWN, (0, "set_drain", "orders-3")],
        also=_UNCHECKED,
    ),
    "unregistering only a broker that is empty": _mutant(
        f"{_MOVES}.departures.holding",
        lambda *_: set(),
        "only_an_empty_broker_that_is_gone_is_unregistered",
        [
            *_GROWN,
            (0, "create_topic", "wide", (1, 2, 3)),
            _MANUAL,
            (0, "set_drain", "orders-3"),
            (1, "scale", 3),
        ],
        also=_UNCHECKED,
    ),
}
