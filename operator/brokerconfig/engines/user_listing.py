"""Reads every user of a cluster, for `import`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import Target
from brokerconfig.engines.users import Principal, UserAdmin
from brokerconfig.wording import some_of

_USERS_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class UserListing:
    acls: Mapping[str, frozenset[Acl]] = field(default_factory=dict)
    """By principal: the users that a BrokerUser would leave as they are."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why, by principal."""
    failure: str = ""
    notes: Sequence[str] = ()


async def list_users(
    admin: UserAdmin,
    targets: Sequence[Target],
    cluster_id: str | None,
    spec: ClusterSpec,
    nodes: Sequence[Node],
) -> UserListing:
    """Closes `admin`, and raises nothing: the rest of an import can do without users."""
    found: dict[str, Principal] = {}
    unenforced = ""
    try:
        await admin.reach(targets, cluster_id)
        unenforced = (await admin.security(spec, nodes)).unenforced
        names = sorted(await admin.names())
        for start in range(0, len(names), _USERS_AT_ONCE):
            found |= await admin.read(dict.fromkeys(names[start : start + _USERS_AT_ONCE]))
    except UnreachableError as error:
        return UserListing(failure="" if unenforced else f"cannot be read: {error}")
    finally:
        await admin.close()
    acls, left_out, protected = {}, {}, dict[str, list[str]]()
    for name, principal in sorted(found.items()):
        if principal.protected:
            protected.setdefault(principal.protected, []).append(name)
        elif unenforced:
            left_out[name] = f"a BrokerUser would be NotEnforced: {unenforced}"
        elif principal.unseen:
            left_out[name] = f"may differ between the brokers: {principal.unseen}"
        elif principal.partial_acls or principal.is_partial_login:
            left_out[name] = "differs between the brokers, which a BrokerUser would change"
        else:
            acls[name] = principal.acls
    notes = [
        f"no BrokerUser is written for {some_of(names)}, which {why}" for why, names in protected.items()
    ]
    return UserListing(acls, left_out, notes=notes)
