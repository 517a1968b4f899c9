"""Which of a user's two logins its Secret holds, and for how long the other one works.

A broker has one password for each login. So a rotation makes the other login, and then changes the Secret.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from brokerconfig.resources.users.ledger import UserEntry
from brokerconfig.resources.users.secrets import Credential
from brokerconfig.resources.users.users import User, logins_of

_CLOCK_SKEW = 300


@dataclass(frozen=True, slots=True)
class Logins:
    credential: Credential
    """What the Secret is to hold."""
    is_new: bool
    """The Secret does not have this password yet, so no client has."""
    previous: str = ""
    """The other login, while it is to work."""
    overlap_ends: float = 0
    is_waiting: bool = False
    """A requested rotation would take the other login from its clients, and waits for the overlap's end."""
    due: float | None = None
    """When this changes by itself."""


def plan_logins(
    user: User, stored: Credential | None, entry: UserEntry, now: float, new_password: Callable[[], str]
) -> Logins:
    if stored is None:
        # Running clients still have the password of a lost Secret, or of an adopted login.
        lost = entry.current if entry.has_login(entry.current) else ""
        return _rotated(user, lost, "", now, new_password)
    if not stored.since:
        stored = replace(stored, since=int(now), rotate_request=user.rotate_request)
    elif entry.current not in ("", stored.username) and stored.since < entry.since:
        # An old Secret was restored. The newer login has clients, and a password that this Secret never knew.
        stored = replace(stored, since=int(now), previous_password="", rotate_request=user.rotate_request)
    elif stored.since > now + _CLOCK_SKEW:
        stored = replace(stored, since=int(now))
    other, ends = _other(user, stored.username), stored.since + user.overlap.total_seconds()
    rotates_at = stored.since + user.every.total_seconds() if user.every else None
    is_requested = user.rotate_request not in ("", stored.rotate_request)
    if entry.has_login(other) and other != entry.pending and now < ends:
        return Logins(stored, False, other, ends, is_requested, ends)
    if is_requested or (rotates_at is not None and rotates_at <= now):
        return _rotated(user, stored.username, stored.password, now, new_password)
    return Logins(stored, False, due=rotates_at)


def _rotated(user: User, login: str, password: str, now: float, new_password: Callable[[], str]) -> Logins:
    """`login` stays until the Secret has been written, however short the overlap is."""
    username = _other(user, login) if login else user.username
    credential = Credential(username, new_password(), password, int(now), user.rotate_request)
    return Logins(credential, True, login)


def _other(user: User, login: str) -> str:
    first, second = logins_of(user.username)
    return second if login == first else first
