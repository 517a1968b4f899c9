"""The users and ACLs that one broker keeps. Requests and replies hold passwords in the clear."""

import json
import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.users import entries

_SUBJECT = "User:"


class FailedError(UnreachableError):
    """The broker answers, with an error that may pass."""


@dataclass(frozen=True, slots=True)
class Account:
    password: str = field(repr=False)
    is_enabled: bool = True
    is_super: bool = False
    acls: frozenset[Acl] = frozenset()


async def read_accounts(connection: RocketMQConnection, names: Collection[str] = ()) -> dict[str, Account]:
    """At least the accounts with these names, or all, in two calls."""
    part = os.path.commonprefix(list(names))  # noqa: RUF071 - these are no paths
    users = await _ask(connection, RequestCode.USERS, filter=part)
    rules = await _ask(connection, RequestCode.ACLS, subjectFilter=part, resourceFilter="")
    with understanding("its users"):
        accounts = {
            user["username"]: Account(
                user.get("password") or "",
                user.get("userStatus") != "disable",
                user.get("userType") == "Super",
            )
            for user in _listed(users)
        }
        for acl in _listed(rules):
            name = acl["subject"].removeprefix(_SUBJECT)
            if name in accounts and (not names or name in names):
                acls = frozenset(entries.from_policies(acl.get("policies") or ()))
                accounts[name] = replace(accounts[name], acls=acls)
    return accounts


async def put_login(connection: RocketMQConnection, name: str, password: str, exists: bool) -> None:
    request = RequestCode.UPDATE_USER if exists else RequestCode.CREATE_USER
    user = {"username": name, "password": password, "userStatus": "enable"}
    await _ask(connection, request, user if exists else {**user, "userType": "Normal"}, username=name)


async def disable_login(connection: RocketMQConnection, name: str) -> None:
    """The password goes too, so that enabling the user again lets no former holder in."""
    user = {"username": name, "password": secrets.token_hex(24), "userStatus": "disable"}
    await _ask(connection, RequestCode.UPDATE_USER, user, username=name)


async def delete_login(connection: RocketMQConnection, name: str) -> None:
    """All its ACLs go with it."""
    await _ask(connection, RequestCode.DELETE_USER, username=name)


async def put_entries(connection: RocketMQConnection, name: str, put: Collection[Collection[Acl]]) -> None:
    """Each replaces the entry for its resource. The user's other entries stay."""
    subject = _SUBJECT + name
    acl = {"subject": subject, "policies": entries.to_policies(put)}
    await _ask(connection, RequestCode.UPDATE_ACL, acl, subject=subject)


async def delete_entry(connection: RocketMQConnection, name: str, acl: Acl) -> None:
    # With no resource, or one that Java cannot parse, this request would delete all of the user's ACLs.
    place = {"policyType": entries.policy_type(acl), "resource": entries.resource_key(acl)}
    await _ask(connection, RequestCode.DELETE_ACL, subject=_SUBJECT + name, **place)


async def _ask(
    connection: RocketMQConnection, request: RequestCode, body: object = None, /, **fields: object
) -> Reply:
    reply = await connection.call(request, json.dumps(body).encode() if body else b"", **fields)
    if reply.code == ResultCode.SUCCESS:
        return reply
    what = f"the request {request.name}"
    if reply.is_forbidden:
        fix = "make the user in admin.auth a super user, or give it Get and Update on the cluster"
        raise UnsupportedError(f"its ACLs deny {what}; {fix}")
    # The remark is left out, since Java quotes in it whatever JSON it fails on.
    message = f"it answers {what} with code {reply.code}; see its log"
    if reply.code == ResultCode.UNSUPPORTED:
        raise UnsupportedError(f"it does not know {what}; users need ACL 2.0, of RocketMQ 5.3 or later")
    raise (UnsupportedError if reply.code == ResultCode.INVALID_PARAMETER else FailedError)(message)


def _listed(reply: Reply) -> list[Any]:
    return list(json.loads(reply.body or "[]"))
