"""What an operator would do for a cluster's BrokerUsers on attaching to it. No Secret is at hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.acls import TOPIC, Acl
from brokerconfig.engines.groups import GroupConfig
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.users import FirstAcl, Login
from brokerconfig.manifests.objects import USER
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.plans.declared_users import DeclaredUsers
from brokerconfig.plans.groups import claimants_of, forecast_groups
from brokerconfig.plans.model import AclRow, Change, ChangeKind, ChangeReason, Plan, Scope
from brokerconfig.plans.users import Activity, Forecast, approval_of, changes_of, lost_queues, may_consume
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.preview.users import declared_users, stalls_in
from brokerconfig.preview.validating import judge
from brokerconfig.resources.users.accounts import Account, Enforcement
from brokerconfig.resources.users.ledger import UserEntry
from brokerconfig.resources.users.plan import UserPlan
from brokerconfig.resources.users.quotas import with_quotas
from brokerconfig.resources.users.users import User, logins_of
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


async def compare_users(running: RunningCluster, objects: ClusterObjects, plan: Plan) -> list[InputProblem]:
    """Adds to the plan, and returns the users' problems."""
    sources = [obj for obj in objects.children if obj.kind == USER]
    if not sources:
        return []
    review = judge(objects, sources, {}, Ledger(), running.now)
    objects = replace(
        objects, children=[obj for obj in objects.children if obj.identity not in review.denied]
    )
    comparison = _UserComparison(running, declared_users(objects, Ledger(), running.now), plan)
    try:
        if objects.users:
            await comparison.compare_users(objects)
    except UnsupportedError as error:
        finding = Finding("", f"{Reason.UNSUPPORTED}: {error}")
        return review.problems + [obj.problem(Severity.STALLS, finding) for obj in sources]
    await comparison.compare_groups()
    plan.changes += comparison.forecast.changes
    stalls = stalls_in(objects, comparison.forecast)
    return review.problems + [obj.problem(Severity.STALLS, finding) for obj, finding in stalls]


class _UserComparison:
    def __init__(self, running: RunningCluster, declared: DeclaredUsers, plan: Plan) -> None:
        context = replace(declared.setting.context, reservations=running.reservations)
        self._declared = replace(declared, setting=declared.setting._replace(context=context))
        self._running, self._plan = running, plan
        self.forecast = Forecast()

    async def compare_users(self, objects: ClusterObjects) -> None:
        declared, rules = self._declared, self._declared.setting.context.rules
        assert rules
        accounts = await self._accounts(objects)
        for why in sorted({account.unseen for account in accounts.values()} - {""}):
            self._plan.unknown.append(f"not every broker's users were compared: {why}")
        claimants = {name: self._claimants(name, account) for name, account in accounts.items()}
        planner = replace(declared.planner(self._running.now), first_acls=None)
        plans = {name: planner.plan(name, claimants[name], UserEntry(), accounts[name]) for name in accounts}
        question = {acl for plan in plans.values() for acl in plan.question}
        firsts = await self._running.first_acls(question) if question else {}
        planner = replace(planner, first_acls=firsts)
        for name in [name for name, plan in plans.items() if plan.question]:
            plans[name] = planner.plan(name, claimants[name], UserEntry(), accounts[name])
        takes_away = any(
            not acl.allows for plan in plans.values() for user in plan.claimants for acl in user.acls
        )
        is_asked = firsts or takes_away or any(plan.unmanaged for plan in plans.values())
        activity = await self._activity() if is_asked else {}
        for name, plan in plans.items():
            changes = _with_approvals(
                list(changes_of([plan], declared.setting.context, activity)), plan, firsts
            )
            if claimants[name] != declared.users.claimants(name):
                changes = (change for change in changes if change.kind is not ChangeKind.CREATE)
            self.forecast.add(changes, plan.problems)
            self._plan.notes += self._surplus(plan, accounts[name], activity)
        self._plan.notes += self._shut_out(firsts, activity)

    async def _accounts(self, objects: ClusterObjects) -> dict[str, Account]:
        running, declared = self._running, self._declared
        security = await running.security(objects.specs.cluster.spec)
        names = sorted(declared.users.names)
        principals = await running.principals([login for name in names for login in logins_of(name)])
        enforcement, of_logins = with_quotas(
            Enforcement(security), await running.quotas(), declared.setting.context
        )
        return {
            name: Account(
                enforcement,
                {login: principals[login] for login in logins_of(name)},
                {login: of_logins.get(login, {}) for login in logins_of(name)},
                {user.id: declared.secret_rivals.get(user.id) for user in declared.users.claimants(name)},
            )
            for name in names
        }

    def _claimants(self, name: str, account: Account) -> Sequence[User]:
        """Only an operator's ledger could tell whether a login that exists is the BrokerUser's own."""
        users, principals = self._declared.users.claimants(name), account.principals.values()
        first = next((user for user in users if not user.obstacle), None)
        if (
            first is None
            or first.adopts
            or not first.has_password
            or any(one.protected for one in principals)
        ):
            return users
        if all(principal.login is Login.ABSENT for principal in principals):
            return users
        fix = "choose another name" if first.grant else "set spec.adopt to take it over"
        self._plan.unknown.append(
            f"the login {name} exists, and is compared as if BrokerUser {first.id} had made it; if not, that "
            f"stalls with {Reason.CONFLICT}, so {fix}"
        )
        return tuple(replace(user, adopts=True) if user is first else user for user in users)

    async def _activity(self) -> Activity:
        try:
            return await self._running.active_groups()
        except UnreachableError as error:
            self._plan.unknown.append(f"the active consumer groups cannot be named: {error}")
            return {}

    def _surplus(self, plan: UserPlan, account: Account, activity: Activity) -> Iterator[str]:
        """An operator that granted these for an earlier spec would revoke them."""
        rules = self._declared.setting.context.rules
        assert rules
        has = {acl for principal in account.principals.values() for acl in principal.acls}
        wanted = {acl for acls in plan.entry.granted.values() for acl in acls}
        if plan.holders and (surplus := some_of(sorted(has - wanted), 8)):
            yield f"{plan.name} also has {surplus}; that stays, unless an operator granted it earlier"
            for group, queues in lost_queues(has, wanted, activity, rules).items():
                yield f"without those, {plan.name} could not read {some_of(queues)}, as group {group} does"

    def _shut_out(self, firsts: Mapping[Acl, FirstAcl], activity: Activity) -> Iterator[str]:
        declared, rules = self._declared, self._declared.setting.context.rules
        assert rules
        users = [user for user in map(declared.users.get, declared.manifests) if user and not user.obstacle]
        for group, queues in sorted(activity.items()) if firsts else ():
            closed = (queue for queue in queues if any(acl.reaches(TOPIC, queue) for acl in firsts))
            lost = (
                queue
                for queue in closed
                if not any(may_consume(user.acls, group, queue, rules) for user in users)
            )
            if listed := some_of(lost):
                yield f"group {group} is reading {listed} now, and no BrokerUser here lets it go on"

    async def compare_groups(self) -> None:
        context, claimants = self._declared.setting.context, claimants_of(self._declared)
        names = [name for name, users in claimants.items() if not all(user.is_held for user in users)]
        if not names or context.rules is None:
            return
        found: dict[str, GroupConfig | str]
        try:
            read = await self._running.groups(names, context.rules.group_catalog(context.version))
            found = {name: one if isinstance(one, GroupConfig) else one.message for name, one in read.items()}
        except UnreachableError as error:
            found = dict.fromkeys(names, str(error))
        for name, why in found.items():
            if isinstance(why, str) and any(user.declared[name] for user in claimants[name]):
                self._plan.unknown.append(f"the keys of the group {name} cannot be read: {why}")
        configs = {name: config for name, config in found.items() if isinstance(config, GroupConfig)}
        forecast = forecast_groups(None, self._declared, self._running.now, configs)
        self.forecast.add(forecast.changes, forecast.stalls)


def _with_approvals(
    changes: list[Change], plan: UserPlan, firsts: Mapping[Acl, FirstAcl]
) -> Iterator[Change]:
    """Also with the ACLs that wait for a token."""
    holds = {}
    for user in (user for user in plan.claimants if user.id in plan.entry.granted):
        closing = [acl for acl in sorted(user.acls.keys() & firsts.keys()) if firsts[acl].in_use]
        granted, status = plan.entry.granted[user.id], plan.lock_outs.get(user.id)
        closed = sorted({resource for acl in closing if acl in granted for resource in firsts[acl].in_use})
        hold = approval_of(user, status.resources if status else closed)
        for acl in closing:
            if acl in granted:
                holds[AclRow.of(acl)] = hold
            elif status and not set(status.resources).isdisjoint(firsts[acl].in_use):
                grant = Change(ChangeKind.GRANT, Scope.USER, (plan.name,), acl=AclRow.of(acl), approval=hold)
                changes.append(replace(grant, reason=ChangeReason.HELD))
    return (
        replace(change, approval=holds[change.acl]) if change.acl in holds else change for change in changes
    )
