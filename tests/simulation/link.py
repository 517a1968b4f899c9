"""The network between one replica of the operator and everything else."""

import asyncio
import contextlib
import enum
from dataclasses import dataclass, field

from tests.simulation import clock

_WRITE_LATENCY = 0.005


class Mishap(enum.Enum):
    FAILS = enum.auto()
    LOSES_REPLY = enum.auto()
    IS_SLOW = enum.auto()
    ANSWERS_SLOWLY = enum.auto()
    LANDS_LATE = enum.auto()
    """The caller is told that it failed, and then it happens after all."""
    KILLED_BEFORE = enum.auto()
    KILLED_AFTER = enum.auto()
    DEPOSED = enum.auto()
    """The replica freezes, another takes over, and then the first carries on for a moment."""

    def __repr__(self):
        return str(self)


@dataclass
class Trap:
    mishap: Mishap
    call: str = "write"
    """Either "read" or "write", or how the description of a write begins."""
    skip: int = 0
    seconds: float = 5

    def springs_on(self, call):
        if not (call.startswith(self.call) or (self.call == "write" and call != "read")):
            return False
        self.skip -= 1
        return self.skip < 0


@dataclass
class Pass:
    """What the referee knows of the pass that sent a write."""

    began: float
    ran: dict = field(default_factory=dict)
    """What each node truly ran when the pass asked, with its process."""
    topic_keys: dict = field(default_factory=dict)
    """Each topic's own keys when a pass over the queues last asked."""

    def has_read(self, processes):
        self.ran = {process.name: (process.running, process) for process in processes if process.listening}


class Link:
    def __init__(self, replica, traps, journal):
        self._replica, self._traps, self._journal = replica, traps, journal
        self.present = Pass(clock.now())

    async def read(self, action, error):
        return await self._call("read", action, error)

    async def write(self, description, action, error):
        sent_by = self.present

        def perform():
            self._journal.wrote(self._replica.name, description)
            return action(sent_by)

        await asyncio.sleep(_WRITE_LATENCY)
        return await self._call(description, perform, error)

    async def _call(self, call, action, error):
        trap = next((trap for trap in self._traps if trap.springs_on(call)), None)
        if trap is None:
            return action()
        self._traps.remove(trap)
        mishap = trap.mishap
        self._journal.note(f"{self._replica.name}: {call} {mishap.name}")
        if mishap is Mishap.DEPOSED:
            self._replica.depose(after=trap.seconds + 1)
        if mishap in (Mishap.IS_SLOW, Mishap.DEPOSED):
            await asyncio.sleep(trap.seconds)
            return action()
        if mishap is Mishap.ANSWERS_SLOWLY:
            answer = action()
            await asyncio.sleep(trap.seconds)
            return answer
        if mishap in (Mishap.LOSES_REPLY, Mishap.KILLED_AFTER):
            _unanswered(action, error)
        elif mishap is Mishap.LANDS_LATE and call != "read":
            clock.later(trap.seconds, _unanswered, action, error)
        if mishap in (Mishap.KILLED_BEFORE, Mishap.KILLED_AFTER):
            self._replica.crash()
            await clock.forever()
        raise error(f"{call}: no answer")


def _unanswered(action, error):
    with contextlib.suppress(error):
        action()
