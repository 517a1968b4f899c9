"""Decides whose password to try when, and remembers the answers. Kept in memory only."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic

from brokerconfig.engines.kafka.admin.users.scram import OUR_ITERATIONS, Credential
from brokerconfig.engines.kafka.admin.users.trials import Trial
from brokerconfig.engines.observations import UnreachableError

TryLogin = Callable[[str, str, Credential | None], Awaitable[Trial]]
"""From a name, a password and the last known credential."""

# With no more logins than this, each is tried in every sweep.
_REPEATS_PER_READ = 8
_FIRST_TRIALS_PER_READ = 32
_SECONDS_PER_REPEAT = 2.0
_SHORTEST_PERIOD = 1.0
_PAUSE_AFTER_FAILURE = 60.0


@dataclass(slots=True)
class _Known:
    password: str = field(repr=False)
    iterations: int
    matches: bool
    tried_at: float = -math.inf
    credential: Credential | None = None
    is_unproven_write: bool = False
    """We have set `credential`, and no broker has accepted it yet."""


class PasswordWatch:
    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._known: dict[str, _Known] = {}
        self._paused_until = -math.inf

    def note_attempt(self, names: Iterable[str]) -> None:
        """A write that gets no answer may or may not have happened."""
        self._known |= {name: _Known("", 0, False) for name in names}

    def note_set(self, name: str, password: str, credential: Credential) -> None:
        self._known[name] = _Known(password, credential.iterations, True, self._clock(), credential, True)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._known.pop(name, None)

    async def matching(self, logins: Mapping[str, tuple[str, int]], try_login: TryLogin) -> set[str]:
        """`logins` has each one's password, and the iterations that the brokers show."""
        for name, (password, iterations) in logins.items():
            known = self._known.get(name)
            if known is None or (known.password, known.iterations) != (password, iterations):
                # After a restart, a credential that we made has the Secret's password until a trial says no.
                is_presumed = known is None and iterations in OUR_ITERATIONS
                self._known[name] = _Known(password, iterations, is_presumed)
        due = self._due(logins)
        if due and not any(await asyncio.gather(*(self._try(name, try_login) for name in due))):
            self._paused_until = self._clock() + _PAUSE_AFTER_FAILURE
        return {name for name in logins if self._known[name].matches}

    def _due(self, names: Iterable[str]) -> list[str]:
        now, count = self._clock(), len(self._known)
        if now < self._paused_until:
            return []
        period = _SHORTEST_PERIOD if count <= _REPEATS_PER_READ else count * _SECONDS_PER_REPEAT
        waiting = sorted(names, key=lambda name: (self._known[name].tried_at, self._known[name].matches))
        first = [name for name in waiting if self._known[name].tried_at == -math.inf]
        again = [name for name in waiting[len(first) :] if now - self._known[name].tried_at >= period]
        return first[:_FIRST_TRIALS_PER_READ] + again[:_REPEATS_PER_READ]

    async def _try(self, name: str, try_login: TryLogin) -> bool:
        """Whether the broker answered. Only a plain refusal of the password may lead to a write."""
        known = self._known[name]
        try:
            trial = await try_login(name, known.password, known.credential)
        except UnreachableError:
            return False
        known.tried_at = self._clock()
        if trial.shown is None or trial.shown.iterations != known.iterations:
            return True  # the broker's logins lag behind what it describes
        if trial.is_accepted or not (known.is_unproven_write and trial.shown == known.credential):
            known.matches, known.credential, known.is_unproven_write = trial.is_accepted, trial.shown, False
        return True
