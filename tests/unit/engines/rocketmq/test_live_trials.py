from tests.unit.engines.rocketmq.model import Model


def test_a_master_tries_a_value_first_and_no_other_broker_gets_one_that_fails_its_sends():
    model = Model("rocketmq")
    model.fails_sends_with = ("slaveTimeout", 3)

    model.config["slaveTimeout"] = 3
    model.settle()

    assert model.altered == [("a-0", "slaveTimeout", 3), ("a-0", "slaveTimeout", 3000)]
    assert "RolledBack" in model.reasons()
    assert model.evicted == []
    assert not any("slaveTimeout" in text for text in model.files.values())


def test_a_value_that_the_masters_bear_reaches_the_slaves_too():
    model = Model("rocketmq")

    model.config["maxMessageSize"] = "1Mi"
    model.settle()

    assert [name for name, _, _ in model.altered] == ["a-0", "b-0", "a-1", "b-1"]
    assert model.reasons() == set()


def test_a_longer_timeout_reaches_all_at_once():
    model = Model("rocketmq")

    model.config["slaveTimeout"] = 9000
    model.step()

    assert len(model.altered) == 4
