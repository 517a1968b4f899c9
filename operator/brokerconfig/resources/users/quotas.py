"""The quotas of a user's logins. The cluster's owner has the last word, and a rotation does not evade it."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, show
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.resources.users.accounts import Account, Enforcement
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import Item, UserEntry
from brokerconfig.resources.users.ownership import Ownership
from brokerconfig.resources.users.users import User

V = TypeVar("V")


@dataclass(slots=True)
class WantedQuotas:
    values: dict[Item, Value] = field(default_factory=dict)
    released: set[Item] = field(default_factory=set)
    """The cluster's owner has taken these over."""
    problems: list[tuple[User, Problem]] = field(default_factory=list)


def client_of(login: str) -> str:
    return str(QuotaEntity((("user", login),)))


def slot_of(item: Item) -> Slot:
    client_id, _, key = str(item.what).rpartition("&")
    return "&".join(filter(None, (client_of(item.login), client_id))), key


def by_login(quotas: Mapping[Slot, V]) -> dict[str, dict[str, V]]:
    """The quotas that name a user, each under its `Item.what`."""
    found: dict[str, dict[str, V]] = {}
    for (client, key), value in quotas.items():
        user, _, client_id = client.partition("&")
        ((kind, login),) = QuotaEntity.parse(user).parts
        if kind == "user" and login is not None:
            found.setdefault(login, {})[f"{client_id}&{key}" if client_id else key] = value
    return found


def ceilings(quotas: Mapping[Slot, Value]) -> dict[str, float]:
    """By key: the lowest quota for the default user or the default client id."""
    lowest: dict[str, float] = {}
    for (client, key), value in quotas.items():
        if "<default>" in client and not math.isnan(amount := float(str(value))):
            entity = QuotaEntity.parse(client)
            if not entity.is_address and all(name is None for _, name in entity.parts):
                lowest[key] = min(amount, lowest.get(key, amount))
    return lowest


def with_quotas(
    known: Enforcement, quotas: Mapping[str, Mapping[str, float]] | str, context: UserContext
) -> tuple[Enforcement, Mapping[str, Mapping[str, float]]]:
    """`quotas` are the brokers', or why they cannot be read. Also returns them by login."""
    problem = None
    if isinstance(quotas, str):
        quotas, problem = {}, Problem(Reason.UNSUPPORTED, f"quotas cannot be read: {quotas}")
    running = {(client, key): value for client, values in quotas.items() for key, value in values.items()}
    lowest = ceilings({**running, **context.override_quotas})
    return replace(known, quota_ceilings=lowest, quota_problem=problem), by_login(running)


def above_ceiling(user: User, key: str, value: Value, lowest: Mapping[str, float]) -> Problem | None:
    if user.grant is None or float(str(value)) <= lowest.get(key, math.inf):
        return None
    message = f"spec.quotas.{key}: is above the cluster's own quota; set it to {_shown(lowest[key])} or less"
    return Problem(Reason.NOT_PERMITTED, message)


def wanted_quotas(
    context: UserContext, ownership: Ownership, logins: Collection[str], account: Account
) -> WantedQuotas:
    wanted, entry, enforcement = WantedQuotas(), ownership.entry, account.enforcement
    clients = tuple(map(client_of, account.principals))
    of_overrides = by_login(
        {slot: value for slot, value in context.override_quotas.items() if slot[0].startswith(clients)}
    )
    # Only the owner can have lowered a tenant's quota.
    if ownership.holders and all(user.grant for user in ownership.holders):
        wanted.released.update(
            item for item in entry.made if item.is_quota and _is_lowered(item, entry, account)
        )
        entry = entry._replace(
            made={item: made for item, made in entry.made.items() if item not in wanted.released}
        )
    overridden = {
        Item(login, what): value
        for login in account.principals
        for what, value in of_overrides.get(login, {}).items()
    }
    by_hand = {
        Item(login, key): value
        for login in (account.principals if ownership.owner else logins)
        for key, value in account.others_quotas(login, entry).items()
        if not math.isnan(value)
    }
    owners: dict[object, Value] = {item.what: value for item, value in (by_hand | overridden).items()}
    overridden_keys = {item.what for item in overridden}
    declared: dict[str, Value] = {}
    for user in ownership.holders:
        is_in_force = user.id not in ownership.obstacles
        takes_over = user.grant is None or (user.was_owner and user.id not in entry.granted)
        is_shared = user.grant is not None and any(
            other.namespace != user.namespace for other in ownership.holders
        )
        for key, value in user.quotas.items() if is_in_force else _kept(entry):
            problem: Problem | None
            if is_shared:
                message = (
                    f"spec.quotas.{key}: would bind another namespace's user of this principal too; remove it"
                )
                problem = Problem(Reason.NOT_PERMITTED, message)
            elif key in overridden_keys or (key in owners and not (is_in_force and takes_over)):
                problem = _against_owner(user, key, value, owners[key])
            else:
                problem = (
                    enforcement.quota_problem
                    or above_ceiling(user, key, value, enforcement.quota_ceilings)
                    or _against_other(key, value, declared.setdefault(key, value))
                )
            if problem and is_in_force:
                wanted.problems.append((user, problem))
    for login in logins:
        for key, value in {**{str(key): value for key, value in owners.items()}, **declared}.items():
            if (item := Item(login, key)) not in overridden and (key in declared or item not in by_hand):
                wanted.values[item] = value
    wanted.released.update(overridden)
    return wanted


def _is_lowered(item: Item, entry: UserEntry, account: Account) -> bool:
    ours, running = entry.made[item], account.running(item)
    return ours is not None and isinstance(running, float) and running < float(str(ours))


def _kept(entry: UserEntry) -> Iterator[tuple[str, Value]]:
    return (
        (str(item.what), value) for item, value in entry.made.items() if item.is_quota and value is not None
    )


def _against_owner(user: User, key: str, value: Value, owners: Value) -> Problem | None:
    if value == owners:
        return None
    message = (
        f"spec.quotas.{key}: a BrokerOverride or a person has set {_shown(owners)}; remove one of the two"
    )
    is_raised = user.grant is not None and float(str(value)) > float(str(owners))
    return Problem(Reason.NOT_PERMITTED if is_raised else Reason.SHADOWED, message)


def _against_other(key: str, value: Value, first: Value) -> Problem | None:
    message = f"spec.quotas.{key}: another BrokerUser of this principal sets {show(first)}; keep one"
    return None if value == first else Problem(Reason.CONFLICT, message)


def _shown(value: Value) -> str:
    return show(int(value) if isinstance(value, float) and value.is_integer() else value)
