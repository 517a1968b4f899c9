"""A pool has one role. The keys of name servers and controllers begin with theirs."""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Node, Values

BROKER = "broker"
NAME_SERVER = "nameserver"
CONTROLLER = "controller"
ROLES = (BROKER, NAME_SERVER, CONTROLLER)

ROLE_KEY = "brokerconfig.role"
POD_KEY = "brokerconfig.pod"

MASTER_ID = 0
SLAVE = "SLAVE"


def role_of(node: Node) -> str:
    return node.roles[0]


def is_external(node: Node) -> bool:
    return not node.pool


def is_lasting_master(node: Node, values: Values) -> bool:
    return node.id == MASTER_ID and not values.get("enableControllerMode")


def prefix_of(role: str) -> str:
    return "" if role == BROKER else f"{role}."


def role_of_key(key: str) -> str:
    first = key.partition(".")[0]
    return first if first in (NAME_SERVER, CONTROLLER) else BROKER


def check_pool(roles: frozenset[str]) -> str | None:
    return "a RocketMQ pool has one role; give each role a pool of its own" if len(roles) > 1 else None


def turns_away(node: Node, key: str, value: Value) -> str | None:
    role, meant_for = role_of(node), role_of_key(key)
    if meant_for != role and is_external(node):
        return f"is for a {meant_for}, and of an external cluster only the brokers are managed; remove it"
    if meant_for != role:
        own = f", whose keys begin with {prefix_of(role)!r}" if role != BROKER else ""
        return (
            f"is for the role {meant_for}, and pool {node.pool} has the role {role}{own}; move or remove it"
        )
    # So that one value can say how the masters replicate.
    if key == "brokerRole" and value != SLAVE and node.id != MASTER_ID:
        return f"{value} needs the id 0, and {node.name} has {node.id}, so it is a slave; remove it"
    return None
