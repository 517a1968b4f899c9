"""One cluster's users, indexed also by the namespaces of tenants."""

from collections.abc import Callable, Iterable

from brokerconfig.resources.claims import Claims
from brokerconfig.resources.users.tenants import MOST_BYTES, most_users
from brokerconfig.resources.users.users import User


class UserSet(Claims[User]):
    def __init__(self, users: Iterable[User] = ()) -> None:
        super().__init__()
        self._of_tenants: dict[str, dict[str, User]] = {}
        for user in users:
            self.put(user.id, user)

    def put(self, id: str, claim: User | None) -> None:
        super().put(id, claim)
        namespace = id.partition("/")[0]
        siblings = self._of_tenants.pop(namespace, {})
        siblings.pop(id, None)
        if claim and claim.grant:
            siblings[id] = claim
        if siblings:
            self._of_tenants[namespace] = siblings

    def over_limit(self, namespaces: Iterable[str], is_held: Callable[[User], bool]) -> set[str]:
        """The ids of the users past a limit. Those that have access come first, then the oldest."""
        over = set()
        for namespace in set(namespaces):
            users = [
                user
                for user in self._of_tenants.get(namespace, {}).values()
                if is_held(user) or not user.obstacle
            ]
            users.sort(key=lambda user: (not is_held(user), user.created, user.id))
            size = sum(user.size for user in users if is_held(user))
            for place, user in enumerate(users):
                size += 0 if is_held(user) else user.size
                limit = most_users(user.grant) if user.grant else None
                if size > MOST_BYTES or (limit is not None and place >= limit):
                    over.add(user.id)
        return over
