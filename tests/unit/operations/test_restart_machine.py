"""Every pair of a phase and a signal: the phase that follows, or a refusal."""

from dataclasses import replace
from unittest import mock

import pytest

from brokerconfig.brokers import plan
from brokerconfig.members.files import FileChoice
from brokerconfig.operations.restart import signals
from brokerconfig.operations.restart.machine import Phase, step
from brokerconfig.state.ledger import Purpose, RevertedLiveKey
from tests.unit.brokers.passes import Passes
from tests.unit.specs import cluster

NAME, KEY = "orders-0", "num.partitions"
NONE, CLAIMED, EVICTING, STARTING, PROBATION = Phase
REVERTED = RevertedLiveKey(broker=NAME, error="", keys=("num.io.threads",), value=9, fallback=None)
CLAIM = signals.Claim(Purpose.ROLL, (KEY,), FileChoice.WANTED)
TRANSITIONS = [
    (CLAIM, {NONE: CLAIMED, CLAIMED: CLAIMED, EVICTING: EVICTING, STARTING: CLAIMED, PROBATION: CLAIMED}),
    (signals.RevertLiveKeys({"num.io.threads": REVERTED}), {NONE: CLAIMED, PROBATION: CLAIMED}),
    (signals.Postpone(), {CLAIMED: CLAIMED, EVICTING: EVICTING}),
    (signals.Evict(), {CLAIMED: EVICTING, EVICTING: EVICTING}),
    (signals.Cancel(), {CLAIMED: NONE, EVICTING: NONE}),
    (signals.PodStopped(), {CLAIMED: STARTING, EVICTING: STARTING}),
    (signals.ExcusedDelay(), {STARTING: STARTING}),
    (signals.Serving(), {STARTING: PROBATION}),
    (signals.Unwanted(), {STARTING: CLAIMED}),
    (signals.Failed("it crashed"), {STARTING: CLAIMED, PROBATION: CLAIMED}),
    (signals.UpdateProbation(None), {PROBATION: NONE}),
]


def after(view, signal):
    return step(view, view.broker(NAME), signal)[0]


@pytest.fixture(scope="module")
def views():
    """A view in each phase, of a broker that is due a restart."""
    passes = Passes(cluster()).boot()
    passes.manifest = cluster({KEY: 3})
    with mock.patch.object(plan, "plan_restarts", wraps=plan.plan_restarts) as plan_restarts:
        passes.run()
    idle = plan_restarts.call_args.args[0]
    claimed = after(idle, CLAIM)
    evicting = after(claimed, signals.Evict())
    starting = after(evicting, signals.PodStopped())
    broker = starting.broker(NAME)
    on_new_file = replace(broker, report=replace(broker.report, marker=broker.entry.file), differences={})
    starting = replace(starting, brokers=[on_new_file, *starting.brokers[1:]])
    found = [idle, claimed, evicting, starting, after(starting, signals.Serving())]
    return {Phase.of(view.broker(NAME)): view for view in found}


def test_every_signal_is_listed():
    assert {type(signal) for signal, _ in TRANSITIONS} == set(signals.Signal.__args__)


@pytest.mark.parametrize(("signal", "legal"), TRANSITIONS, ids=[type(row[0]).__name__ for row in TRANSITIONS])
def test_a_signal_is_taken_in_its_phases_and_in_no_other(views, signal, legal):
    for phase in Phase:
        if phase in legal:
            assert Phase.of(after(views[phase], signal).broker(NAME)) is legal[phase]
        else:
            with pytest.raises(AssertionError, match="cannot take"):
                after(views[phase], signal)


@pytest.mark.parametrize("signal", [signals.Cancel(), signals.Postpone()])
def test_an_eviction_that_may_be_on_its_way_is_fenced(views, signal):
    verbs = {
        phase: [command.verb for command in step(views[phase], views[phase].broker(NAME), signal)[1]]
        for phase in (CLAIMED, EVICTING)
    }

    assert verbs == {CLAIMED: [], EVICTING: [signals.Verb.FENCE]}
