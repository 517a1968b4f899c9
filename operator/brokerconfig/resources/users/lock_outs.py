"""Holds a first ACL. Where resources with no ACL are open, it takes the resource from every other client."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from brokerconfig.api import names
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import LockOutStatus
from brokerconfig.engines.acls import Acl, fewest
from brokerconfig.engines.users import FirstAcl
from brokerconfig.resources.users.tenants import may_close
from brokerconfig.resources.users.users import User
from brokerconfig.wording import some_of

_MOST_RESOURCES = 20


class LockOut(NamedTuple):
    held: Collection[Acl] = ()
    problems: Collection[Problem] = ()
    status: LockOutStatus | None = None


def judge(user: User, first_acls: Mapping[Acl, FirstAcl]) -> LockOut:
    held, messages, in_use = [], [], list[str]()
    made = fewest(user.acls)
    for acl in sorted(user.acls.keys() & first_acls.keys()):
        first, message = first_acls[acl], ""
        if first.shuts_out_own:
            message = f"the first ACL on {acl.target} is held: {first.shuts_out_own}"
        elif user.grant and not may_close(user.grant, acl):
            message = (
                f"the first ACL on {acl.target} would shut out its other clients, and the namespace "
                f"{user.namespace} may only read it; its owner must declare a BrokerUser for it first"
            )
        elif not first.in_use or user.approval == user.lock_out_token:
            continue
        held.append(acl)
        if acl in made:
            messages += [message] if message else []
            in_use += () if message else first.in_use
    status = None
    if in_use:
        status = LockOutStatus(token=user.lock_out_token, resources=sorted(set(in_use))[:_MOST_RESOURCES])
        messages.append(
            f"every client may use {some_of(status.resources)} today, and a first ACL shuts out all others; "
            f"declare their BrokerUsers too, and annotate with {names.APPROVE_ANNOTATION}={status.token}"
        )
    return LockOut(held, [Problem(Reason.WOULD_LOCK_OUT, message) for message in messages], status)
