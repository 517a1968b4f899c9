"""One token for all the connections that log in alike."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from brokerconfig.engines.observations import UnreachableError

_RENEWED_AFTER = 0.75
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
_KEPT_IF_REFUSED = 30.0
_FORGOTTEN_AFTER = 3600.0


@dataclass(frozen=True, slots=True)
class Issued:
    token: str = field(repr=False)
    seconds: float


Fetch = Callable[[], Awaitable[Issued]]


class SharedToken:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._token = ""
        self._asked_at = self._expires_at = self._due_at = -math.inf
        self._failure = UnreachableError("no token has been issued yet")
        self._pause = _FIRST_PAUSE
        self._fetching: asyncio.Task[None] | None = None
        self._used_at = clock()

    async def get(self, fetch: Fetch) -> str:
        """While renewals fail, the old token serves until it expires. Then the last failure is raised."""
        self._used_at = self._clock()
        if self._used_at >= self._due_at:
            if self._fetching is None or self._fetching.done():
                self._fetching = asyncio.create_task(self._renew(fetch))
            # Other connections wait for the same answer.
            await asyncio.shield(self._fetching)
        if self._clock() >= self._expires_at:
            raise type(self._failure)(str(self._failure))
        return self._token

    def refused(self) -> None:
        """A new token may do better, as after a change of the signing key or of the client's rights."""
        if self._pause == _FIRST_PAUSE:
            self._due_at = min(self._due_at, self._asked_at + _KEPT_IF_REFUSED)

    def is_idle(self) -> bool:
        return self._clock() > self._used_at + _FORGOTTEN_AFTER

    async def _renew(self, fetch: Fetch) -> None:
        asked_at = self._clock()
        try:
            issued = await fetch()
        except UnreachableError as error:
            self._failure, self._due_at = error, self._clock() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            return
        self._token, self._asked_at, self._pause = issued.token, asked_at, _FIRST_PAUSE
        self._expires_at = asked_at + issued.seconds
        self._due_at = max(asked_at + _RENEWED_AFTER * issued.seconds, self._clock() + _FIRST_PAUSE)
        self._failure = UnreachableError("the token expired as it was issued; give tokens a longer life")


_SHARED: dict[object, SharedToken] = {}


def shared_token(key: object) -> SharedToken:
    """The key must have all that it takes to get the token: the secret, and the rules for hosts."""
    if key not in _SHARED:
        for idle in [other for other, token in _SHARED.items() if token.is_idle()]:
            del _SHARED[idle]
        _SHARED[key] = SharedToken()
    return _SHARED[key]
