"""Users as a resource kind. This is the only file in its folder that calls the brokers or Kubernetes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from secrets import token_hex

from brokerconfig.api import names as api_names
from brokerconfig.api.conditions import stands_while_unreachable
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason, Status
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.discards.proposals import CLUSTER
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.certificates import certificates_in
from brokerconfig.engines.clients import QuotaAdmin
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.targets import ResourceAdmin, Target
from brokerconfig.engines.users import UserAdmin
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_USERS, SECRETS
from brokerconfig.kube.secrets import read_secret
from brokerconfig.resources.controller.problem_index import ProblemIndex
from brokerconfig.resources.controller.scheduler import SLOWEST_RETRY
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.departures import doubts
from brokerconfig.resources.grants import Labels
from brokerconfig.resources.kind import Progress, ResourceKind, Result
from brokerconfig.resources.registry import ClusterRegistry, Endpoints
from brokerconfig.resources.users import statuses
from brokerconfig.resources.users.accounts import Account, Enforcement
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import USERS, UserEntry
from brokerconfig.resources.users.plan import Found, Planner, UserChange, UserPlan
from brokerconfig.resources.users.quotas import slot_of, with_quotas
from brokerconfig.resources.users.secrets import Body, read_credential
from brokerconfig.resources.users.user_set import UserSet
from brokerconfig.resources.users.users import User, logins_of, read_user
from brokerconfig.state.resource_ledger import OWNER

# A later rotation, or end of an overlap, is left to the sweeps.
_LONGEST_TIMER = 3600.0


class _Admins(ResourceAdmin):
    def __init__(self, engine: Engine) -> None:
        self.users = engine.user_admin()
        self.quotas = engine.quota_admin()

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        for admin in self._present():
            await admin.reach(targets, cluster_id)

    async def close(self) -> None:
        for admin in self._present():
            await admin.close()

    def _present(self) -> list[UserAdmin | QuotaAdmin]:
        return [admin for admin in (self.users, self.quotas) if admin]


class UserKind(ResourceKind[UserManifest, User, UserPlan]):
    name = USERS
    entry_type = UserEntry
    api = BROKER_USERS
    claims: UserSet
    _admins: _Admins
    _cluster: Cluster
    _context: UserContext
    _endpoints: Endpoints

    def __init__(self, client: KubeClient, cache: Cache, registry: ClusterRegistry, key: ClusterKey) -> None:
        self.claims = UserSet()
        self._client = client
        self._cache = cache
        self._registry = registry
        self._key = key
        self._enforcement: Enforcement | None = None
        self._written: dict[str, Body] = {}
        """By Secret: the answers to this batch's writes, which save reading them back."""
        self._unrevoked = ProblemIndex()
        self._now = 0.0

    @property
    def is_needed(self) -> bool:
        return self._cache.users.has_any_under(self._key)

    def ids(self) -> Collection[str]:
        return self._cache.users.ids_under(self._key)

    def manifest(self, id: str) -> UserManifest | None:
        return self._cache.users.get_under(self._key, id)

    def parse(self, manifest: UserManifest, labels: Labels | None) -> User | None:
        return None if manifest.deleting else read_user(manifest, self._context, labels)

    def connect(self, engine: Engine) -> ResourceAdmin:
        self._admins = _Admins(engine)
        return self._admins

    async def configure(self, cluster: Cluster, endpoints: Endpoints) -> object:
        # A tenant's quota must not be set before the owner's are known.
        declared = self._registry.declared_quotas.get(self._key)
        if declared is None and endpoints.targets and not cluster.faults:
            return None
        self._cluster, self._endpoints = cluster, endpoints
        self._context = replace(
            UserContext.of(cluster),
            override_quotas=declared.values if declared else {},
            reservations=endpoints.reservations,
        )
        self._written.clear()
        return self._context, cluster.manifest.generation

    async def discover(self, outage: Problem | None) -> Iterable[str]:
        self._enforcement = None
        return self._unrevoked.names

    async def read(self, names: Collection[str]) -> Mapping[str, Found]:
        if (admin := self._admins.users) is None:
            return {}
        if self._enforcement is None:
            self._enforcement = await self._read_enforcement(admin)
        # A name that the brokers would refuse is never sent to them.
        names = [name for name in names if self._is_legal(name)]
        asking = [user for name in names for user in self.claims.claimants(name) if user.has_password]
        secrets = await self._read_secrets([user for user in asking if user.is_granted])
        passwords: dict[str, str | None] = {login: None for name in names for login in logins_of(name)}
        for user in sorted(asking, key=lambda user: user.was_owner):
            secret = secrets.get(user.id)
            if not isinstance(secret, Problem) and (stored := read_credential(user, secret)):
                passwords |= dict.fromkeys(logins_of(user.username), stored.previous_password or None)
                passwords[stored.username] = stored.password
        principals = await admin.read(passwords)
        enforcement, quotas = with_quotas(self._enforcement, await self._read_quotas(), self._context)
        return {
            name: Account(
                enforcement,
                {login: principals[login] for login in logins_of(name)},
                {login: quotas[login] for login in logins_of(name) if login in quotas},
                {user.id: secrets.get(user.id) for user in self.claims.claimants(name)},
            )
            for name in names
        }

    def _is_legal(self, name: str) -> bool:
        rules = self._context.rules
        return bool(name and rules and not (rules.check_principal(name) and rules.check_username(name)))

    async def _read_enforcement(self, admin: UserAdmin) -> Enforcement:
        security = await admin.security(self._cluster.spec, self._endpoints.nodes)
        if (source := self._cluster.spec.clients.ca_secret_ref) is None:
            trusted = (target.credentials.tls for target in self._endpoints.targets)
            pem = next((tls.authorities for tls in trusted if tls), b"")
        else:
            try:
                secret = await read_secret(self._client, self._key.namespace, source.name)
            except KubeError as error:
                raise UnreachableError(
                    f"the cluster's Secret {source.name} cannot be read: {error}"
                ) from None
            if not (pem := secret.data.get("ca.crt", b"") if secret else b""):
                why = (
                    f"the cluster's spec.clients.caSecretRef names {source.name}, which is missing, has no "
                    f'ca.crt, or lacks the label {api_names.READABLE_LABEL}="true"'
                )
                security = replace(security, clients=why)
        return Enforcement(security, certificates_in(pem))

    async def _read_quotas(self) -> Mapping[str, Mapping[str, float]] | str:
        try:
            return await self._admins.quotas.read() if self._admins.quotas else {}
        except UnsupportedError as error:
            return str(error)

    async def _read_secrets(self, users: Sequence[User]) -> dict[str, Body | Problem | None]:
        found: dict[str, Body | Problem | None] = {}

        async def read(user: User) -> None:
            try:
                written = self._written.get(f"{user.namespace}/{user.secret_name}")
                found[user.id] = written or await self._client.get(SECRETS, user.namespace, user.secret_name)
            except (KubeError, ValueError) as error:
                found[user.id] = Problem(Reason.APPLYING, f"its Secret cannot be read: {error}")

        await each(users, read)
        return found

    async def plan(
        self,
        names: Collection[str],
        found: Mapping[str, Found],
        entry_of: Callable[[str], UserEntry],
        now: datetime,
    ) -> Sequence[UserPlan]:
        self._now = now.timestamp()
        found = {**found, **await self._doubts(names, entry_of)}
        namespaces = (user.namespace for name in names for user in self.claims.claimants(name))
        over_limit = self.claims.over_limit(
            namespaces, lambda user: user.id in entry_of(user.username).granted
        )
        planner = Planner(self._context, now, _new_password, over_limit)
        plans = {
            name: planner.plan(name, self.claims.claimants(name), entry_of(name), found.get(name))
            async for name in in_turns(names)
        }
        if asking := [name for name, plan in plans.items() if plan.question]:
            assert self._admins.users
            question: set[Acl] = {acl for name in asking for acl in plans[name].question}
            try:
                planner = replace(planner, first_acls=await self._admins.users.first_acls(question))
            except UnreachableError as error:
                reason = Reason.UNSUPPORTED if isinstance(error, UnsupportedError) else Reason.APPLYING
                found |= dict.fromkeys(asking, Problem(reason, f"a lock-out cannot be ruled out: {error}"))
            for name in asking:
                plans[name] = planner.plan(name, self.claims.claimants(name), entry_of(name), found[name])
        return list(plans.values())

    async def _doubts(
        self, names: Collection[str], entry_of: Callable[[str], UserEntry]
    ) -> dict[str, Problem]:
        """By username: why an object that has rights, and no claim, may not have left."""
        absent = [
            (name, id)
            for name in names
            for id in entry_of(name).granted.keys() - {user.id for user in self.claims.claimants(name)}
        ]
        unsure = await doubts(self._client, self._cache, {id for _, id in absent})
        found = {name: unsure[id] for name, id in absent if id in unsure}
        for name, id in absent:
            if (manifest := self.manifest(id)) and not manifest.deleting and manifest.username == name:
                found[name] = Problem(Reason.APPLYING, f"BrokerUser {id} has just changed")
        return found

    async def apply(self, changes: Mapping[str, UserChange]) -> Mapping[str, Problem]:
        assert self._admins.users
        users = {item.login: name for name, change in changes.items() for item in change.items}
        failures: dict[str, Problem] = {}
        principals = {login: change for name in changes for login, change in changes[name].of_principals()}
        for login, error in (await self._admins.users.apply(principals) if principals else {}).items():
            reason, verb = (
                (Reason.REJECTED, "was refused") if error.lasting else (Reason.APPLYING, "has to wait")
            )
            failures[users[login]] = Problem(reason, f"the change of {login} {verb}: {error.message}")
        failures = await self._alter_quotas(changes) | failures

        async def write(name: str) -> None:
            try:
                await self._write_secret(changes[name])
            except KubeError as error:
                reason = Reason.REJECTED if error.status in (400, 403, 422) else Reason.APPLYING
                failures[name] = Problem(reason, f"its Secret cannot be written: {error}")

        await each(
            (name for name, change in changes.items() if change.secret and name not in failures), write
        )
        return failures

    async def _alter_quotas(self, changes: Mapping[str, UserChange]) -> dict[str, Problem]:
        quotas, users = dict[str, dict[str, Value | None]](), {}
        for name, change in changes.items():
            for item in (item for item in change.items if item.is_quota):
                client, key = slot_of(item)
                quotas.setdefault(client, {})[key], users[client] = change.items[item], name
        refusals = await self._admins.quotas.alter(quotas) if quotas and self._admins.quotas else {}
        return {
            users[client]: Problem(Reason.REJECTED, f"the quotas of {client} were refused: {why}")
            for client, why in refusals.items()
        }

    async def _write_secret(self, change: UserChange) -> None:
        """A compare-and-swap, so a Secret that somebody has made meanwhile is not overwritten."""
        assert change.secret
        metadata = change.secret["metadata"]
        write = self._client.replace if "resourceVersion" in metadata else self._client.create
        stored = await write(SECRETS, change.namespace, dict(change.secret))
        self._written[f"{change.namespace}/{metadata['name']}"] = stored

    def events(self, plan: UserPlan, source: str, part: UserChange) -> Iterable[Event]:
        return statuses.events_of(plan, part)

    def record(self, result: Result[UserPlan], stored: UserEntry) -> float | None:
        plan, problem = result.plan, None
        if not plan.claimants and isinstance(plan.found, Problem) and stored != UserEntry():
            problem = plan.found
        elif not plan.holders and plan.change:
            problem = result.failures.get(OWNER) or statuses.pending(plan, self._context.suspended)
        if problem:
            message = f"the access of {plan.name} is not revoked yet: {problem.message}"
            # Under a lesser reason, the BrokerCluster would tell only of the broker that does not answer.
            is_away = (
                isinstance(plan.found, Account) and plan.found.unseen and problem.reason is Reason.APPLYING
            )
            problem = Problem(Reason.BROKER_UNREACHABLE if is_away else problem.reason, message, frozenset())
        self._unrevoked.record(plan.name, {CLUSTER: [problem]} if problem else {})
        if problem:
            return SLOWEST_RETRY
        wait = plan.logins.due - self._now if plan.logins and plan.logins.due else None
        return max(wait, 0.1) if wait is not None and wait < _LONGEST_TIMER else None

    def statuses(self, result: Result[UserPlan], now: datetime) -> Iterator[tuple[UserManifest, Status]]:
        plan, failure = result.plan, result.failures.get(OWNER)
        for user in plan.claimants:
            manifest = self.current(user)
            groups = self._registry.group_reports.about(self._key, manifest) if manifest else None
            problems = statuses.problems_of(user, plan, failure, groups, self._context.suspended)
            if manifest and not stands_while_unreachable(manifest, problems):
                yield manifest, statuses.user_status(manifest, user, plan, problems, groups, now)

    def publish(self, progress: Progress) -> None:
        problems = sorted(self._unrevoked.of(CLUSTER), key=lambda problem: problem.message)
        self._registry.user_problems.set(self._key, problems[:5] or None)

    def withdraw(self, problem: Problem | None) -> None:
        self._registry.user_problems.set(self._key, None)

    def blocked(self, manifest: UserManifest, problem: Problem, now: datetime) -> tuple[Status, bool]:
        return statuses.blocked_status(manifest, [problem], now), False


def _new_password() -> str:
    """Hexadecimal needs no quoting in any file, URL or shell."""
    return token_hex(20)
