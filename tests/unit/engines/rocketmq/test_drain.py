from dataclasses import replace
from datetime import timedelta

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.discards.holds import discard_status
from brokerconfig.engines.closing import Backlog, Outlook, Unread
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.state.ledger import Ledger, encode
from tests.unit.engines.rocketmq.model import POOLS, STATEFUL_SETS, VERSIONS, Model, rocketmq
from tests.unit.engines.rocketmq.test_rolling import OPEN, RESTART, SYNCHRONOUS
from tests.unit.specs import override, siblings_of

GROUP = ["b-0", "b-1"]
CLOSED = {"a-0": 6, "b-0": 4}
BEHIND = Unread("pay", 7, Outlook.PROGRESSING, "billing")
AWAY = Unread("pay", 7, Outlook.READER_AWAY, "billing")
DEAD = Unread("%DLQ%billing", 2, Outlook.NO_READER)


@pytest.fixture
def model():
    return Model("rocketmq")


def run(model, seconds):
    for _ in range(seconds):
        model.step()


def rest(model):
    """Long enough for both of a drain's waits."""
    for _ in range(3):
        model.now += timedelta(seconds=32)
        run(model, 4)


def draining(model, *unread, names=GROUP):
    model.backlog = Backlog(unread)
    model.spec["drain"] = names
    rest(model)
    return model


def states(model):
    return {broker.name: broker.state for broker in model.planned.brokers if broker.state != "Applied"}


def judged(model, **spec):
    siblings = siblings_of(stateful_sets=STATEFUL_SETS, ledger=model.ledger)
    return judge_cluster(rocketmq(model.engine, **spec), rocketmq(model.engine, **model.spec), siblings)


def said(model):
    return "; ".join(problem.message for problem in model.planned.problems)


@pytest.mark.parametrize("engine", VERSIONS)
def test_a_group_is_closed_and_is_drained_only_once_it_is_read_and_idle(engine):
    model = draining(Model(engine), BEHIND)
    assert (model.permissions(), states(model)) == (CLOSED, dict.fromkeys(GROUP, "Draining"))
    assert said(model) == "group b is closed to writes, and still has 7 messages of pay unread by billing"

    for position in "123":
        model.backlog = Backlog((), position)
        run(model, 31)
        assert states(model) == dict.fromkeys(GROUP, "Draining")
    run(model, 2)
    assert (states(model), model.reasons()) == (dict.fromkeys(GROUP, "Drained"), set())

    before = encode(model.ledger), list(model.altered)
    run(model, 5)
    assert (encode(model.ledger), model.altered, model.evicted) == (*before, [])


def test_clients_get_time_to_learn_a_new_route_before_the_old_one_closes(model):
    model.groups["b"] = {"queues": frozenset({"pay", "lonely"})}
    draining(model)
    assert (model.reasons(), model.altered) == ({"DoesNotFit"}, [])
    assert "closing group b would leave lonely with no writable queue" in said(model)

    model.groups["a"] = model.groups["b"]
    run(model, 32)
    assert model.permissions() == OPEN
    run(model, 2)
    assert model.permissions() == CLOSED


@pytest.mark.parametrize(
    ("other", "reason", "text"),
    [
        ({"is_full": True}, "DoesNotFit", "group a has a full disk"),
        ({"copies": 3}, "DoesNotFit", "group a has 2 of the 3 brokers"),
        (UnsupportedError("its ACLs deny that"), "Unsupported", "group a: its ACLs deny that"),
    ],
)
def test_nothing_is_closed_unless_another_group_is_known_to_take_writes(model, other, reason, text):
    model.groups["a"] = other
    draining(model)
    assert (model.reasons(), model.altered) == ({reason}, [])
    assert text in said(model)


def test_a_group_that_is_read_only_on_purpose_takes_no_writes(model):
    model.overrides = [override("shut", {"brokerPermission": 4}, {"pools": ["a"]})]
    draining(model)
    assert (model.reasons(), model.permissions()) == ({"DoesNotFit"}, {"a-0": 4, "b-0": 6})


def test_the_last_open_group_stays_open(model):
    draining(model, names=["a-0", "b-0"])
    assert (model.reasons(), model.altered) == ({"DoesNotFit"}, [])
    draining(model, names=["b-0"])
    draining(model, names=["a-0", "b-0"])
    assert (model.reasons(), model.permissions()) == ({"DoesNotFit"}, CLOSED)
    assert states(model) == {"a-0": "DrainPending", "b-0": "Drained"}


def test_one_drain_takes_the_place_of_another_with_no_stall_and_no_outage(model):
    draining(model)
    model.spec["drain"] = ["a-0"]
    for _ in range(80):
        model.step()
        assert "DoesNotFit" not in model.reasons()
        assert 6 in model.permissions().values()
    assert (model.permissions(), states(model)) == ({"a-0": 4, "b-0": 6}, {"a-0": "Drained"})


@pytest.mark.parametrize("policy", ["Repair", "Report"])
@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_a_cancelled_drain_opens_the_group_and_its_file(model, policy, ledger_is_lost):
    model.spec["drift"] = {"policy": policy}
    draining(model, BEHIND)
    model.start("b-0")
    assert model.permissions() == CLOSED

    model.spec["drain"] = []
    if ledger_is_lost:
        model.ledger = Ledger()
    model.settle()
    assert (model.permissions(), model.reasons(), states(model)) == (OPEN, set(), {})
    model.start("b-0")
    assert (model.permissions(), model.ledger.group_drains, model.evicted) == (OPEN, {}, [])


def test_a_drain_beats_a_declared_permission_which_comes_back_after_it(model):
    model.config["brokerPermission"] = 7
    draining(model)
    assert (model.permissions(), model.reasons()) == ({"a-0": 7, "b-0": 4}, set())
    draining(model, names=[])
    assert model.permissions() == {"a-0": 7, "b-0": 7}


def test_a_group_that_somebody_keeps_opening_is_contested_and_not_drained(model):
    draining(model)
    for _ in range(3):
        model.set("b-0", "brokerPermission", 6)
        run(model, 3)
        assert (model.permissions(), states(model)["b-0"]) == (CLOSED, "Draining")
    model.set("b-0", "brokerPermission", 6)
    rest(model)
    assert (model.permissions(), states(model)["b-0"]) == (OPEN, "Draining")
    assert "Contested" in model.reasons()


def test_approval_and_windows_govern_the_closing_and_not_what_follows(model):
    model.spec["rollout"] = {"approval": "Manual"}
    draining(model, BEHIND)
    assert (model.reasons(), model.altered) == ({"AwaitingApproval"}, [])

    model.annotations["brokerconfig.dev/approve"] = model.planned.revision
    opens = model.now + timedelta(hours=1)
    model.spec["rollout"]["windows"] = [{"start": f"{opens:%H:%M}", "duration": "10m"}]
    rest(model)
    assert (model.reasons(), model.altered) == ({"AwaitingWindow"}, [])

    model.now = opens
    run(model, 3)
    model.now += timedelta(hours=1)
    assert states(draining(model)) == dict.fromkeys(GROUP, "Drained")
    assert draining(model, names=[]).permissions() == OPEN


def test_a_roll_goes_first_and_a_later_one_stalls_where_it_would_stop_writes(model):
    model.config |= RESTART
    model.spec["drain"] = GROUP
    run(model, 40)
    draining(model, BEHIND)
    assert (len(model.evicted), model.permissions()) == (4, CLOSED)
    assert all(6 in permissions.values() for _, permissions in model.evicted)

    model.config = {}
    run(model, 30)
    assert [name for name, _ in model.evicted[4:]] == ["a-1", "b-1", "b-0"]
    assert (model.reasons(), model.permissions()) == ({"WouldInterrupt", "Moving"}, CLOSED)
    assert "take it out of spec.drain" in said(model)


def test_what_nobody_reads_needs_a_token_which_covers_nothing_else(model):
    draining(model, AWAY, DEAD)
    assert model.reasons() == {"Moving"}
    model.now += model.cluster.timeout
    rest(model)
    held = discard_status(model.planned.problems)
    assert (model.reasons(), states(model)["b-0"]) == ({"WouldDiscard"}, "Draining")
    assert (held.messages, held.unread, held.groups, held.queues) == (9, 7, ["billing"], ["pay", DEAD.queue])

    model.annotations["brokerconfig.dev/discard"] = held.token
    model.step()
    assert (model.reasons(), states(model)["b-0"]) == (set(), "Drained")
    assert draining(model, AWAY).reasons() == set()
    assert draining(model, BEHIND).reasons() == {"Moving"}
    assert draining(model, AWAY, replace(AWAY, reader="audit")).reasons() == {"WouldDiscard"}

    draining(model, names=[])
    draining(model, AWAY, DEAD)
    model.now += model.cluster.timeout
    assert draining(model, AWAY, DEAD).reasons() == {"WouldDiscard"}


@pytest.mark.parametrize(("unread", "state"), [((), "Drained"), ((BEHIND,), "Draining")])
def test_a_master_that_stops_leaves_the_verdict_as_it_was(model, unread, state):
    draining(model, *unread)
    del model.reports["b-0"]
    assert states(draining(model)) == dict.fromkeys(GROUP, state)


def test_a_slave_alone_closes_nothing_and_is_drained_only_if_its_group_can_spare_it(model):
    draining(model, BEHIND, names=["b-1"])
    assert (states(model), model.altered, model.reasons()) == ({"b-1": "Drained"}, [], set())

    model.config |= SYNCHRONOUS
    run(model, 30)
    assert (states(model), model.reasons()) == ({"b-1": "DrainPending"}, {"DoesNotFit"})

    model.config = {}
    rest(model)
    del model.reports["b-0"]
    model.step()
    assert states(model)["b-1"] == "DrainPending"


def test_a_group_that_elects_its_master_closes_only_if_all_of_it_is_named(model):
    model.groups["b"] = {"is_elected": True}
    draining(model, names=["b-0"])
    assert (model.reasons(), model.altered) == ({"DoesNotFit"}, [])
    assert draining(model).permissions() == CLOSED
    assert model.runs("b-1", "brokerPermission") == 4
    assert draining(model, names=["b-1"]).permissions() == OPEN


def test_an_invalid_spec_leaves_a_group_closed(model):
    draining(model)
    model.config["noSuchKey"] = 1
    assert draining(model, names=[]).permissions() == CLOSED


@pytest.mark.parametrize("name", ["n-0", "b"])
def test_a_name_server_or_a_group_is_no_broker(model, name):
    assert f"spec.drain[0]: {name!r} is no broker" in str(*judged(model, drain=[name]).faults)
    assert (draining(model, names=[name]).reasons(), model.altered) == ({"TargetNotFound"}, [])


def test_balance_is_refused(model):
    faults = judged(model, drain=GROUP, balance={"policy": "Automatic"}).faults
    assert [fault.path for fault in faults] == ["spec.balance"]


@pytest.mark.parametrize(
    ("before", "after", "warned"),
    [
        ([], ["b-0"], ["live: brokerPermission 6 -> 4 (2 brokers)"]),
        (["b-0"], GROUP, []),
        ([], ["b-1"], []),
        (GROUP, [], ["live: brokerPermission 4 -> 6 (2 brokers)"]),
    ],
)
def test_admission_tells_what_is_closed_or_opened(model, before, after, warned):
    judgement = judged(draining(model, names=before), drain=after)
    assert (judgement.faults, [str(warning) for warning in judgement.warnings]) == ([], warned)

    model.altered.clear()
    assert len(draining(model, names=after).altered) == 2 * len(warned)


def test_a_group_that_is_removed_while_it_closes_holds_up_no_roll(model):
    model.spec["drain"] = GROUP
    model.settle(until=lambda: model.ledger.in_flight())
    assert model.ledger.in_flight() == ["Moving"]

    model.spec["pools"] = [pool for pool in POOLS if pool["name"] != "b"]
    for name in GROUP:
        del model.pods[name], model.reports[name]
    model.config |= RESTART
    model.spec["rollout"] = {"whenUnsafe": "Proceed"}
    run(model, 40)

    assert {"a-0", "a-1"} <= {name for name, _ in model.evicted}
