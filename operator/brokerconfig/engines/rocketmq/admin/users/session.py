"""RocketMQ's side of `UserAdmin`. Every broker has its own users and ACLs, and a slave copies none."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.api.names import FORGET_ANNOTATION
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer, RocketMQPeers
from brokerconfig.engines.rocketmq.admin.users import accounts, security
from brokerconfig.engines.rocketmq.admin.users.accounts import Account
from brokerconfig.engines.rocketmq.admin.users.security import OwnLogin
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.queues.names import own_topics
from brokerconfig.engines.rocketmq.roles import BROKER, role_of
from brokerconfig.engines.rocketmq.users import entries
from brokerconfig.engines.targets import Target
from brokerconfig.engines.users import Login, Principal, PrincipalChange, Security, UserAdmin
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class _Reading:
    accounts: Mapping[str, Mapping[str, Account]]
    """By broker and user."""
    unseen: str

    def copies(self, name: str) -> list[Account | None]:
        return [held.get(name) for held in self.accounts.values()]


class RocketMQUserAdmin(UserAdmin):
    def __init__(self, flavour: Flavour, connect: Connect = RocketMQConnection) -> None:
        self._flavour = flavour
        self._catalog = flavour.catalog(flavour.versions[-1])
        self._connections = RocketMQPeers(flavour, connect)
        self._brokers: dict[str, RocketMQPeer] = {}
        self._targets: Sequence[Target] = ()
        self._nodes: Sequence[Node] = ()
        self._brokers_users: set[str] = set()

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        self._targets = [target for target in targets if role_of(target.node) == BROKER]
        answers = await self._connections.greet(self._targets, self._catalog, cluster_id)
        self._brokers = {name: peer for name, peer in answers.items() if isinstance(peer, RocketMQPeer)}
        if not self._brokers:
            silences = (f"{name}: {why}" for name, why in answers.items())
            raise UnreachableError(some_of(silences, 3) or "no broker answers")

    async def security(self, spec: ClusterSpec, nodes: Sequence[Node]) -> Security:
        self._nodes = nodes
        brokers = list(self._brokers.values())
        if not self._storing():
            why = security.why_no_store(self._flavour, brokers[0])
            return Security(why, unenforced=why, stores_acls=False)
        shown = {
            login
            for logins in await asyncio.gather(*map(security.read_own_logins, brokers))
            for login in logins
        }
        self._brokers_users |= {login.username for login in shown}
        return Security(
            security.client_settings(spec, brokers),
            security.why_unenforced(brokers),
            unsafe_for_tenants="" if spec.clients.trust_tenants else await self._exposure(shown),
            own_queues=frozenset(topic for broker in brokers for topic in own_topics(broker.values)),
        )

    async def names(self) -> Collection[str]:
        return {name for held in (await self._read(())).accounts.values() for name in held}

    async def read(self, passwords: Mapping[str, str | None]) -> Mapping[str, Principal]:
        if not passwords:
            return {}
        reading = await self._read(passwords)
        return {name: self._principal(name, password, reading) for name, password in passwords.items()}

    async def apply(self, changes: Mapping[str, PrincipalChange]) -> Mapping[str, OperationError]:
        if not changes:
            return {}
        reading = await self._read(changes)
        errors = {}
        for name, change in changes.items():
            takes_away = change.password or change.spreads_login or change.revokes or change.removes_login
            if takes_away and (protected := self._protected(name, reading)):
                errors[name] = OperationError(f"{name} {protected}, and is left as it is", lasting=True)
        allowed = {name: change for name, change in changes.items() if name not in errors}
        for failures in await asyncio.gather(
            *(self._write(one, allowed, reading) for one in reading.accounts)
        ):
            errors = failures | errors
        waiting = (
            dict.fromkeys(changes, OperationError(reading.unseen, lasting=False)) if reading.unseen else {}
        )
        return waiting | errors

    async def close(self) -> None:
        self._connections.close()

    async def _exposure(self, shown: Collection[OwnLogin]) -> str:
        """A broker shows its configuration to every login, whatever the ACLs say."""
        for login in sorted(shown, key=lambda login: (login.key != security.SIGNING_KEY, login.username)):
            copies = (await self._read([login.username])).copies(login.username)
            if any(copy and copy.is_enabled and copy.password == login.password for copy in copies):
                fix = "accept that with spec.clients.trustTenants: true in the BrokerCluster"
                if login.key != security.SIGNING_KEY:
                    fix = f"change it on the brokers, or {fix}"
                fact = f"a RocketMQ broker shows its {login.key} to every login, and that password works"
                return f"{fact}; the cluster's owner can {fix}"
        return ""

    def _storing(self) -> dict[str, RocketMQPeer]:
        return {
            name: peer
            for name, peer in self._brokers.items()
            if not security.why_no_store(self._flavour, peer)
        }

    async def _read(self, names: Collection[str]) -> _Reading:
        async def read(peer: RocketMQPeer) -> dict[str, Account] | str:
            try:
                return await accounts.read_accounts(peer.connection, names)
            except UnsupportedError as error:
                raise UnsupportedError(f"{peer.node.name}: {error}") from None
            except UnreachableError as error:
                return f"{peer.node.name}: {error}"

        storing = self._storing()
        answers = dict(zip(storing, await asyncio.gather(*map(read, storing.values())), strict=True))
        held = {name: answer for name, answer in answers.items() if not isinstance(answer, str)}
        if answers and not held:
            raise UnreachableError(some_of(map(str, answers.values()), 3))
        return _Reading(held, self._unseen(held))

    def _unseen(self, seen: Collection[str]) -> str:
        nodes = (*self._nodes, *(target.node for target in self._targets))
        missing = sorted({node.name for node in nodes if role_of(node) == BROKER}.difference(seen))
        for name in missing:
            if name in self._brokers and (why := security.why_no_store(self._flavour, self._brokers[name])):
                return why
        if not missing:
            return ""
        silence = f"each broker keeps its own users, and {some_of(missing)} does not answer"
        fix = f"; if it is gone for good, name it in the BrokerCluster's annotation {FORGET_ANNOTATION}"
        return silence + fix if self._targets[0].is_external else silence

    def _protected(self, name: str, reading: _Reading) -> str:
        login = self._targets[0].credentials.password_login
        if login and name == login.username:
            return "is the operator's own user"
        if name in self._brokers_users:
            return "is the brokers' own user"
        return "is a super user" if any(copy and copy.is_super for copy in reading.copies(name)) else ""

    def _principal(self, name: str, password: str | None, reading: _Reading) -> Principal:
        copies = reading.copies(name)
        present = [copy for copy in copies if copy]
        logins = {_login(copy, password) for copy in present} or {Login.ABSENT}
        acls = frozenset(acl for copy in present for acl in copy.acls)
        return Principal(
            logins.pop() if len(logins) == 1 else Login.DIFFERS,
            acls,
            frozenset(acl for acl in acls if not all(copy and acl in copy.acls for copy in copies)),
            is_partial_login=len(present) < len(copies) and any(copy.is_enabled for copy in present),
            protected=self._protected(name, reading),
            unseen=reading.unseen,
        )

    async def _write(
        self, broker: str, changes: Mapping[str, PrincipalChange], reading: _Reading
    ) -> dict[str, OperationError]:
        errors = {}
        connection, silence = self._brokers[broker].connection, ""
        for name, change in changes.items():
            held, copies = reading.accounts[broker].get(name), reading.copies(name)
            try:
                why = silence or await _change(connection, name, held, copies, change)
            except UnsupportedError as error:
                why = str(error)
            except accounts.FailedError as error:
                errors[name] = OperationError(f"{broker}: {error}", lasting=False)
                continue
            except UnreachableError as error:
                why = silence = str(error)  # each further call would wait for its timeout
            if why:
                errors[name] = OperationError(f"{broker}: {why}", lasting=not silence)
        return errors


def _login(account: Account, password: str | None) -> Login:
    if not account.is_enabled:
        return Login.DISABLED
    return Login.MATCHES if password and account.password == password else Login.DIFFERS


async def _change(
    connection: RocketMQConnection,
    name: str,
    held: Account | None,
    copies: Sequence[Account | None],
    change: PrincipalChange,
) -> str:
    """Why a part of it cannot be done. The other parts are done all the same."""
    password = change.password
    if change.spreads_login and not held:
        password = next((copy.password for copy in copies if copy and copy.is_enabled), None)
    if password and not (held and held.is_enabled and held.password == password):
        await accounts.put_login(connection, name, password, exists=held is not None)
        held = held or Account(password)
    if held is None:
        fix = "create it there with mqadmin createUser"
        return f"it has no user {name}, and keeps ACLs only for its users; {fix}" if change.grants else ""
    if change.removes_login and held.acls <= change.revokes:
        await accounts.delete_login(connection, name)
        return ""
    before = entries.by_entry(held.acls)
    after, objection = entries.changed(held.acls, change.grants, change.revokes)
    if put := [acls for target, acls in after.items() if acls != before.get(target)]:
        await accounts.put_entries(connection, name, put)
    for target in sorted(before.keys() - after.keys()):
        await accounts.delete_entry(connection, name, min(before[target]))
    if change.removes_login and held.is_enabled:
        await accounts.disable_login(connection, name)
    return objection
