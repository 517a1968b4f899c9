"""The drift rule: what to do about a value that differs from the declared one, and when to stop repairing."""

import enum
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from brokerconfig.api import names
from brokerconfig.api.cluster import Drift
from brokerconfig.catalog.values import show
from brokerconfig.state.ledger import Contest, ContestState, digest

MOST_REPAIRS = 3
QUIET_PERIOD = timedelta(hours=1)
"""A repair counts towards `MOST_REPAIRS` only if the next one follows within this time."""
WHOLE = ""
"""In place of a key: the whole resource is missing."""
UNSETTLED = object()
"""In place of a running value: the brokers disagree, because a change is still on its way to some."""
NEVER = datetime.fromtimestamp(0, UTC)
"""The time of a plan that is not carried out."""


class Action(enum.Enum):
    APPLY = enum.auto()
    """The declared value was never seen on the brokers, so this is not drift."""
    REPAIR = enum.auto()
    REPORT = enum.auto()
    IGNORE = enum.auto()
    LEAVE = enum.auto()
    """The value is contested: somebody has undone each of our repairs."""

    @property
    def writes(self) -> bool:
        return self in (Action.APPLY, Action.REPAIR)

    @property
    def is_drift(self) -> bool:
        """A status or an Event tells of it."""
        return self in (Action.REPAIR, Action.REPORT, Action.LEAVE)


class Difference(NamedTuple):
    key: str
    declared: object
    running: object
    retries: Collection[str] = ()
    """The `retry_request` of the BrokerCluster, and of the objects that declare the value."""


def on_difference(drift: Drift, key: str, was_applied: bool, is_contested: bool = False) -> Action:
    if not was_applied:
        return Action.APPLY
    if key != WHOLE and drift.ignores(key):
        return Action.IGNORE
    if drift.policy != "Repair":
        return Action.REPORT
    return Action.LEAVE if is_contested else Action.REPAIR


def contested(fact: str, alternative: str = "declare that value") -> str:
    """The message for a value that is left. `fact` names the key and its value."""
    return (
        f"{fact}, and is left so, since someone has undone {MOST_REPAIRS} repairs; "
        f"stop them and set {names.RETRY_ANNOTATION} to a new value, or {alternative}"
    )


def undone(change: str, found: str) -> str:
    """The message for a repair. It has the value that was found, so that somebody can declare that."""
    return f"{change}, where someone had {'unset it' if found == show(None) else f'set {found}'}"


def is_left(contests: Mapping[str, Contest] | None, key: str) -> bool:
    """By the last verdict, for when the running value cannot be read."""
    return bool(contests and key in contests and contests[key].state is ContestState.LEFT)


class RepairCounter:
    """Counts the repairs of one broker's or resource's keys. A repair counts once its value is seen."""

    __slots__ = ("_contests", "_now", "_stored")

    def __init__(self, stored: Mapping[str, Contest] | None = None, now: datetime = NEVER) -> None:
        self._stored = stored or {}
        self._contests = dict(self._stored)
        self._now = now

    def __bool__(self) -> bool:
        return bool(self._contests)

    def is_contested(self, difference: Difference) -> bool:
        last = self._last(difference)
        if last is None or last.state is not ContestState.REPAIRED:
            return last is not None and last.state is ContestState.LEFT
        return difference.running is not UNSETTLED and self._repairs_of(difference, last) >= MOST_REPAIRS

    def judge(self, drift: Drift, difference: Difference, was_applied: bool) -> Action:
        action = on_difference(drift, difference.key, was_applied, self.is_contested(difference))
        self.differs(difference, action)
        return action

    def differs(self, difference: Difference, action: Action) -> None:
        key, last = difference.key, self._last(difference)
        state = {Action.REPAIR: ContestState.REPAIRING, Action.LEAVE: ContestState.LEFT}.get(action)
        # A repair may take several steps, so the value that it began with stands.
        if state and not (last and last.state is state):
            self._contests[key] = Contest(
                state,
                digest(difference.declared),
                _found(difference, last),
                self._repairs_of(difference, last) if last else 0,
                last.repaired_at if last else 0,
                _digests(difference.retries),
            )
        elif last is None:
            self._contests.pop(key, None)
        elif action in (Action.REPORT, Action.IGNORE):
            self.call_off(key)

    def matches(self, key: str, declared: object) -> None:
        if (last := self._contests.get(key)) is None:
            return
        if last.state is ContestState.LEFT or last.declared != digest(declared):
            del self._contests[key]
        elif last.state is ContestState.REPAIRING:
            repairs, now = last.repairs + 1 if self._is_recent(last) else 1, int(self._now.timestamp())
            self._contests[key] = last._replace(state=ContestState.REPAIRED, repairs=repairs, repaired_at=now)

    def was_undone(self, difference: Difference) -> None:
        """The brokers took the repair, and the other value was back before we could see ours."""
        last = self._last(difference)
        if last and last.state is ContestState.REPAIRING and last.found == digest(difference.running):
            self.matches(difference.key, difference.declared)

    def call_off(self, key: str) -> None:
        """The repair is not sent, so it does not count if the declared value comes back by other means."""
        last = self._contests.get(key)
        if last and last.state is ContestState.REPAIRING:
            self._contests[key] = last._replace(state=ContestState.REPAIRED)
            if not last.repairs:
                del self._contests[key]

    def contests(self, declared_keys: Collection[str]) -> Mapping[str, Contest]:
        """What to store. An old count is dropped only along with another change, which saves a write."""
        kept = {key: contest for key, contest in self._contests.items() if key in declared_keys}
        if kept == self._stored:
            return self._stored
        return {
            key: contest
            for key, contest in kept.items()
            if contest.state is not ContestState.REPAIRED or self._is_recent(contest)
        }

    def _last(self, difference: Difference) -> Contest | None:
        """None after an edit or a retry. Only a new annotation is a retry, and a removed one is not."""
        last = self._contests.get(difference.key)
        if last is None or last.declared != digest(difference.declared):
            return None
        return last if set(last.retries).issuperset(_digests(difference.retries)) else None

    def _repairs_of(self, difference: Difference, last: Contest) -> int:
        return last.repairs if last.found in ("", _found(difference, last)) and self._is_recent(last) else 0

    def _is_recent(self, contest: Contest) -> bool:
        return self._now.timestamp() - contest.repaired_at < QUIET_PERIOD.total_seconds()


def _found(difference: Difference, last: Contest | None) -> str:
    """An unsettled value is taken for the last one. Empty if there was none."""
    if difference.running is UNSETTLED:
        return last.found if last else ""
    return digest(difference.running)


def _digests(retries: Collection[str]) -> tuple[str, ...]:
    return tuple(digest(token) for token in retries if token)
