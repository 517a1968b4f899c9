"""A Rust broker that waits for its name server, because of its own file or not."""

from tests.unit.engines.rocketmq.model import Model

TYPO = {"namesrvAddr": "nowhere:9876"}


def test_a_wrong_address_is_rolled_back():
    model = Model("rocketmq-rust", rollout={"timeout": "10s"})
    model.config |= TYPO

    model.settle()

    assert [name for name, _ in model.evicted] == ["a-1", "a-1"]
    assert "it waits for a name server, at nowhere:9876" in str(model.planned.problems)


def test_reverting_a_wrong_address_heals_before_the_timeout():
    model = Model("rocketmq-rust")
    model.config |= TYPO
    model.settle(until=lambda: model.evicted)
    model.config = {}

    model.settle()

    assert ([name for name, _ in model.evicted], model.reasons()) == (["a-1", "a-1"], set())


def test_a_wrong_address_at_the_first_boot_can_be_fixed():
    model = Model("rocketmq-rust", TYPO)
    model.config = {}

    model.settle()

    assert (len(model.evicted), model.reasons()) == (4, set())
