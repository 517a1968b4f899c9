"""Histories with an upgrade in them, and the mutants of its checks."""

import random
from dataclasses import replace
from datetime import timedelta

from brokerconfig.operations.steps import Step
from tests.simulation import manifests
from tests.simulation.histories import histories
from tests.simulation.kafka import keys
from tests.simulation.kafka.features import NEW_IN_A_SPEC, OLD_IMAGE
from tests.simulation.link import Mishap
from tests.simulation.mutants import Mutant

_PLANNING = "brokerconfig.operations.features.planning"
# The operator sees the lower levels within a drift interval.
UNFINISHED = [(0, "lower_levels"), (31, "edit", {})]
RAISE = ("edit", {"features": NEW_IN_A_SPEC})
_STEPS = [
    RAISE,
    ("edit", {"features": None}),
    ("set_template", OLD_IMAGE),
    ("set_template", OLD_IMAGE),
    ("set_template", manifests.IMAGE),
    *(("trap", mishap, "raise", 0, 4) for mishap in Mishap),
]


def upgrade_histories(series, count):
    """The usual histories, on a cluster whose levels are those of an older image."""
    chance = random.Random(series)
    for history in histories(f"upgrades {series}", count):
        steps = list(history.steps)
        for action in [RAISE, *chance.choices(_STEPS, k=chance.randint(1, 4))]:
            steps.insert(chance.randint(0, len(steps)), (chance.choice((0, 0.03, 0.7, 3, 16)), *action))
        yield history._replace(steps=[*UNFINISHED[: 2 if history.beginning == "running" else 1], *steps])


def _nothing(*_, **__):
    return None


async def _assume_valid(admin, cluster, ledger, seen):
    return replace(seen, upgrade_validated=cluster.features)


MUTANTS = {
    "validating the levels first": Mutant(
        "brokerconfig.brokers.reconciler.validate_upgrade",
        _assume_valid,
        "levels_are_validated_first",
        [*UNFINISHED, (0, *RAISE)],
    ),
    "raising levels after the roll": Mutant(
        f"{_PLANNING}._is_rolling",
        _nothing,
        "levels_wait_for_the_roll",
        [*UNFINISHED, (0, "configure", keys.CRASHES), (0, *RAISE), (30, "edit", {})],
    ),
    "raising levels only while every broker is up": Mutant(
        f"{_PLANNING}._held_by_brokers",
        _nothing,
        "levels_wait_for_the_roll",
        [*UNFINISHED, (0, "forbid_pods", 14), (0, "lose_pod", "orders-2"), (1, *RAISE)],
    ),
    "approval of the levels": Mutant(
        "brokerconfig.operations.gates.revision",
        lambda view: view.revision,
        "raises_are_permitted",
        [*UNFINISHED, (0, "edit", {"rollout": {"approval": "Manual"}}), (1, "approve"), (1, *RAISE)],
    ),
    "holding a roll into an old image": Mutant(
        "brokerconfig.brokers.roll_holds.too_old_image",
        _nothing,
        "no_restart_into_an_old_image",
        [(0, "set_template", OLD_IMAGE)],
    ),
    "keeping a crashing pod from an old image": Mutant(
        "brokerconfig.operations.restart.recovery.too_old_image",
        _nothing,
        "no_restart_into_an_old_image",
        [(0, "set_template", OLD_IMAGE), (1, "kill_process", "orders-1"), (2, "kill_process", "orders-1")],
    ),
    "waiting out a raise that got no answer": Mutant(
        f"{_PLANNING}._IN_DOUBT_FOR",
        timedelta(0),
        "no_restart_into_an_old_image",
        [
            *UNFINISHED,
            *[(0, "trap", Mishap.LANDS_LATE, "raise", 0, 2)] * 5,
            (0, "trap", Mishap.IS_SLOW, "evict", 0, 3),
            (0, *RAISE),
            (0.3, "set_template", OLD_IMAGE),
        ],
    ),
    "reading the levels back": Mutant(
        f"{_PLANNING}._raise",
        lambda view, *_: Step(view),
        "applied_levels_are_in_force",
        [*UNFINISHED, (0, *RAISE)],
    ),
}
