import pytest

from brokerconfig.engines.layouts import Copying, Layout, Placement, Space
from brokerconfig.operations.moves.drain import Misfit
from brokerconfig.operations.moves.replica_counts import plan_counts

FOUR = dict.fromkeys(range(4), Space())
IN_RACKS = {id: Space(rack) for id, rack in enumerate("aabc")}


def targets(brokers, partitions, count, leaving=()):
    resizing = plan_counts(Layout(brokers, partitions), {"pay": count}, leaving)
    assert not resizing.misfits
    return [move.target for move in resizing.moves]


def pay(*replicas, number=0, **fields):
    return Placement("pay", number, replicas, **fields)


def test_new_replicas_are_spread_and_the_old_ones_stay():
    partitions = [pay(id, number=id) for id in range(4)]
    assert targets(FOUR, partitions, 2) == [(0, 1), (1, 2), (2, 3), (3, 0)]


def test_a_new_replica_goes_to_a_rack_that_has_none():
    assert targets(IN_RACKS, [pay(0)], 3) == [(0, 2, 3)]


@pytest.mark.parametrize(
    ("second", "leaving"), [(Space(accepts=False), ()), (Space(), {1}), (Space(room=9), ())]
)
def test_no_replica_goes_to_a_broker_that_is_cordoned_drained_or_full(second, leaving):
    assert targets(FOUR | {1: second}, [pay(0, size=10)], 3, leaving) == [(0, 2, 3)]


@pytest.mark.parametrize(
    ("last", "leaving", "why"),
    [
        (Space(accepts=False), (), Misfit.REPLICAS),
        (Space(), {3}, Misfit.REPLICAS),
        (Space(), {0}, Misfit.REPLICAS),
        (Space(room=15), (), Misfit.DISK),
    ],
)
def test_a_queue_that_does_not_fit_as_a_whole_does_not_move(last, leaving, why):
    partitions = [pay(0, 1, 2, number=number, size=10) for number in range(2)]
    resizing = plan_counts(Layout(FOUR | {3: last}, partitions), {"pay": 4}, leaving)
    assert resizing == ([], {"pay": why})


def test_a_queue_that_does_not_fit_leaves_its_room_to_the_next():
    partitions = [pay(0, size=10), pay(0, number=1, size=10), Placement("mail", 0, (0,), 10)]
    resizing = plan_counts(Layout({0: Space(), 1: Space(room=15)}, partitions), {"pay": 2, "mail": 2}, ())
    assert [(move.partition.queue, move.target) for move in resizing.moves] == [("mail", (0, 1))]


@pytest.mark.parametrize(
    ("lagging", "leaving", "kept"),
    [((), (), (0, 2)), ((0,), (), (1, 2)), ((), {2}, (0, 1)), ((1,), {2}, (0, 2))],
)
def test_fewer_replicas_drop_one_that_lags_then_one_that_is_drained_then_one_of_a_shared_rack(
    lagging, leaving, kept
):
    assert targets(IN_RACKS, [pay(0, 1, 2, lagging=lagging)], 2, leaving) == [kept]


def test_a_partition_that_is_being_reassigned_is_left_for_later():
    assert targets(FOUR, [pay(0, copying=Copying((0,), (1,))), pay(1, number=1)], 2) == [(1, 2)]
