"""Carries out changes of principals, with a few calls for all of them."""

import asyncio
from collections.abc import Mapping, Sequence

from brokerconfig.engines.kafka.admin.users import acls, scram
from brokerconfig.engines.kafka.admin.users.arrival import Expected
from brokerconfig.engines.kafka.admin.users.scram import OUR_ITERATIONS, Credential
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.users import PrincipalChange


async def derive(
    changes: Mapping[str, PrincipalChange], mechanism: str, logins: Sequence[scram.Logins]
) -> dict[str, Credential]:
    """`logins` has what each broker shows."""

    def derive_one(name: str, password: str) -> Credential:
        shown = {view.get(name, {}).get(mechanism) for view in logins}
        return Credential.derive(mechanism, min(OUR_ITERATIONS, key=shown.__contains__), password)

    passwords = {name: change.password for name, change in changes.items() if change.password}
    return await asyncio.to_thread(lambda: {name: derive_one(name, text) for name, text in passwords.items()})


async def write(
    connection: KafkaConnection,
    changes: Mapping[str, PrincipalChange],
    credentials: Mapping[str, Credential],
    logins: Sequence[scram.Logins],
    is_on_zookeeper: bool = False,
) -> dict[str, OperationError]:
    """A principal's first failure ends its change."""
    # The last credential stands for all in the wait for them, and ZooKeeper keeps no order in a call.
    items, cut = list(credentials.items()), len(credentials) - is_on_zookeeper
    failures = await scram.upsert(connection, dict(items[:cut]))
    failures |= await scram.upsert(connection, dict(items[cut:]))

    def left() -> list[tuple[str, PrincipalChange]]:
        return [(name, change) for name, change in changes.items() if name not in failures]

    def unwanted(name: str, change: PrincipalChange) -> set[str]:
        """A credential of the other mechanism would be a second way in."""
        shown = {mechanism for view in logins for mechanism in view.get(name, ())}
        new = {credentials[name].mechanism} if name in credentials else set()
        return shown | new if change.removes_login else shown - new if new else set()

    failures |= await acls.create(connection, [(name, acl) for name, one in left() for acl in one.grants])
    failures |= await acls.delete(connection, [(name, acl) for name, one in left() for acl in one.revokes])
    failures |= await scram.delete(connection, {name: unwanted(name, change) for name, change in left()})
    return failures


def expected(change: PrincipalChange, credential: Credential | None) -> Expected:
    login = {credential.mechanism: credential.iterations} if credential else None
    return Expected({} if change.removes_login else login, change.grants - change.revokes, change.revokes)
