"""What people do about access, and what they can see of it."""

from brokerconfig.api import names
from brokerconfig.engines.acls import Acl
from brokerconfig.kube.resources import BROKER_USERS, SECRETS
from tests.simulation import clock
from tests.simulation.access.intent import NAMESPACES, TENANT, secret_data
from tests.simulation.access.kafka import Authorizer
from tests.simulation.access.referee import AccessReferee
from tests.simulation.manifests import CLUSTER, NAMESPACE

USER_LEDGER = names.ledger_name(CLUSTER, "users")
TEAM_LABEL = {"team": TENANT}
OF_TENANT = ("billing", "refunds", "audit")
"""The model has one set of names for all namespaces, so an object's name tells its namespace."""


class Access:
    authorizer = None
    """While None, an operator that starts does not sync users."""
    was_late = False
    """Some call of the operator's was slow, or two leaders overlapped."""

    def enable_users(self):
        self.authorizer, self.quotas = Authorizer(), {}
        self.store.create(NAMESPACES, {"metadata": {"name": TENANT, "labels": TEAM_LABEL}})
        self.access_referee = AccessReferee(self)

    def grant(self, *entries):
        self.edit(
            {"queueAccess": [{"namespaceSelector": {"matchLabels": TEAM_LABEL}, **own} for own in entries]}
        )

    def label_tenant(self, team):
        self.store.patch(NAMESPACES, TENANT, {"metadata": {"labels": {"team": team}}})

    def user(self, name, *fields):
        spec = {"clusterRef": {"name": CLUSTER, "namespace": NAMESPACE}}
        spec |= {key: value for part in fields for key, value in part.items()}
        if existing := self.store.get(BROKER_USERS, name):
            self.store.replace(BROKER_USERS, {**existing, "spec": spec})
        else:
            metadata = {"name": name, "namespace": TENANT if name in OF_TENANT else NAMESPACE}
            self.store.create(BROKER_USERS, {"metadata": metadata, "spec": spec})

    def delete_user(self, name):
        """Kubernetes collects the Secret that it owns."""
        self.store.delete(BROKER_USERS, name)
        if (self.store.get(SECRETS, name) or {"metadata": {}})["metadata"].get("ownerReferences"):
            self.delete_secret(name)

    def delete_secret(self, name):
        self.store.delete(SECRETS, name)

    def annotate_user(self, name, annotation, value):
        if self.store.get(BROKER_USERS, name):
            self.store.patch(BROKER_USERS, name, {"metadata": {"annotations": {annotation: value}}})

    def rotate(self, name):
        self.annotate_user(name, names.ROTATE_ANNOTATION, f"at {clock.now()}")

    def change_password(self, login):
        if login in self.authorizer.passwords:
            self.authorizer.passwords[login] = f"changed at {clock.now()}"
            self.access_referee.disturbed_at[login.removesuffix("_alt")] = clock.now()

    def delete_acls(self, login):
        others = self.access_referee.others_rights[login]
        self.authorizer.acls[login] = {acl for acl in self.authorizer.acls[login] if str(acl) in others}

    def add_others_acl(self, login, topic="archive", operation="Describe"):
        acl = Acl.of("topic", topic, operation)
        self.authorizer.acls[login].add(acl)
        self.access_referee.others_rights[login].add(str(acl))

    def add_others_login(self, login):
        self.authorizer.passwords[login] = "theirs"
        self.access_referee.others_logins.add(login)

    def take_brokers_away(self, seconds):
        self.authorizer.is_down = True
        clock.later(seconds, setattr, self.authorizer, "is_down", False)

    def lose_user_ledger(self):
        """What was ours cannot be observed."""
        self.store.delete(SECRETS, USER_LEDGER)
        logins = (*self.authorizer.passwords, *self.authorizer.acls)
        self.access_referee.strays.update(login.removesuffix("_alt") for login in logins)

    def user_status(self, name):
        """Empty unless it is for the present generation."""
        body = self.store.get(BROKER_USERS, name)
        status = body.get("status", {})
        return status if status.get("observedGeneration") == body["metadata"]["generation"] else {}

    def user_state(self, name):
        """The reason and the message of its Ready condition."""
        ready = next(iter(self.user_status(name).get("conditions", ())), {})
        return ready.get("reason"), ready.get("message", "")

    def secret(self, name):
        return secret_data(self.store, name)

    def works(self, secret):
        return self.authorizer.passwords.get(secret["username"]) == secret["password"]
