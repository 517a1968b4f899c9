"""Random histories. A step is the seconds to wait, and then the name and arguments of a `World` method."""

import itertools
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.simulation.kafka import keys, topics
from tests.simulation.kubernetes.kubelet import MISSING_IMAGE, OVERSIZED_IMAGE
from tests.simulation.link import Mishap


class History(NamedTuple):
    layout: str
    beginning: str
    """Whether the steps find the cluster "running", at its "first boot", or started "by hand"."""
    defaults_first: bool
    steps: list[tuple]


def _one(*choices):
    return st.sampled_from(choices)


def _setting(values_by_key):
    return _one(*({key: value} for key, values in values_by_key.items() for value in values))


def _do(action, *arguments):
    return st.tuples(st.just(action), *arguments)


_BROKER = _one("orders-0", "orders-1", "orders-2", "orders-3", "quorum-0", "east-0", "east-1", "west-0")
_FIRST_THREE = _one("orders-0", "orders-1", "orders-2")
_NODE = st.one_of(_FIRST_THREE, _BROKER)
_SECONDS = _one(1, 4, 14)
_LIVE_VALUES = {
    "num.io.threads": (32, 2, 17, 8),
    "num.replica.fetchers": (4,),
    "log.retention.ms": (3_600_000, 7_200_000),
    "compression.type": ("zstd", "producer"),
}
_RESTART_VALUES = {"num.partitions": (3, 6, 1), "auto.create.topics.enable": (False,)}
_ODD_VALUES = {keys.MIN_ISR: (1, 3), "max.connections.per.ip.overrides": ("10.0.0.7:200",)}
_LIVE, _RESTART = _setting(_LIVE_VALUES), _setting(_RESTART_VALUES)
_BAD = _setting({key: (value,) for key, value in keys.BAD.items()})
_REMOVAL = _setting(dict.fromkeys(_LIVE_VALUES | _RESTART_VALUES | _ODD_VALUES, (None,)))
_OVERRIDE = _one("a", "b")
_TARGET = st.one_of(st.none(), _NODE)
_STRAY = _one(
    {"num.io.threads": 12},
    {"num.io.threads": None},
    {"log.retention.ms": 1000},
    {"compression.type": "lz4"},
    {"compression.type": None},
    {"message.max.bytes": 5000},
)

_EDITS = [
    _do("configure", _LIVE),
    _do("configure", _RESTART),
    _do("configure", _LIVE, _RESTART),
    _do("configure", _BAD),
    _do("configure", _setting(_ODD_VALUES)),
    _do("configure", _REMOVAL),
    _do("revert"),
    _do("override", _OVERRIDE, st.one_of(_LIVE, _RESTART), _TARGET),
    _do("override", _OVERRIDE, _LIVE, _TARGET, _SECONDS),
    _do("override", st.just("risky"), _one(keys.HANGS, keys.STOPS_A_START), _FIRST_THREE),
    _do("override", st.just("mistyped"), st.just({"num.io.thread": 4})),
    _do("delete_override", _OVERRIDE),
    _do("set_template", _one("kafka:2", "kafka:1")),
    _do("set_template", _one(keys.CRASHING_IMAGE, keys.HANGING_IMAGE, MISSING_IMAGE, OVERSIZED_IMAGE)),
    _do("set_template", st.just("kafka:1"), st.just(["num.partitions=7"])),
    _do("request_restart"),
    _do("scale", _one(4, 3, 5)),
]
_CONTROLS = [
    _do("edit", _one(*({"rollout": {"approval": approval}} for approval in ("Manual", "Automatic")))),
    _do("approve"),
    _do("approve_discard"),
    _do("open_window", _one(-60, 5)),
    _do("edit", _one({"suspend": True}, {"suspend": False})),
    _do(
        "edit",
        _one(
            {"rollout": {"pause": "3s"}},
            {"rollout": {"by": "Rack"}},
            {"rollout": {"by": "Broker"}},
            {"rollout": {"whenUnsafe": "Proceed"}},
            {"drift": {"policy": "Report"}},
            {"drift": {"ignore": ["num.io.threads"]}},
        ),
    ),
    _do("retry"),
    _do("set_budget", _one(1, 0, 2)),
    _do("set_strategy", _one("RollingUpdate", "OnDelete")),
]
_BROKER_FAULTS = [
    _do("delete_pod", _NODE),
    _do("lose_pod", _NODE),
    _do("kill_process", _NODE),
    _do("drain", _NODE),
    _do("cut_off", _NODE, _SECONDS),
    _do("deafen", _NODE, _SECONDS),
    _do("slow_down", _NODE, _one("recovery", "catch_up", "propagation"), _SECONDS),
    _do("make_intolerant", _one("east-0", "east-1", "west-0"), st.just({"num.partitions": 3})),
    _do("forbid_pods", _SECONDS),
    _do("tamper", _STRAY, st.one_of(st.none(), _FIRST_THREE)),
]
_CALLS = _one("evict", "alter", "replace Secret", "replace ConfigMap", "patch", "status")
_OPERATOR_FAULTS = [
    _do("trap", _one(*Mishap), _one("write", "read"), st.integers(0, 20), _SECONDS),
    _do("trap", _one(*Mishap), _CALLS, st.integers(0, 2), _SECONDS),
    _do("kill_operator"),
    _do("second_leader", _SECONDS),
    _do("lag_watch", _one("Pod", "BrokerCluster", "BrokerOverride", "ConfigMap", "StatefulSet"), _SECONDS),
    _do("lose_ledger"),
    _do("delete_config_map"),
    _do("edit_config_map", _FIRST_THREE),
]
_CLAIMANT = _one("first", "second")
_TOPIC_CONFIG = _one(
    {},
    {"config": {topics.RETENTION: 3_600_000}},
    {"config": {topics.RETENTION: 2_592_000_000}},
    {"config": {"compression.type": "zstd"}},
)
_CLAIM = _do("policy", _CLAIMANT, _TOPIC_CONFIG, _one({"deletionPolicy": "Delete"}, {}, {"partitions": 3}))
_QUEUE_ACTIONS = [
    _CLAIM,
    _do("policy", st.just("pattern"), _TOPIC_CONFIG),
    _do("delete_policy", _CLAIMANT),
    _do("delete_policy", _one("first", "second", "pattern")),
    _do("tamper_with_topic", _one({topics.UNDECLARED: 3_600_000}, {"compression.type": "lz4"})),
    _do("delete_topic"),
    _do("lose_queue_ledger"),
    _do("lag_watch", st.just("QueuePolicy"), _SECONDS),
]


def _timed(actions):
    return st.builds(lambda wait, action: (wait, *action), _one(0, 0.03, 0.3, 0.7, 1.5, 3, 6, 16), actions)


_EDIT = _timed(st.one_of(_EDITS))
_RETENTION = _setting({keys.RETENTION: (3_600_000, 2_592_000_000)})
_RETENTION_EDIT = _timed(
    st.one_of(_do("configure", _RETENTION), _do("override", _OVERRIDE, _RETENTION, _TARGET, _one(None, 4)))
)
_STEP = _timed(st.one_of(*_EDITS, *_CONTROLS, *_BROKER_FAULTS, *_OPERATOR_FAULTS))


@st.composite
def _history(draw):
    layout, beginning = draw(
        _one(
            *[("combined", "running")] * 6,
            ("combined", "first boot"),
            ("combined", "by hand"),
            ("split", "running"),
            ("single", "running"),
            *[("racks", "running")] * 2,
            ("split racks", "running"),
            ("voters in one rack", "running"),
        )
    )
    # An edit is sure to come early, since faults matter most while there is work in hand.
    before, after = st.lists(_STEP, max_size=2), st.lists(_STEP, min_size=2, max_size=8)
    steps = [*draw(before), draw(_EDIT), *draw(after)]
    if draw(_one(False, False, False, True)):
        steps.insert(draw(st.integers(0, len(steps))), draw(_RETENTION_EDIT))
        steps.insert(0, (0, "lag_consumer"))
    if draw(_one(False, False, False, True)):
        for step in draw(st.lists(_timed(st.one_of(_QUEUE_ACTIONS)), min_size=2, max_size=6)):
            steps.insert(draw(st.integers(0, len(steps))), step)
        steps.insert(0, (0, *draw(_CLAIM)))
    return History(layout, beginning, draw(st.booleans()), steps)


def histories(series, count, strategy=_history):
    """The same series has the same histories, on every run and machine."""
    batches = (_batch(f"{series}/{number}", strategy) for number in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(batches), count)


def _batch(name, strategy):
    """Small, since in a longer run Hypothesis mostly varies what it has drawn, and each history is dear."""
    drawn = []

    @seed(name)
    @settings(
        max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck), database=None
    )
    @given(strategy())
    def collect(history):
        drawn.append(history)

    collect()
    return drawn[2:]  # the first ones are the simplest that there are
