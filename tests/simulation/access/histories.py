"""Random histories of grants, revocations and rotations, and how one is played."""

import random

from brokerconfig.kube.resources import BROKER_USERS
from tests.simulation import clock
from tests.simulation.access.actions import OF_TENANT
from tests.simulation.histories import History
from tests.simulation.link import Mishap
from tests.simulation.world import simulate

WIDE = {"queues": ["pay.*"], "consume": ["shop.orders"]}
_NARROW = {"queues": ["pay.invoices", "pay.billing"]}
_RIGHTS = (
    {"produces": ["pay.invoices"]},
    {"produces": ["pay.*"]},
    {"produces": ["pay.invoices", "pay.refunds"]},
    {"produces": ["pay.*", "pay.invoices"], "consumes": [{"queue": "pay.*", "group": "pay.billing"}]},
    {"produces": ["pay.invoices"], "consumes": [{"queue": "shop.orders", "group": "pay.billing"}]},
    {},
)
_BEYOND_THE_GRANT = ({"produces": ["shop.orders"]}, {"produces": ["pay.invoices", "p*"]})
_ROTATIONS = (
    {"rotation": {"overlap": "8s"}},
    {"rotation": {"overlap": "0s"}},
    {"rotation": {"overlap": "40s"}},
)
_SHARED = {"authentication": {"type": "External", "principal": "CN=shared"}}
_WITH_PASSWORD, _EXTERNAL = ("billing", "billing", "refunds", "shop"), ("reader", "writer")
_LOGINS = ("pay.billing", "pay.billing_alt", "shop", "CN=shared")
_CALLS = (
    "write",
    "read",
    "password",
    "grant",
    "revoke",
    "removal",
    "create Secret",
    "replace Secret",
    "status",
)
_LATE_MISHAPS = (Mishap.IS_SLOW, Mishap.ANSWERS_SLOWLY, Mishap.LANDS_LATE, Mishap.DEPOSED)
_PATIENCE = 300


def _step(draw):
    one, seconds = draw.choice, draw.choice((1, 4, 14))
    actions = [
        *[("user", one(_WITH_PASSWORD), one(_RIGHTS), one(_ROTATIONS))] * 4,
        *[("user", one(_EXTERNAL), _SHARED, one(_RIGHTS))] * 2,
        ("user", "billing", one(_BEYOND_THE_GRANT), one(_ROTATIONS)),
        ("user", one(_WITH_PASSWORD), {"produces": ["pay*x"]}, one(_ROTATIONS)),
        *[("delete_user", one(_WITH_PASSWORD + _EXTERNAL))] * 2,
        *[("rotate", one(_WITH_PASSWORD))] * 3,
        *[("grant", *one(([WIDE], [_NARROW], [], [WIDE | {"limits": {"users": 1}}])))] * 2,
        ("label_tenant", one(("pay", "other"))),
        ("edit", {"suspend": one((True, False))}),
        ("delete_secret", one(_WITH_PASSWORD)),
        ("change_password", one(_LOGINS)),
        ("delete_acls", one(_LOGINS)),
        ("add_others_acl", "CN=shared"),
        ("take_brokers_away", seconds),
        *[("trap", one(list(Mishap)), one(_CALLS), draw.randrange(3), seconds)] * 4,
        *[("kill_operator",)] * 2,
        ("second_leader", seconds),
        ("lag_watch", one(("BrokerUser", "BrokerCluster")), seconds),
        *[("lose_user_ledger",)] * (draw.random() < 0.3),
    ]
    return one((0, 0.03, 0.3, 1.5, 6, 16, 45)), *one(actions)


def histories(series, count):
    """The same series has the same histories, on every run and machine."""
    for number in range(count):
        draw = random.Random(f"{series}/{number}")
        first = (0, "user", "billing", draw.choice(_RIGHTS), draw.choice(_ROTATIONS))
        yield History("single", "running", True, [first, *(_step(draw) for _ in range(draw.randint(3, 12)))])


def play(history):
    async def scenario(world):
        world.enable_users()
        await world.boot()
        world.grant(WIDE)
        await world.until(world.is_applied)
        world.journal.writes.clear()
        for wait, action, *arguments in history.steps:
            await world.wait(wait)
            world.journal.note(f"STEP {action} {arguments}")
            world.was_late |= action == "second_leader" or (
                action == "trap" and arguments[0] in _LATE_MISHAPS
            )
            getattr(world, action)(*arguments)
        await world.wait(20)
        await _converges(world)
        return world

    return simulate(scenario, history.layout)


async def _converges(world):
    """With the faults ended and the specs within the grant, all is as declared, and nothing is written."""
    world.journal.note("STEP the faults end")
    world.traps.clear()
    world.edit({"suspend": None})
    await world.wait(70)
    _check_revoked(world)
    world.grant(WIDE)
    world.label_tenant("pay")
    for user in world.store.list(BROKER_USERS):
        name, spec = user["metadata"]["name"], user["spec"]
        is_beyond = name in OF_TENANT and any(
            spec.get("produces") == own["produces"] for own in _BEYOND_THE_GRANT
        )
        if is_beyond or spec.get("produces") == ["pay*x"]:
            world.user(name, spec, _RIGHTS[0])
    shortfall, deadline = world.access_referee.shortfall, clock.now() + _PATIENCE
    while clock.now() < deadline:
        is_done = await world.reaches(lambda: not shortfall(), 40, every=2)
        if is_done and await world.stays_quiet(35) and not shortfall():
            return
    world.journal.violated("converges", shortfall() or "the operator keeps writing")
    world.check()


def _check_revoked(world):
    """Whatever the tenant's specs say, it has nothing beyond its grant."""
    referee, tenant = world.access_referee, {"metadata": {"namespace": "pay"}}
    for login in {*world.authorizer.acls, *world.authorizer.passwords}:
        if login.startswith("pay.") and login.removesuffix("_alt") not in referee.strays:
            kept = [
                right
                for right in world.authorizer.rights(login)
                if not referee.timeline.present.permits(tenant, right)
            ]
            if kept or (login in world.authorizer.passwords and not referee.timeline.present.grants):
                world.journal.violated("a_withdrawn_grant_is_revoked", f"{login} keeps {kept or 'its login'}")
