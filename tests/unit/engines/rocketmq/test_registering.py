"""A name server that starts well on a value with which no broker can register."""

from dataclasses import replace

import pytest

from tests.unit.engines.rocketmq.model import Model
from tests.unit.specs import override

THREADS = "nameserver.defaultThreadPoolNums"


class Registering(Model):
    def _state(self):
        state = super()._state()
        brokers = {
            name: replace(broker, name_servers=frozenset({"n-0"})) for name, broker in state.brokers.items()
        }
        found = "n-0" in self.reports and self.runs("n-0", THREADS) != 1
        return replace(state, brokers=brokers, registered={"n-0": frozenset(brokers if found else ())})


def threads(number):
    return [override("threads", {THREADS: number}, {"brokers": ["n-0"]})]


@pytest.mark.parametrize("cure", [[], threads(8)], ids=["reverted", "corrected"])
def test_a_name_server_that_nobody_registers_with_is_healed_by_the_next_edit(cure):
    model = Registering("rocketmq")
    model.overrides = threads(1)
    model.settle()
    assert "to register" in str(model.planned.problems)
    model.overrides = cure

    model.settle()

    assert ([name for name, _ in model.evicted], model.reasons()) == (["n-0", "n-0"], set())
