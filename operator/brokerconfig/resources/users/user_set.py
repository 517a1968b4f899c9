"""One cluster's users, indexed also by the namespaces that have a limit."""

from collections.abc import Callable, Iterable

from brokerconfig.resources.claims import Claims
from brokerconfig.resources.users.tenants import most_users
from brokerconfig.resources.users.users import User


class UserSet(Claims[User]):
    def __init__(self, users: Iterable[User] = ()) -> None:
        super().__init__()
        self._limited: dict[str, dict[str, User]] = {}
        for user in users:
            self.put(user.id, user)

    def put(self, id: str, claim: User | None) -> None:
        super().put(id, claim)
        namespace = id.partition("/")[0]
        siblings = self._limited.pop(namespace, {})
        siblings.pop(id, None)
        if claim and claim.grant and most_users(claim.grant) is not None:
            siblings[id] = claim
        if siblings:
            self._limited[namespace] = siblings

    def over_limit(self, namespaces: Iterable[str], is_held: Callable[[User], bool]) -> set[str]:
        """The ids of the users past `limits.users`. Those that have access come first, then the oldest."""
        over = set()
        for namespace in set(namespaces):
            users = [
                user
                for user in self._limited.get(namespace, {}).values()
                if is_held(user) or not user.obstacle
            ]
            users.sort(key=lambda user: (not is_held(user), user.created, user.id))
            for place, user in enumerate(users):
                if user.grant and place >= (most_users(user.grant) or 0):
                    over.add(user.id)
        return over
