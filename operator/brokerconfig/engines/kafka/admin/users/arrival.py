"""Waits until a broker goes by a change. It is committed at once, but each applies it in its own time."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Collection, Mapping
from dataclasses import dataclass, field

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.kafka.admin.users import acls, scram
from brokerconfig.engines.kafka.admin.wire import KafkaConnection

_PATIENCE = 15.0
_FIRST_POLL = 0.005
_LAST_POLL = 0.2


@dataclass(frozen=True, slots=True)
class Expected:
    login: Mapping[str, int] | None = None
    """The iterations by mechanism. None if the login is not changed."""
    granted: frozenset[Acl] = field(default_factory=frozenset)
    revoked: frozenset[Acl] = field(default_factory=frozenset)


async def polls() -> AsyncGenerator[None, None]:
    """Yields at once, and then at growing intervals until the patience is over."""
    loop, pause = asyncio.get_running_loop(), _FIRST_POLL
    deadline = loop.time() + _PATIENCE
    yield
    while loop.time() < deadline:
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, _LAST_POLL)
        yield


async def await_arrival(connection: KafkaConnection, expected: Mapping[str, Expected]) -> Collection[str]:
    """Returns the users whose change is still missing.

    It asks about the last user until that has arrived, since asking about all slows the broker.
    """
    missing = dict(expected)
    async with contextlib.aclosing(polls()) as turns:
        async for _ in turns:
            if len(missing) <= 1 or not await _missing(connection, dict([*missing.items()][-1:])):
                missing = await _missing(connection, missing)
            if not missing:
                break
    return missing


async def _missing(connection: KafkaConnection, expected: Mapping[str, Expected]) -> dict[str, Expected]:
    logins = await scram.describe(
        connection, [name for name, one in expected.items() if one.login is not None]
    )
    with_acls = [name for name, one in expected.items() if one.granted or one.revoked]
    shown = await acls.describe(connection, with_acls)

    def has_arrived(name: str, one: Expected) -> bool:
        if one.login is not None and logins.get(name, {}) != one.login:
            return False
        if shown is None:
            return True  # with no authorizer, the broker lets every client do anything
        own = shown.get(acls.USER + name, frozenset())
        return one.granted <= own and one.revoked.isdisjoint(own)

    return {name: one for name, one in expected.items() if not has_arrived(name, one)}
