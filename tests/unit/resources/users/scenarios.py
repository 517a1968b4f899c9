"""A running cluster whose operator syncs users, for `async def test_x(world)`."""

import functools

from tests.simulation.access.histories import WIDE
from tests.simulation.scenarios import scenario

PRODUCER = {"produces": ["pay.invoices"]}
WRITE = "Write on topic pay.invoices"


def with_users(test):
    @functools.wraps(test)
    async def run(world, **arguments):
        world.enable_users()
        await world.boot()
        world.grant(WIDE)
        await world.until(world.is_applied)
        await test(world, **arguments)

    return scenario(run, layout="single", booted=False)


async def reaches(world, name, reason="Applied", saying=""):
    """Long enough for a sweep."""
    await world.wait(0.2)

    def is_there():
        found, message = world.user_state(name)
        return found == reason and saying in message

    assert await world.reaches(is_there, within=40), world.user_state(name)
    return world.user_status(name)


async def declare(world, name, *fields, reason="Applied", saying=""):
    world.user(name, *fields)
    return await reaches(world, name, reason, saying)


def external(principal):
    return {"authentication": {"type": "External", "principal": principal}}


def restart(world):
    world.replicas[0].stop()
    world.start_operator()
