"""For any edit, the webhook, `plan` and the reconciler name the same changes, restarts and holds.

PREVIEW_EXAMPLES lengthens the search.
"""

import os
import re

import pytest
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st

from brokerconfig.api.base import Manifest
from brokerconfig.api.names import DISCARD_ANNOTATION
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.kube.resources import BROKER_OVERRIDES
from brokerconfig.members.differences import POD_TEMPLATE
from brokerconfig.wording import counted
from tests.simulation.kafka import keys
from tests.simulation.webhook import Webhook
from tests.simulation.world import simulate
from tests.unit.cli.test_plan_comes_true import planned

pytestmark = pytest.mark.simulation

EXAMPLES = int(os.environ.get("PREVIEW_EXAMPLES", 8))
VALUES = {
    "num.io.threads": (32, 8),
    "compression.type": ("zstd", "producer"),
    "message.max.bytes": (500_000,),
    "max.connections.per.ip.overrides": ("10.0.0.7:200",),
    keys.RETENTION: (3_600_000, 2_592_000_000),
    "num.partitions": (3, 1),
    "auto.create.topics.enable": (False,),
}
CONTROLS = {
    "none": lambda world: None,
    "approval": lambda world: world.rollout(approval="Manual"),
    "window": lambda world: world.open_window(after=3600),
    "suspend": lambda world: world.edit({"suspend": True}),
}
GATES = {"AwaitingApproval": "wait for approval", "AwaitingWindow": "wait for the next window"}
WAITS = {*GATES, "Suspended"}


def configs(*more):
    pairs = [(key, value) for key, values in VALUES.items() for value in (*values, *more)]
    return st.lists(st.sampled_from(pairs), min_size=1, max_size=3).map(dict)


EDITS = st.one_of(
    st.tuples(st.just("configure"), configs(None)),
    # The two overrides never tie, since they share no broker at the same level.
    st.tuples(st.just("override"), st.just("a"), configs(), st.sampled_from([None, "orders-1"])),
    st.tuples(st.just("override"), st.just("b"), configs(), st.just("orders-2")),
    st.sampled_from(
        [("revert",), ("delete_override", "a"), ("set_template", "kafka:2"), ("request_restart",)]
    ),
)


@seed("previews")
@settings(
    max_examples=EXAMPLES,
    phases=[Phase.explicit, Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(EDITS, min_size=2, max_size=4), st.sampled_from(list(CONTROLS)))
@example([("configure", {keys.RETENTION: 3_600_000, "num.partitions": 3}), ("revert",)], "approval")
@example(
    [
        ("override", "a", {keys.RETENTION: 2_592_000_000, "num.partitions": 3}, "orders-1"),
        ("delete_override", "a"),
    ],
    "window",
)
@example([("configure", {"num.io.threads": 32, "num.partitions": 3})], "suspend")
def test_the_webhook_plan_and_the_reconciler_agree(edits, control):
    async def scenario(world):
        await world.boot()
        world.lag_consumer()
        for edit in edits:
            CONTROLS[control](world)
            await world.wait(1)
            await assert_agreement(world, *edit)

    simulate(scenario)


async def assert_agreement(world, action, *arguments):
    webhook, before, evicted = Webhook(world.store), running(world), len(world.evictions)
    preview, faults = await planned(world, lambda world: getattr(world, action)(*arguments))
    answers = await webhook.review()
    assert not faults
    changes = [change for change in (*preview.live, *preview.at_restart) if not change.hidden]
    changes = [change for change in changes if change.key != POD_TEMPLATE]
    tokens = {token for change in preview.discards for token in change.hold.tokens}

    # The webhook sees only the specs of our own kinds.
    for _, answer in answers:
        warnings = [str(warning) for warning in answer.warnings]
        assert not answer.faults
        assert {line for line in warnings if line.startswith(("live: ", "restart: "))} == {
            *as_warnings("live", preview.live),
            *as_warnings("restart", preview.at_restart),
        }
        assert tokens_in(warnings) == tokens
        assert {reason for reason, words in GATES.items() if words in " ".join(warnings)} == (
            preview.waits.keys() & GATES
        )
        assert any("is suspended" in line for line in warnings) == bool(
            world.cluster()["spec"].get("suspend")
        )

    waits, held_tokens = await lift_each_hold(world)
    assert held_tokens == tokens
    assert waits == set(preview.waits)
    assert sorted(world.evictions[evicted:]) == sorted(
        restart.pod for restart in (*preview.restarts, *preview.held_back)
    )
    assert {
        (pod, key): (before[pod, key], value)
        for (pod, key), value in running(world).items()
        if value != before[pod, key]
    } == {
        (pod, change.key): (as_text(change.old), as_text(change.new))
        for change in changes
        for pod in change.targets
    }


async def lift_each_hold(world):
    """Until all is applied. Returns the reasons and the discard tokens that the statuses showed."""
    waits, tokens = set(), set()
    for _ in range(100):
        await world.wait(2)
        overrides = [body["metadata"]["name"] for body in world.store.list(BROKER_OVERRIDES)]
        if held := [name for name in (None, *overrides) if "discard" in world.status(name)]:
            tokens.add(token := world.status(held[0])["discard"]["token"])
            if held[0]:
                world.store.patch(
                    BROKER_OVERRIDES, held[0], {"metadata": {"annotations": {DISCARD_ANNOTATION: token}}}
                )
            else:
                world.annotate(DISCARD_ANNOTATION, token)
        elif world.reason() in WAITS:
            # A suspended cluster says so even if nothing is held back, and is then ready.
            if world.reason() != "Suspended" or not Manifest.of(world.cluster()).is_true("Ready"):
                waits.add(world.reason())
            world.edit({"suspend": None, "rollout": {"approval": None, "windows": None}})
        elif world.is_applied():
            return waits, tokens
    raise AssertionError(f"never applied\n{world.story()}")


def running(world):
    return {
        (pod, key): process.running[key]
        for pod, process in world.kafka.processes.items()
        for key in keys.DEFAULTS
    }


def as_text(value):
    return ",".join(value) if isinstance(value, tuple) else keys.text(value)


def as_warnings(kind, changes):
    show = broker_catalog("4.3").show_change
    return [
        f"{kind}: {show(change.key, change.old, change.new)} ({counted(len(change.targets), 'broker')})"
        for change in changes
    ]


def tokens_in(lines):
    return set(re.findall(r"discard=(\w+)", " ".join(lines)))
