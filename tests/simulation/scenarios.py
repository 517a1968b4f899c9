"""Lets a test be written as `async def test_x(world)`, in virtual time and under all invariants."""

import functools
import inspect

import pytest

from tests.simulation.world import simulate


def scenario(test=None, *, layout="combined", booted=True, static_quorum=False):
    """Other arguments of the test are left to pytest."""
    if test is None:
        return functools.partial(scenario, layout=layout, booted=booted, static_quorum=static_quorum)

    def run(**arguments):
        async def body(world):
            if booted:
                await (world.boot_static() if static_quorum else world.boot())
            try:
                await test(world, **arguments)
            except AssertionError as error:
                error.add_note(world.story())
                raise

        simulate(body, layout)

    run.__name__, run.__dict__ = test.__name__, dict(test.__dict__)
    run.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return pytest.mark.simulation(run)
