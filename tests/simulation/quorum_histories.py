"""Random histories in which voters come, go and lose their volumes, amid restarts and faults."""

from hypothesis import strategies as st

from tests.simulation import histories as others
from tests.simulation.histories import History, _do, _one, _timed
from tests.simulation.link import Mishap

_CONTROLLER = _one("quorum-0", "quorum-1", "quorum-2", "quorum-3")
_NODE = st.one_of(_CONTROLLER, _one("orders-0", "orders-1"))
_DRAINS = (None, ["quorum-3", "quorum-4"], ["quorum-0", "quorum-1"], ["quorum-0", "quorum-1", "quorum-2"])
_CHANGES = [
    _do("scale_controllers", st.just(5)),
    _do("edit", _one(*({"drain": drain} for drain in _DRAINS))),
    _do("lose_volume", _NODE),
]
_DISTURBANCES = [
    _do("configure", _one({"num.partitions": 3}, {"num.partitions": 6}, {"num.io.threads": 16})),
    _do("request_restart"),
    _do("edit", _one({"rollout": {"approval": "Manual"}}, {"suspend": True}, {"suspend": False})),
    _do("approve"),
    _do("delete_pod", _NODE),
    _do("kill_process", _NODE),
    _do("cut_off", _NODE, _one(1, 4, 14)),
    _do("deafen", _NODE, _one(1, 4, 14)),
    _do("trap", _one(*Mishap), _one("voter", "replace Secret", "write"), st.integers(0, 2), _one(1, 4, 14)),
    _do("kill_operator"),
    _do("second_leader", _one(1, 4)),
    _do("lose_ledger"),
]


@st.composite
def _history(draw):
    step = _timed(st.one_of(*_CHANGES, *_CHANGES, *_DISTURBANCES))
    steps = [*draw(st.lists(step, max_size=2)), draw(_timed(st.one_of(_CHANGES)))]
    steps += draw(st.lists(step, min_size=2, max_size=7))
    # Some voter must stay.
    if any(arguments == [{"drain": _DRAINS[-1]}] for _, _, *arguments in steps):
        steps.append((0, "scale_controllers", 5))
    return History("split", "running", True, steps)


def histories(series, count):
    return others.histories(series, count, _history)
