from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.engines.layouts import Copying, Layout, Placement, Space
from brokerconfig.operations.moves.drain import Misfit, plan_drain
from brokerconfig.operations.moves.rebalance import plan_rebalance

GIB = 2**30
quickly = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@st.composite
def layouts(draw, sizes=(0, 1, GIB, 3 * GIB, 20 * GIB), rooms=(None, None, 0, 25 * GIB), is_calm=False):
    racks = draw(st.sampled_from(["", "ab", "abc"]))
    brokers = {
        id: Space(
            racks and racks[id % len(racks)],
            draw(st.sampled_from(rooms)),
            is_calm or draw(st.integers(0, 7)) > 0,
        )
        for id in range(draw(st.integers(2, 7)))
    }
    replicas = st.lists(st.sampled_from(list(brokers)), min_size=1, max_size=3, unique=True).map(tuple)
    drawn = draw(st.lists(st.tuples(replicas, st.sampled_from(sizes), st.integers(0, 9)), max_size=30))
    return Layout(
        brokers,
        [
            Placement(f"q{at % 3}", at // 3, own, size, Copying() if not is_calm and odd == 9 else None)
            for at, (own, size, odd) in enumerate(drawn)
        ],
    )


def after(layout, moves):
    """The room that the moves free does not count, as in the plan."""
    targets, copied = {move.partition: move.target for move in moves}, Counter()
    for move in moves:
        copied.update(dict.fromkeys(move.added, move.partition.size))
    brokers = {
        id: space._replace(room=None if space.room is None else space.room - copied[id])
        for id, space in layout.brokers.items()
    }
    return Layout(
        brokers, [own._replace(replicas=targets.get(own, own.replicas)) for own in layout.partitions]
    )


def counts(layout):
    return Counter(broker for partition in layout.partitions for broker in partition.replicas)


def racks_of(layout, replicas):
    return Counter(layout.brokers[broker].rack for broker in replicas)


def assert_safe(layout, moves):
    assert all((space.room or 0) >= 0 for space in after(layout, moves).brokers.values())
    for move in moves:
        assert not move.partition.is_moving
        assert len(set(move.target)) == len(move.target) == len(move.partition.replicas)
        assert all(layout.brokers[broker].accepts for broker in move.added)
        old, new = (racks_of(layout, replicas) for replicas in (move.partition.replicas, move.target))
        assert len(new) >= len(old)
        assert max(new.values()) <= max(old.values())


def round_robin(brokers, partitions, size=GIB):
    return [
        Placement(f"q{at // 12}", at % 12, tuple((at + step) % brokers for step in range(3)), size)
        for at in range(partitions)
    ]


@quickly
@given(layouts())
def test_a_rebalance_is_safe_and_keeps_each_replica_in_its_rack(layout):
    moves = plan_rebalance(layout)
    assert_safe(layout, moves)
    assert all(racks_of(layout, move.target) == racks_of(layout, move.partition.replicas) for move in moves)


@quickly
@given(layouts(rooms=(None,)))
def test_a_second_rebalance_moves_nothing(layout):
    assert plan_rebalance(after(layout, plan_rebalance(layout))) == []


@quickly
@given(layouts(sizes=(0, 1, 1000), rooms=(None,), is_calm=True))
def test_a_rebalance_evens_out_each_rack_with_the_fewest_copies(layout):
    moves = plan_rebalance(layout)
    old, new = counts(layout), counts(after(layout, moves))
    for rack in {space.rack for space in layout.brokers.values()}:
        own = [new[id] for id, space in layout.brokers.items() if space.rack == rack]
        assert max(own) - min(own) <= 1
    assert sum(len(move.added) for move in moves) == (new - old).total()


def test_a_balanced_cluster_moves_nothing():
    assert plan_rebalance(Layout(dict.fromkeys(range(4), Space()), round_robin(4, 48))) == []


def test_a_new_broker_gets_its_share_of_replicas_leaders_and_queues():
    layout = Layout(dict.fromkeys(range(4), Space()), round_robin(3, 48))
    result = after(layout, plan_rebalance(layout))
    assert counts(result) == dict.fromkeys(range(4), 36)
    assert Counter(partition.replicas[0] for partition in result.partitions) == dict.fromkeys(range(4), 12)
    assert set(Counter(own.queue for own in result.partitions if 3 in own.replicas).values()) == {9}


def test_bytes_are_evened_out_where_the_counts_are_even():
    partitions = [Placement("q", at, (at // 4,), 10 * GIB if at < 4 else 0) for at in range(8)]
    layout = Layout(dict.fromkeys(range(2), Space()), partitions)
    result = after(layout, plan_rebalance(layout)).partitions
    assert sum(own.size for own in result if own.replicas == (1,)) == 20 * GIB


@quickly
@given(layouts(), st.sets(st.integers(0, 3), min_size=1, max_size=2))
def test_a_drain_empties_its_brokers_safely_or_moves_nothing(layout, leaving):
    moves, misfits = plan_drain(layout, leaving)
    assert_safe(layout, moves)
    left = [
        own for own in after(layout, moves).partitions if leaving & set(own.replicas) and not own.is_moving
    ]
    assert (bool(left), bool(moves and misfits)) == (bool(misfits), False)
    assert all(set(move.partition.replicas) - set(move.target) <= leaving for move in moves)


def test_a_drain_that_cannot_end_names_the_queues():
    brokers = {0: Space("a"), 1: Space("b"), 2: Space("c"), 3: Space("a", room=GIB)}
    partitions = [
        Placement("everywhere", 0, (0, 1, 2, 3)),
        Placement("spread", 0, (0, 1, 2)),
        Placement("large", 0, (2, 1), 2 * GIB),
        Placement("fine", 0, (2,)),
    ]
    layout = Layout({**brokers, 0: Space("a", room=0)}, partitions)
    expected = {Misfit.REPLICAS: ["everywhere"], Misfit.RACKS: ["spread"], Misfit.DISK: ["large"]}
    assert plan_drain(layout, {2}) == ([], expected)
