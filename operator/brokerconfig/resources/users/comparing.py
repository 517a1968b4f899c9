"""Compares what a user's logins are to have with what the brokers have, item by item."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from brokerconfig.api.cluster import Drift
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.resources.controller.drift import Action, Difference, RepairCounter, contested
from brokerconfig.resources.users.accounts import PARTIAL, Account
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry


class Wanted(NamedTuple):
    items: Mapping[Item, Value]
    """A password, True for an ACL, or a quota's value."""
    kept: Collection[Item]
    """The logins that stay, though their passwords are not known."""
    copies: Collection[Item]
    """The ACLs among `items` that somebody else gave to the other login."""
    new_login: str = ""
    """The brokers were not asked about its password, which is therefore always sent."""


class Comparison:
    def __init__(
        self,
        account: Account,
        drift: Drift,
        retries: Collection[str],
        is_protected: bool,
        entry: UserEntry,
        now: datetime,
    ) -> None:
        self.changes: dict[Item, Value | None] = {}
        self.repairs: dict[Item, str] = {}
        """Each with what had become of it."""
        self.problems: list[Problem] = []
        self._account = account
        self._drift = drift
        self._retries = retries
        self._is_protected = is_protected
        self._entry = entry
        self._counter = RepairCounter(entry.contests, now)
        self._made: dict[Item, Value | None] = {}
        # A broker that does not answer may lack what is new, and still have what is revoked.
        self._is_unsure = bool(account.unseen)

    def compare(self, wanted: Wanted) -> UserEntry:
        """Fills in the changes, and returns the entry to store before they are made."""
        before = self._entry.made
        for item in {**wanted.items, **before}:
            running = None if item == (wanted.new_login, PASSWORD) else self._account.running(item)
            if not self._account.can_read(item):
                self._made |= {item: before[item]} if item in before else {}
            elif item in wanted.kept:
                self._keep_login(item, running)
            elif item not in wanted.items:
                self._remove(item, running)
            elif item.is_acl and item not in before and running is not None:
                self.changes |= {item: True} if running is PARTIAL else {}  # it stays somebody else's
            else:
                self._ensure(item, wanted.items[item], running, item in wanted.copies)
        contests = self._counter.contests([str(item) for item in wanted.items]) if self._counter else {}
        return self._entry._replace(made=self._made, contests=contests)

    def _keep_login(self, item: Item, running: object) -> None:
        if item in self._entry.made and (running is not None or self._is_unsure):
            self._made[item] = self._entry.made[item]
        if running is PARTIAL and not self._is_protected:
            self.changes[item] = True
            self.repairs[item] = _fate(item, running)

    def _remove(self, item: Item, running: object) -> None:
        if running is None and not self._is_unsure:
            return
        if self._is_protected:
            self._made[item] = self._entry.made[item]
        else:
            self._made[item] = self.changes[item] = None

    def _ensure(self, item: Item, value: Value, running: object, is_copy: bool) -> None:
        goal = value if item.is_quota else True  # so that no password reaches the ledger
        was_applied = self._entry.made.get(item) == goal
        if running == goal and (was_applied or not self._is_unsure):
            self._made[item] = goal
            if self._counter:
                self._counter.matches(str(item), goal)
            return
        self._made[item] = goal if was_applied else None
        if was_applied and is_copy and running is None:
            message = f"someone removed {item}, a copy from its other login; remove it there too"
            self.problems.append(Problem(Reason.DRIFTED, message))
            return
        # What one broker lacks went with its volume, so no drift policy keeps it away.
        is_drift = was_applied and running is not PARTIAL
        action = self._counter.judge(
            self._drift, Difference(str(item), goal, running, self._retries), is_drift
        )
        if action.writes:
            self.changes[item] = value
            self.repairs |= {item: _fate(item, running)} if was_applied else {}
        elif action is Action.LEAVE:
            self.problems.append(
                Problem(Reason.CONTESTED, contested(f"{item} is not as declared", "change the spec"))
            )
        elif action is Action.REPORT:
            self.problems.append(
                Problem(Reason.DRIFTED, f"someone {'removed' if running is None else 'changed'} {item}")
            )


def _fate(item: Item, running: object) -> str:
    """Only a quota's value may be shown."""
    if running is PARTIAL:
        return "some brokers lacked"
    if running is None:
        return "someone had removed"
    return f"someone had set to {running:.15g}" if isinstance(running, float) else "someone had changed"
