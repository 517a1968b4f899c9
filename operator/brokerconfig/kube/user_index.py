"""The cached BrokerUsers, indexed also by what two of them may both ask for."""

import sys
from collections.abc import Iterator

from brokerconfig.api.user import UserManifest
from brokerconfig.kube.tenant_index import TenantIndex, cluster_of, unlist

_Key = tuple[str, ...]


class UserIndex(TenantIndex[UserManifest]):
    def __init__(self) -> None:
        super().__init__()
        self._by_key: dict[_Key, dict[str, None]] = {}

    def related_to(self, *versions: UserManifest) -> list[UserManifest]:
        """The other users with the username, the Secret or a declared group of any version of one user."""
        keys = (key for version in versions for key in _claims(version))
        ids = {id: None for key in keys for id in self._by_key.get(key, ()) if id != versions[0].id}
        return [self._by_id[id] for id in ids]

    def in_namespace_of(self, user: UserManifest) -> list[UserManifest]:
        """Of the same cluster, and with the user itself if it is known."""
        return [self._by_id[id] for id in self._by_key.get(_namespace(user), ())]

    def put(self, manifest: UserManifest) -> None:
        super().put(manifest)
        for key in {_namespace(manifest), *_claims(manifest)}:
            self._by_key.setdefault(key, {})[sys.intern(manifest.id)] = None

    def remove(self, id: str) -> None:
        if user := self.get(id):
            for key in {_namespace(user), *_claims(user)}:
                unlist(self._by_key, key, id)
        super().remove(id)


def _namespace(user: UserManifest) -> _Key:
    return "namespace", *cluster_of(user), user.namespace


def _claims(user: UserManifest) -> Iterator[_Key]:
    cluster = cluster_of(user)
    yield "username", *cluster, user.username
    if user.has_password:
        yield "secret", user.namespace, user.secret_name
    for group in user.spec.get("groups") or ():
        yield "group", *cluster, str(group.get("name"))
