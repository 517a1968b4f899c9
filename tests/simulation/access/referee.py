"""What must always hold for logins and rights, under the same rules as `invariants.py`."""

import base64
import gzip
import json
from collections import defaultdict

from brokerconfig.api import names
from brokerconfig.api.durations import parse_duration
from brokerconfig.kube.resources import BROKER_USERS, SECRETS
from tests.simulation import clock
from tests.simulation.access.intent import Timeline, asked, gives, has_password, secret_data, username

# A namespace's labels are read once in each drift interval.
_LABEL_LAG = 36
# Brokers have no compare-and-swap, so a write that is this late may undo a newer one (docs/users.md).
_LATE = 1


class AccessReferee:
    def __init__(self, world):
        self._world, self._store, self._authorizer = world, world.store, world.authorizer
        self.timeline = Timeline(world.store)
        self.others_logins = set()
        self.others_rights = defaultdict(set)
        self.strays = set()
        """The usernames that may keep something: a write landed late, or the ledger was lost."""
        self.disturbed_at = defaultdict(lambda: -1.0)
        """By username: when a late write, or somebody else, last changed it on the brokers."""
        self._passwords = set()
        self._handed_out = {}
        """By login: its password in the Secret, and when the Secret stopped holding it."""
        world.store.watchers.append(self._on_change)

    def on_password(self, sent_by, login, password):
        self._passwords.add(password or "no password")
        if login in self.others_logins or login in self._authorizer.super_users:
            self._violated("others_access_is_left_alone", f"the login {login} was changed")
        if not (login in self._authorizer.passwords or secret_data(self._store, _secret_of(login))):
            self._handed_out.pop(login, None)  # both the login and its Secret have gone, so this is a new one
        if self._is_late(sent_by, login) or password == self._handed_out.get(login, (password,))[0]:
            return
        left_at = self._handed_out[login][1]
        users = self._users_throughout(sent_by, login)
        users = [user for user in users if user["metadata"]["name"] == _secret_of(login)]
        if users and all(map(has_password, users)) and self._authorizer.passwords.get(login):
            overlap = min(_overlap(user) for user in users)
            # Times are stored in whole seconds, and from before the Secret is written.
            if left_at is None or clock.now() < left_at + overlap - 2 * _LATE:
                self._violated("a_login_works_through_the_overlap", f"{login} lost its password")

    def on_grant(self, sent_by, login, acls):
        self._is_late(sent_by, login)
        others = self.others_rights[login.removesuffix("_alt")]
        for right in {str(acl) for acl in acls} - others:
            ever = [user for declared in self.timeline.all for user in declared.users_of(login)]
            if not any(
                declared.permits(user, right) and any(right in asked(version) for version in ever)
                for declared in self._seen_by(sent_by)
                for user in declared.users_of(login)
            ):
                self._violated("only_granted_rights_are_given", f"{login} got {right}")

    def on_revocation(self, sent_by, login, acls):
        revoked = {str(acl) for acl in acls}
        if taken := revoked & self.others_rights[login]:
            self._violated("others_access_is_left_alone", f"{login} lost {taken}")
        is_in_use = self._handed_out.get(login, ("", 0))[1] is None or login.startswith("CN=")
        if self._is_late(sent_by, login) or not is_in_use:
            return
        left, seen = self._authorizer.rights(login) - revoked, self._seen_by(sent_by)
        for right in set.intersection(*(declared.rights_of(login) for declared in seen)):
            is_given = self._users_throughout(sent_by, login, right) and gives(revoked, right)
            if is_given and not gives(left, right):
                self._violated("a_declared_right_is_never_revoked", f"{login} lost {right}")

    def _users_throughout(self, sent_by, login, right=None):
        """Each version of the objects that were there all the time."""
        lists = [
            [user for user in declared.users_of(login) if right is None or right in asked(user)]
            for declared in self._seen_by(sent_by)
        ]
        lasting = set.intersection(*({user["metadata"]["uid"] for user in users} for users in lists))
        return [user for users in lists for user in users if user["metadata"]["uid"] in lasting]

    def _seen_by(self, sent_by):
        label_lag = _LABEL_LAG if self.timeline.relabelled_at > sent_by.began - _LABEL_LAG else 0
        return self.timeline.since(sent_by.began - max(self._world.referee.greatest_watch_lag, label_lag))

    def _is_late(self, sent_by, login):
        is_late = clock.now() - sent_by.began > _LATE or len(self._world.replicas) > 1
        if is_late:
            self.strays.add(login.removesuffix("_alt"))
            self.disturbed_at[login.removesuffix("_alt")] = clock.now()
        return is_late

    def _on_change(self, resource, name, old, new):
        if resource == SECRETS and names.USER_LABEL in (new or old)["metadata"].get("labels", {}):
            self._on_secret(name, old, new)
        elif new and self._passwords:
            text = json.dumps(new)
            if resource == SECRETS:
                text = b"".join(
                    gzip.decompress(base64.b64decode(part)) for part in new["data"].values()
                ).decode()
            if any(password in text for password in self._passwords):
                self._violated("a_password_is_only_in_its_secret", f"{resource.kind} {name} has one")

    def _on_secret(self, name, old, new):
        if new and "ownerReferences" not in new["metadata"]:
            return  # somebody offers it to us
        data = secret_data(self._store, name)
        name = (new or old)["metadata"]["labels"][names.USER_LABEL]
        login = data.get("username")
        for other, (password, left_at) in list(self._handed_out.items()):
            if other != login and _secret_of(other) == name:
                # With the Secret gone, the login that it last had counts as the one in use.
                if new is None and left_at is not None:
                    del self._handed_out[other]
                else:
                    self._handed_out[other] = password, left_at if left_at is not None else self._left_at(new)
        if login is None or self._handed_out.get(login, ("",))[0] == data["password"]:
            return
        self._handed_out[login] = data["password"], None
        is_calm = login.removesuffix("_alt") not in self.strays and not self._world.was_late
        is_calm &= clock.now() - self.disturbed_at[login.removesuffix("_alt")] > _LATE
        if is_calm and self._authorizer.passwords.get(login) != data["password"]:
            self._violated("a_secret_works_at_once", f"{login} is not on the brokers")

    def _left_at(self, secret):
        return clock.now() if secret and not self._world.was_late else 0

    def shortfall(self):
        """The first user that is not as declared, or access that should have gone."""
        declared, authorizer = self.timeline.present, self._authorizer
        expected = set()
        for user in self._store.list(BROKER_USERS):
            name, status = username(user), user.get("status", {})
            reason = next((found["reason"] for found in status.get("conditions", ())), None)
            if reason == "Conflict" and name in self.strays:
                continue  # it needs a person, and says so
            if status.get("observedGeneration") != user["metadata"]["generation"] or reason != "Applied":
                return f"{name} is {reason}"
            data = secret_data(self._store, user["metadata"]["name"]) if has_password(user) else {}
            login = data.get("username", name)
            expected.add(login)
            if has_password(user) and authorizer.passwords.get(login) != data.get("password", ""):
                return f"the Secret of {name} does not work"
            if lacking := [right for right in asked(user) if not gives(authorizer.rights(login), right)]:
                return f"{login} lacks {lacking}"
        for login in {*authorizer.passwords, *authorizer.acls} - self.others_logins:
            name = login.removesuffix("_alt")
            allowed = declared.rights_of(login) | self.others_rights[name] if login in expected else set()
            extra = authorizer.rights(login) - allowed - self.others_rights[login]
            if name not in self.strays and (
                extra or (login in authorizer.passwords and login not in expected)
            ):
                return f"{login} keeps {extra or 'its login'}"
        return None

    def _violated(self, invariant, detail):
        self._world.journal.violated(invariant, detail)


def _secret_of(login):
    return login.removesuffix("_alt").rpartition(".")[2]


def _overlap(user):
    return parse_duration(user["spec"].get("rotation", {}).get("overlap", "1d")).total_seconds()
