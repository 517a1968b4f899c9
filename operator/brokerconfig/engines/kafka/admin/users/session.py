"""Kafka's side of `UserAdmin`."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from brokerconfig.api.addresses import parse_addresses
from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.acls import TOPIC, Acl
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.admin.broker_session import BrokerSession
from brokerconfig.engines.kafka.admin.peers import Connect, KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import read_metadata
from brokerconfig.engines.kafka.admin.users import acls, arrival, probing, scram, usage, writing
from brokerconfig.engines.kafka.admin.users.brokers import BrokerReader, BrokerView
from brokerconfig.engines.kafka.admin.users.passwords import PasswordWatch
from brokerconfig.engines.kafka.admin.users.protection import SUPER_USER, Protection
from brokerconfig.engines.kafka.admin.users.scram import Credential
from brokerconfig.engines.kafka.admin.users.trials import Trial, try_login
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.config.addresses import BROKER_PORT
from brokerconfig.engines.kafka.users.authorizer import Guarded
from brokerconfig.engines.kafka.users.authorizer_keys import AuthorizerKeys
from brokerconfig.engines.kafka.users.listeners import SCRAM, client_settings
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.targets import Target
from brokerconfig.engines.users import (
    ClientSettings,
    FirstAcl,
    Login,
    Principal,
    PrincipalChange,
    Security,
    UserAdmin,
)
from brokerconfig.wording import brokers_named, some_of

T = TypeVar("T")

_STANDARD_AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


class KafkaUserAdmin(BrokerSession, UserAdmin):
    def __init__(self, connect: Connect = KafkaConnection) -> None:
        super().__init__(connect)
        self._connect = connect
        self._reader = BrokerReader(connect)
        self._passwords = PasswordWatch()
        self._targets: Mapping[str, Target] = {}
        # A broker that is down keeps its last view, or a roll would change the Secrets back and forth.
        self._views: dict[Node, BrokerView] = {}
        self._clients: ClientSettings | str = "the brokers' listeners have not been read"
        self._protection = Protection.of((), AuthorizerKeys(), ())
        # What trials have shown of hidden keys. A restart of the brokers may change them.
        self._found_closed = False
        self._found_super: set[str] = set()
        self._turn = 0

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        await super().reach(targets, cluster_id)
        self._targets = {target.node.name: target for target in targets}
        if len(answering := self._peers) > 1:
            # A fenced broker serves no client, and may never show a change.
            await self._keep_in_step()
            listing = await self._ask(lambda peer: read_metadata(peer.connection, ()))
            serving = {broker.node_id for broker in listing.brokers}
            self._peers = [peer for peer in answering if peer.node.id in serving] or self._peers

    async def security(self, spec: ClusterSpec, nodes: Sequence[Node]) -> Security:
        given = next((parse_addresses(text, BROKER_PORT)[0] for text in spec.clients.bootstrap), None)
        fresh = await self._ask_each(
            lambda peer: self._reader.read(peer, self._targets[peer.node.name], given)
        )
        brokers = [node for node in nodes if BROKER in node.roles]
        self._views = {node: view for node, view in self._views.items() if node in brokers} | fresh
        views, targets = self._views.values(), self._targets.values()
        keys = AuthorizerKeys.of(
            [view.keys for view in views], [config for target in targets for config in target.configs]
        )
        logins = (target.credentials.password_login for target in targets if target.node not in fresh)
        self._protection = Protection.of(views, keys, [login.username for login in logins if login])
        self._clients = await self._choose_clients(spec, brokers)
        lacking = sorted(node.name for node, view in self._views.items() if not view.has_authorizer)
        stores_acls = any(view.has_authorizer for view in fresh.values())
        unenforced = ""
        if lacking:
            who = f"{brokers_named(lacking)} has" if stores_acls else "the brokers have"
            unenforced = (
                f"{who} no authorizer, so every client may do anything; "
                f"set authorizer.class.name on every node, in KRaft to {_STANDARD_AUTHORIZER}"
            )
        is_open = not self._found_closed if keys.is_open is None else keys.is_open
        return Security(self._clients, unenforced, stores_acls, is_open and stores_acls)

    async def names(self) -> Collection[str]:
        logins, held = await self._describe(None)
        principals = {principal for view in held for principal in view if _visible(view[principal])}
        users = {
            principal.removeprefix(acls.USER) for principal in principals if principal.startswith(acls.USER)
        }
        return users.union(*logins)

    async def read(self, passwords: Mapping[str, str | None]) -> Mapping[str, Principal]:
        logins, held = await self._describe(passwords)
        mechanism, found, testable = self._mechanism, {}, {}
        for name, password in passwords.items():
            shown = [view.get(name, {}) for view in logins]
            login = next(filter(None, shown), {})
            if password and list(login) == [mechanism] and all(own == login for own in shown):
                testable[name] = password, login[mechanism]
            each = [_visible(view.get(acls.USER + name, frozenset())) for view in held] or [frozenset()]
            anywhere = frozenset[Acl]().union(*each)
            found[name] = Principal(
                Login.DIFFERS if login else Login.ABSENT,
                anywhere,
                partial_acls=anywhere - frozenset.intersection(*each),
                is_partial_login=bool(login) and not all(shown),
                protected=self._protected(name) or self._protection.by_hint(anywhere, login, bool(password)),
            )
        self._passwords.forget(name for name, principal in found.items() if principal.login is Login.ABSENT)
        matching = await self._passwords.matching(testable, self._try_any_broker)
        return found | {name: replace(found[name], login=Login.MATCHES) for name in matching}

    async def apply(self, changes: Mapping[str, PrincipalChange]) -> Mapping[str, OperationError]:
        failures = {
            name: OperationError(why, lasting=True)
            for name, change in changes.items()
            if (why := self._objection(name, change))
        }
        changes = {name: change for name, change in changes.items() if change and name not in failures}
        names = [name for name, change in changes.items() if change.password or change.removes_login]
        logins = list((await self._ask_each(lambda peer: scram.describe(peer.connection, names))).values())
        failures |= await self._rule_out_super_users(changes, logins)
        if any(scram.PROBE_ITERATIONS in view.get(name, {}).values() for view in logins for name in names):
            await probing.clean_up(self._peers[0].connection)
        changes = {name: change for name, change in changes.items() if name not in failures}
        credentials = await writing.derive(changes, self._mechanism, logins)
        self._passwords.note_attempt(names)
        failures |= await self._ask(
            lambda peer: writing.write(peer.connection, changes, credentials, logins, self._is_on_zookeeper)
        )
        done = {name: change for name, change in changes.items() if name not in failures}
        for name, change in done.items():
            if change.password and not change.removes_login:
                self._passwords.note_set(name, change.password, credentials[name])
        late = await self._ask_each(partial(self._await_arrival, done, credentials)) if done else {}
        for node, missing in late.items():
            why = f"{brokers_named([node.name])} does not show the change yet"
            failures |= dict.fromkeys(missing, OperationError(why, lasting=False))
        return failures

    async def first_acls(self, acls: Collection[Acl]) -> Mapping[Acl, FirstAcl]:
        _, held = await self._describe(None)
        every = held[0] if held else {}
        guarded = Guarded(acl for own in every.values() for acl in own)
        if not (first := [acl for acl in acls if not guarded.has(acl.resource, acl.name, acl.prefixed)]):
            return {}
        connection, protection = self._peers[0].connection, self._protection
        if protection.keys.is_open is None and await probing.is_denied(connection, probing.FREE_TOPIC):
            await self._note_refusal()
        if protection.keys.is_open is None and self._found_closed:
            return {}
        is_super = await self._is_operator_super(every)
        used = await usage.in_use(self._peers, first, guarded)
        return {acl: FirstAcl(used[acl], protection.shut_out_by(acl, is_super)) for acl in first}

    @property
    def _mechanism(self) -> str:
        return self._clients.mechanism if isinstance(self._clients, ClientSettings) else SCRAM[0]

    @property
    def _is_on_zookeeper(self) -> bool:
        return self._controller is not None

    async def _ask_each(self, question: Callable[[KafkaPeer], Awaitable[T]]) -> dict[Node, T]:
        """A broker that fails is left out from then on."""
        answers: dict[Node, T] = {}
        troubles = []
        peers = list(self._peers)
        for peer, answer in zip(
            peers, await asyncio.gather(*map(question, peers), return_exceptions=True), strict=True
        ):
            if isinstance(answer, UnreachableError) and not isinstance(answer, UnsupportedError):
                troubles.append(f"{peer.node.name}: {answer}")
                self._shun(peer.node, peer.connection.endpoint.host)
                self._peers.remove(peer)
            elif isinstance(answer, BaseException):
                raise answer
            else:
                answers[peer.node] = answer
        if not answers:
            raise UnreachableError(some_of(troubles) or "no broker answers")
        return answers

    async def _describe(self, names: Collection[str] | None) -> tuple[list[scram.Logins], list[acls.Acls]]:
        """The logins of each broker, and the ACLs of each that has an authorizer."""

        async def describe(peer: KafkaPeer) -> tuple[scram.Logins, acls.Acls | None]:
            view = self._views.get(peer.node)
            has_acls = view.has_authorizer if view else await acls.has_authorizer(peer.connection)
            held = await acls.describe(peer.connection, names) if has_acls else None
            return await scram.describe(peer.connection, names), held

        views = (await self._ask_each(describe)).values()
        return [logins for logins, _ in views], [held for _, held in views if held is not None]

    async def _choose_clients(self, spec: ClusterSpec, brokers: Sequence[Node]) -> ClientSettings | str:
        if not await self._ask(lambda peer: scram.is_offered(peer.connection)):
            return (
                "the cluster has no calls to set a password; make the login there, and use the type External"
            )
        seen = {node: view.listeners for node, view in self._views.items()}
        strongest, weakest = (client_settings(spec, brokers, seen, mechanism) for mechanism in SCRAM)
        if strongest == weakest:
            return strongest
        # A change of mechanism would end the logins of running clients.
        logins = await self._ask(lambda peer: scram.describe(peer.connection))
        ours = Counter(
            mechanism
            for own in logins.values()
            for mechanism in own
            if own[mechanism] in scram.OUR_ITERATIONS
        )
        return weakest if ours[SCRAM[1]] > ours[SCRAM[0]] else strongest

    def _protected(self, name: str) -> str:
        is_found = self._protection.keys.hides_super_users and name in self._found_super
        return self._protection.by_name(name) or (SUPER_USER if is_found else "")

    def _objection(self, name: str, change: PrincipalChange) -> str:
        takes = change.revokes or change.removes_login or not all(acl.allows for acl in change.grants)
        if (change.password or takes) and (protected := self._protected(name)):
            return f"{name} {protected}, so it gets no password and loses no right"
        return self._clients if change.password and isinstance(self._clients, str) else ""

    async def _rule_out_super_users(
        self, changes: Mapping[str, PrincipalChange], logins: Sequence[scram.Logins]
    ) -> dict[str, OperationError]:
        """A login under the name of a super user would give the Secret's readers every right."""
        enforcing = list(filter(self._enforces, self._peers))
        new = [
            name
            for name, change in changes.items()
            if change.password
            if all(
                count == scram.PROBE_ITERATIONS for view in logins for count in view.get(name, {}).values()
            )
        ]
        if not (new and enforcing and self._protection.keys.hides_super_users):
            return {}

        async def log_in(name: str, credential: Credential) -> Trial:
            return await self._try(enforcing[0], name, "", credential, [probing.DENIED_TOPIC])

        answers = await probing.probe_names(
            self._peers[0].connection, enforcing, self._mechanism, new, log_in
        )
        self._found_super.update(name for name, answer in answers.items() if answer is True)
        return {
            name: OperationError(self._objection(name, changes[name]), lasting=True)
            if answer is True
            else answer
            for name, answer in answers.items()
            if answer is not False
        }

    async def _is_operator_super(self, every: acls.Acls) -> bool:
        protection = self._protection
        if protection.operator & protection.keys.sure_super_users:
            return True
        if protection.operator and not protection.keys.hides_super_users:
            return False
        topic = probing.closed_topic(every, protection.operator)
        return topic is not None and not await probing.is_denied(self._peers[0].connection, topic)

    async def _note_refusal(self) -> None:
        """Somebody was refused the free topic."""
        every = await acls.describe(self._peers[0].connection) or {}
        self._found_closed = not Guarded(acl for own in every.values() for acl in own).has(
            TOPIC, probing.FREE_TOPIC
        )

    async def _await_arrival(
        self, changes: Mapping[str, PrincipalChange], credentials: Mapping[str, Credential], peer: KafkaPeer
    ) -> Collection[str]:
        expected = {name: writing.expected(change, credentials.get(name)) for name, change in changes.items()}
        if missing := await arrival.await_arrival(peer.connection, expected):
            return missing
        # A broker describes a credential a moment before it accepts it. In KRaft, ACLs arrive after that.
        if not (new := [name for name, one in expected.items() if one.login]):
            return ()
        has_acls = self._enforces(peer) and any(one.granted for one in expected.values())
        if has_acls and not self._is_on_zookeeper:
            return ()
        with contextlib.suppress(UnreachableError):
            async with contextlib.aclosing(arrival.polls()) as turns:
                async for _ in turns:
                    if (await self._try(peer, new[-1], "", credentials[new[-1]])).shown == credentials[
                        new[-1]
                    ]:
                        return ()
            return new
        return ()

    async def _try_any_broker(self, name: str, password: str, known: Credential | None) -> Trial:
        self._turn += 1
        return await self._try(self._peers[self._turn % len(self._peers)], name, password, known)

    async def _try(
        self, peer: KafkaPeer, name: str, password: str, known: Credential | None, topics: Sequence[str] = ()
    ) -> Trial:
        is_asked = self._protection.keys.is_open is None
        asked = [*topics, probing.FREE_TOPIC] if is_asked else topics
        trial = await try_login(
            self._connect(self._way_in(peer)), self._mechanism, name, password, known, asked
        )
        if is_asked and trial.is_accepted and self._found_closed != (probing.FREE_TOPIC in trial.denied):
            self._found_closed = False
            if probing.FREE_TOPIC in trial.denied:
                await self._note_refusal()
        return trial

    def _way_in(self, peer: KafkaPeer) -> Endpoint:
        if isinstance(self._clients, str) or peer.node not in self._views:
            raise UnreachableError("no listener is known to take SCRAM")
        tls = self._targets[peer.node.name].credentials.tls
        return self._views[peer.node].way_in(peer, self._clients, tls)

    def _enforces(self, peer: KafkaPeer) -> bool:
        """False for a broker that has come since the sweep began."""
        return peer.node in self._views and self._views[peer.node].has_authorizer


def _visible(held: frozenset[Acl]) -> frozenset[Acl]:
    return held - {probing.DENIAL} if probing.DENIAL in held else held
