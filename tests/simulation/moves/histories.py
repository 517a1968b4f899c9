"""Random histories in which replicas move, amid restarts, other tools and faults."""

from hypothesis import strategies as st

from tests.simulation import histories as others
from tests.simulation.histories import History, _do, _one, _timed
from tests.simulation.link import Mishap

_SECONDS = _one(1, 4, 14)
_TOPIC = _one("payments", "topic0", "topic1")
_CALL = _one("reassign", "set temporary", "unregister", "replace Secret", "status", "evict", "write", "read")
_BROKERS = {
    "combined": ("orders-3", "orders-0", "orders-1", "orders-4"),
    "split": ("orders-3", "orders-0", "orders-1", "orders-4"),
    "split racks": ("orders-2", "orders-0", "east-0", "west-1"),
}


def _requests(brokers):
    broker = _one(brokers[0], *brokers)
    return [
        _do("set_drain", broker),
        _do("set_drain", broker),
        _do("set_drain", st.just(brokers[0]), _one(*brokers[1:])),
        _do("rebalance"),
        _do("set_replicas", _TOPIC, _one(4, 2, 3)),
    ]


def _changes(brokers, fewest):
    return [
        _do("set_drain"),
        _do("cancel_rebalance"),
        _do("remove_drained"),
        _do("scale", _one(fewest, fewest + 1, fewest + 2)),
        _do("edit", _one(*({"balance": {"throttle": rate}} for rate in ("10Mi", "200Mi")))),
        _do("edit", _one(*({"balance": {"policy": policy}} for policy in ("Automatic", "Manual")))),
        _do("add_topic", _one("late", "later"), _one(3, 1), _one(300, 0)),
        _do("leave_room", _one(*brokers), _one(100, 600)),
        _do("reassign_by_hand", _TOPIC),
        _do("cordon_by_hand", _one(*brokers)),
    ]


def _disturbances(brokers):
    node = _one(*brokers, "quorum-0")
    return [
        _do("configure", _one({"num.partitions": 3}, {"num.partitions": 6}, {"num.io.threads": 16})),
        _do("request_restart"),
        _do("edit", _one({"rollout": {"approval": "Manual"}}, {"suspend": True}, {"suspend": False})),
        _do("approve"),
        _do("open_window", _one(-60, 5)),
        _do("delete_pod", node),
        _do("kill_process", node),
        _do("cut_off", node, _SECONDS),
        _do("deafen", node, _SECONDS),
        _do("slow_down", node, _one("recovery", "catch_up", "propagation"), _SECONDS),
        _do("trap", _one(*Mishap), _CALL, st.integers(0, 2), _SECONDS),
        _do("trap", _one(*Mishap), _CALL, st.integers(0, 2), _SECONDS),
        _do("kill_operator"),
        _do("second_leader", _one(1, 4)),
        _do("lag_watch", _one("BrokerCluster", "StatefulSet", "QueuePolicy"), _SECONDS),
        _do("lose_ledger"),
    ]


def beginning(layout):
    """A loaded cluster with one empty broker."""
    return [(0, "load"), (0, "scale", 3 if layout == "split racks" else 4), (4, "edit", {})]


@st.composite
def _history(draw):
    layout = draw(_one("split", "combined", "split racks"))
    brokers = _BROKERS[layout]
    requests, changes = _requests(brokers), _changes(brokers, 2 if layout == "split racks" else 3)
    step = _timed(st.one_of(*requests, *changes, *_disturbances(brokers)))
    steps = beginning(layout)
    if draw(st.booleans()):
        steps += [(0, "rebalance"), (draw(_one(30, 3)), "edit", {})]
    steps += [*draw(st.lists(step, max_size=2)), draw(_timed(st.one_of(requests)))]
    return History(layout, "running", True, [*steps, *draw(st.lists(step, min_size=3, max_size=8))])


def histories(series, count):
    return others.histories(f"moves {series}", count, _history)
