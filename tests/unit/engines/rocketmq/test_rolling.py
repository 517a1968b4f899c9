import pytest

from brokerconfig.state.ledger import Ledger
from tests.unit.engines.rocketmq.model import VERSIONS, Model
from tests.unit.specs import override

OPEN = {"a-0": 6, "b-0": 6}
RESTART = {"flushConsumerOffsetInterval": 4000}
SYNCHRONOUS = {"brokerRole": "SYNC_MASTER", "totalReplicas": 2, "inSyncReplicas": 2}

pytestmark = pytest.mark.parametrize("engine", VERSIONS)


def draining(engine, **spec):
    model = Model(engine, **spec)
    model.quiet_for = 0
    model.overrides = [override("one", RESTART, {"brokers": ["a-0"]})]
    model.settle(until=lambda: model.permissions()["a-0"] == 4)
    model.step()
    return model


def test_slaves_go_first_and_each_master_only_while_it_alone_is_drained(engine):
    model = Model(engine)
    model.config |= RESTART

    model.settle()

    assert model.evicted == [
        ("a-1", OPEN),
        ("b-1", OPEN),
        ("a-0", OPEN | {"a-0": 4}),
        ("b-0", OPEN | {"b-0": 4}),
    ]
    assert (model.permissions(), model.reasons()) == (OPEN, set())


def test_a_slave_that_sends_wait_for_goes_only_while_its_master_is_drained(engine):
    model = Model(engine, SYNCHRONOUS)
    model.config |= RESTART

    model.settle()

    assert model.evicted[:2] == [("a-1", OPEN | {"a-0": 4}), ("b-1", OPEN | {"b-0": 4})]


def test_a_master_that_still_takes_sends_is_waited_for_but_not_for_ever_and_starts_drained(engine):
    model = draining(engine)
    assert model.evicted == []
    assert "a-0 is handing over its work: a-0 still takes sends" in [
        problem.message for problem in model.planned.problems
    ]

    model.settle(until=lambda: model.evicted)

    assert ([name for name, _ in model.evicted], model.runs("a-0", "brokerPermission")) == (["a-0"], 4)


@pytest.mark.parametrize("policy", ["Repair", "Report"])
@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_write_permission_comes_back_when_the_restart_is_cancelled(engine, policy, ledger_is_lost):
    model = draining(engine, drift={"policy": policy})
    model.overrides = []
    if ledger_is_lost:
        model.ledger = Ledger()

    model.settle()
    model.start("a-0")

    assert (model.evicted, model.permissions(), model.reasons()) == ([], OPEN, set())


def test_a_group_stays_drained_until_its_slave_has_been_rolled_back(engine):
    model = Model(engine, SYNCHRONOUS)
    model.crashes_on = "4000"
    model.config |= RESTART

    model.settle()

    assert model.evicted == [("a-1", OPEN | {"a-0": 4})] * 2
    assert (model.permissions(), model.reasons()) == (OPEN, {"RolledBack"})
    assert "had already taken it" not in str(model.planned.problems)


@pytest.mark.parametrize(("when_unsafe", "restarted"), [("Wait", []), ("Proceed", ["a-0"])])
def test_when_unsafe_decides_if_the_other_group_is_read_only_on_purpose(engine, when_unsafe, restarted):
    model = Model(engine, rollout={"whenUnsafe": when_unsafe})
    model.overrides = [override("shut", {"brokerPermission": 4}, {"pools": ["b"]})]
    model.settle()
    model.overrides.append(override("one", RESTART, {"brokers": ["a-0"]}))

    model.settle()

    assert [name for name, _ in model.evicted] == restarted
    assert model.reasons() == (set() if restarted else {"WouldInterrupt"})


def test_a_live_key_restarts_nobody_and_falls_back_when_removed(engine):
    model = Model(engine)
    for config, expected in (({"messageIndexEnable": False}, False), ({}, True)):
        model.config = config
        model.settle()
        model.start("a-1")
        assert [model.runs(name, "messageIndexEnable") for name in ("a-0", "a-1")] == [expected] * 2
    assert model.evicted == []


def test_a_name_servers_key_restarts_only_name_servers(engine):
    model = Model(engine)
    model.config["nameserver.orderMessageEnable"] = True

    model.settle()

    assert [name for name, _ in model.evicted] == ["n-0"]


def test_an_invalid_spec_in_a_drain_ends_the_drain(engine):
    model = draining(engine)
    model.config["noSuchKey"] = 1

    model.settle()

    assert model.permissions() == {"a-0": 6, "b-0": 6}
    assert "a-0" not in [name for name, _ in model.evicted]
