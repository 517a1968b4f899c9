from dataclasses import replace

import pytest

from brokerconfig.state.ledger import Ledger
from tests.unit.engines.rocketmq.model import VERSIONS, Model

GUARD, FORCED = "validateSystemTopicWhenUpdateTopic", "cleanFileForciblyEnable"


@pytest.mark.parametrize("engine", VERSIONS)
def test_a_new_cluster_guards_its_system_topics_and_keeps_unexpired_messages_on_a_full_disk(engine):
    model = Model(engine)

    assert (model.runs("a-0", GUARD), model.runs("a-0", FORCED)) == (True, False)


@pytest.mark.parametrize("engine", VERSIONS)
@pytest.mark.parametrize(
    "config", [{}, {GUARD: False}, {FORCED: True}, {GUARD: False, FORCED: True}], ids=str
)
def test_a_lost_ledger_changes_no_default(engine, config):
    model = Model(engine, config)
    files = model.files

    model.ledger = Ledger()
    model.settle()

    assert (model.files, model.evicted) == (files, [])


def test_a_guard_that_was_left_lifted_is_put_back_with_no_restart():
    model = Model("rocketmq")
    model.set("a-0", GUARD, True)
    model.reports["a-0"] = replace(model.reports["a-0"], dynamic={GUARD: False})

    model.step()
    sent = [
        (config_change.scope, config_change.key, config_change.value)
        for config_change in model.planned.actions.config_changes
    ]
    model.reports["a-0"] = replace(model.reports["a-0"], dynamic={})
    model.settle()

    assert sent == [("a-0", GUARD, True)]
    assert (model.reasons(), model.evicted) == (set(), [])
    assert GUARD not in model.files["a-0.properties"]
