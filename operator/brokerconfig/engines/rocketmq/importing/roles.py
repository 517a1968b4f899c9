"""Which role a file is for."""

import re
from collections import Counter
from collections.abc import Sequence

from brokerconfig.engines.importing import ImportedKey
from brokerconfig.engines.rocketmq.addresses import PORTS
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, ROLES, prefix_of

EMBEDS_CONTROLLER = "enableControllerInNamesrv"
OTHER_CONTROLLERS = re.compile(
    r"jRaft\w+|nodeId|listenAddr|raft[A-Z]\w+|controllerPeers|storage(Path|Backend)"
    r"|(electionTimeout|heartbeatInterval)Ms"
)
"""The keys of the Rust controller and of Apache's jRaft one. The operator runs neither."""

# Each Rust program reads these, though the catalog does not have them for each role.
_OF_ANY_ROLE = re.compile(r"(tls|logging|observability)\..+")
_FILE_NAMES = {
    NAME_SERVER: re.compile(r"(?i)name.?se?rv[^/]*$"),
    CONTROLLER: re.compile(r"(?i)controller[^/]*$"),
}


def roles_with(key: str) -> list[str]:
    if OTHER_CONTROLLERS.fullmatch(key):
        return [CONTROLLER]
    catalogs = [flavour.catalog(flavour.versions[-1]) for flavour in (JAVA, RUST)]
    return [role for role in ROLES if any(catalog.find(prefix_of(role) + key) for catalog in catalogs)]


def role_of_file(name: str, entries: Sequence[ImportedKey]) -> str:
    """The keys that only one role has decide. Without such a key, the port does, and then the file's name."""
    values = {entry.key: str(entry.raw).strip().lower() for entry in entries}
    if values.get(EMBEDS_CONTROLLER) == "true":
        return NAME_SERVER
    having = [roles_with(entry.name) for entry in entries if not _OF_ANY_ROLE.fullmatch(entry.key)]
    only = Counter(roles[0] for roles in having if len(roles) == 1)
    shared = Counter(role for roles in having for role in roles)
    return max(
        ROLES,
        key=lambda role: (
            only[role],
            shared[role],
            values.get("listenPort") == str(PORTS[role]),
            role != BROKER and bool(_FILE_NAMES[role].search(name)),
        ),
    )
