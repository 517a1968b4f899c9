"""Kafka's logins and ACLs, and a stand-in for its `UserAdmin`."""

from collections import defaultdict

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.users import ClientSettings, FirstAcl, Login, Principal, Security
from brokerconfig.resources.users.kind import UserKind
from tests.simulation.kafka.quotas import QuotaAdmin

SUPER_USER = "admin"


class Authorizer:
    def __init__(self):
        self.passwords = {}
        self.acls = defaultdict(set)
        self.super_users = {SUPER_USER}
        self.security = Security(ClientSettings("orders:9092", "SCRAM-SHA-512"))
        self.topics_in_use = set()
        self.is_down = False

    def principal(self, name, password):
        known = self.passwords.get(name)
        login = Login.ABSENT if known is None else Login.MATCHES if known == password else Login.DIFFERS
        protected = "is a super user" if name in self.super_users else ""
        return Principal(login, frozenset(self.acls.get(name, ())), protected=protected)

    def rights(self, name):
        return {str(acl) for acl in self.acls.get(name, ())}

    def first_acls(self, acls):
        present = {acl for own in self.acls.values() for acl in own}
        return {
            acl: FirstAcl([f"topic {name}" for name in self.topics_in_use if acl.reaches("topic", name)])
            for acl in acls
            if not any(other.reaches(acl.resource, acl.name) for other in present)
        }


class UserAdmin:
    """Each part of a change is a call of its own, so that the operator can die between them."""

    def __init__(self, link, authorizer, referee):
        self._link, self._authorizer, self._referee = link, authorizer, referee

    async def reach(self, targets, cluster_id):
        if not targets or self._authorizer.is_down:
            raise UnreachableError("no broker answers")

    async def security(self, spec, nodes):
        return await self._link.read(lambda: self._authorizer.security, UnreachableError)

    async def read(self, passwords):
        def read():
            return {name: self._authorizer.principal(name, password) for name, password in passwords.items()}

        return await self._link.read(read, UnreachableError)

    async def first_acls(self, acls):
        return await self._link.read(lambda: self._authorizer.first_acls(acls), UnreachableError)

    async def apply(self, changes):
        for name, change in changes.items():
            if change.password:
                await self._write(f"password of {name}", self._set_password, name, change.password)
            if change.grants:
                await self._write(f"grant to {name}", self._grant, name, change.grants)
            if change.revokes:
                await self._write(f"revoke from {name}", self._revoke, name, change.revokes)
            if change.removes_login:
                await self._write(f"removal of {name}", self._set_password, name, None)
        return {}

    async def close(self):
        pass

    async def _write(self, description, action, *arguments):
        await self._link.write(description, lambda sent_by: action(sent_by, *arguments), UnreachableError)

    def _set_password(self, sent_by, name, password):
        self._referee.on_password(sent_by, name, password)
        self._authorizer.passwords[name] = password
        if password is None:
            del self._authorizer.passwords[name]

    def _grant(self, sent_by, name, acls):
        assert self._authorizer.security.stores_acls
        self._referee.on_grant(sent_by, name, acls)
        self._authorizer.acls[name] |= acls

    def _revoke(self, sent_by, name, acls):
        self._referee.on_revocation(sent_by, name, acls)
        self._authorizer.acls[name] -= acls


def user_kind(link, world):
    class ModelledUsers(UserKind):
        def connect(self, engine):
            admins = super().connect(engine)
            admins.users = UserAdmin(link, world.authorizer, world.access_referee)
            admins.quotas = QuotaAdmin(link, world.quotas)
            return admins

    return ModelledUsers
