"""Which rights the objects ask for and the cluster grants, worked out with none of the planner's code."""

import base64
import math
from fnmatch import fnmatchcase

from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_USERS, SECRETS, Resource
from tests.simulation import clock
from tests.simulation.manifests import CLUSTER, NAMESPACE

NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
TENANT = "pay"


class Declared:
    """From one edit to the next."""

    def __init__(self, store):
        self.until = math.inf
        self.users = store.list(BROKER_USERS)
        self.spec = (store.get(BROKER_CLUSTERS, CLUSTER) or {"spec": {}})["spec"]
        labels = (store.get(NAMESPACES, TENANT) or {"metadata": {}})["metadata"].get("labels", {})
        self.grants = [
            grant
            for grant in self.spec.get("queueAccess", ())
            if grant["namespaceSelector"]["matchLabels"].items() <= labels.items() and grant.get("queues")
        ]

    def users_of(self, login):
        """Those that may have it."""
        named = (user for user in self.users if username(user) == login.removesuffix("_alt"))
        return [user for user in named if self.grants or not is_tenant(user)]

    def permits(self, user, right):
        operation, _, resource, pattern = right.split()
        globs = [glob for grant in self.grants for glob in grant["queues"]]
        if (operation, resource) == ("Read", "topic"):
            globs += [glob for grant in self.grants for glob in grant.get("consume", ())]
        return not is_tenant(user) or any(fnmatchcase(pattern, glob) for glob in globs)

    def rights_of(self, login):
        return {right for user in self.users_of(login) for right in asked(user) if self.permits(user, right)}


class Timeline:
    def __init__(self, store):
        self._store, self.all = store, [Declared(store)]
        self.relabelled_at = -math.inf
        store.watchers.append(self._on_change)

    @property
    def present(self):
        return self.all[-1]

    def since(self, moment):
        return [declared for declared in self.all if declared.until >= moment]

    def _on_change(self, resource, name, old, new):
        is_edit = not (old and new) or old.get("spec") != new.get("spec")
        self.relabelled_at = clock.now() if resource == NAMESPACES else self.relabelled_at
        if resource == NAMESPACES or (resource in (BROKER_USERS, BROKER_CLUSTERS) and is_edit):
            self.present.until = clock.now()
            self.all.append(Declared(self._store))


def is_tenant(user):
    return user["metadata"]["namespace"] != NAMESPACE


def has_password(user):
    return user["spec"].get("authentication", {}).get("type") != "External"


def username(user):
    login = user["spec"].get("authentication", {})
    if written := login.get("principal") or login.get("username"):
        return written.removeprefix("User:")
    return f"{TENANT}.{user['metadata']['name']}" if is_tenant(user) else user["metadata"]["name"]


def asked(user):
    spec = user["spec"]
    return {
        *(f"Write on topic {queue}" for queue in spec.get("produces", ())),
        *(f"Read on topic {item['queue']}" for item in spec.get("consumes", ())),
        *(f"Read on group {item['group']}" for item in spec.get("consumes", ())),
    }


def gives(rights, right):
    return any(fnmatchcase(right, held) for held in rights)


def secret_data(store, name):
    data = (store.get(SECRETS, name) or {}).get("data", {})
    return {key: base64.b64decode(value).decode() for key, value in data.items()}
