from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.engines.kafka.queues.reassignment import Placer
from brokerconfig.engines.kafka.state import Partition

RACKS = dict(enumerate("aabbcc"))


def partition(*replicas, in_sync=None):
    return Partition("audit", 0, replicas[0], replicas, frozenset(in_sync or replicas))


@given(st.lists(st.sampled_from(list(RACKS)), min_size=1, unique=True), st.integers(1, 6))
def test_the_leader_stays_nothing_moves_needlessly_and_racks_are_used(present, count):
    placed = Placer(RACKS).place(partition(*present), count)
    racks_before = len({RACKS[replicas] for replicas in present})
    assert (len(placed), len(set(placed)), placed[0]) == (count, count, present[0])
    assert len(set(placed) & set(present)) == min(count, len(present))
    assert len({RACKS[replicas] for replicas in placed}) == min(
        3, count, racks_before + max(0, count - len(present))
    )


def test_new_replicas_are_spread_evenly():
    placer = Placer(dict.fromkeys(range(4)))
    added = Counter(placer.place(partition(0), 2)[1] for _ in range(12))
    assert added == {1: 4, 2: 4, 3: 4}


def test_replicas_that_lag_are_the_first_to_go():
    assert Placer(RACKS).place(partition(0, 2, 3, in_sync={2, 3}), 2) == [2, 3]
