"""Kafka's side of `UserRules`."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.kafka.config import catalogs
from brokerconfig.engines.kafka.queues import names
from brokerconfig.engines.kafka.users import authorizer
from brokerconfig.engines.kafka.users.authorizer import ANONYMOUS, CLUSTER_NAME
from brokerconfig.engines.kafka.users.authorizer_keys import OPEN_BY_DEFAULT, declared_super_users
from brokerconfig.engines.kafka.users.client_files import client_properties
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.users import ASSUMED_SECURITY, ClientSettings, Security, UserRules

# With no = in its name, a login can never be the principal of somebody's certificate.
_NOT_IN_USERNAME = re.compile(r"[^A-Za-z0-9._@+-]")
_CONFIGS = ("DescribeConfigs", "AlterConfigs")
_OPERATIONS = {
    TOPIC: ("Read", "Write", "Create", "Delete", "Alter", "Describe", *_CONFIGS, "All"),
    GROUP: ("Read", "Delete", "Describe", *_CONFIGS, "All"),
    TRANSACTIONAL_ID: ("Write", "Describe", "TwoPhaseCommit", "All"),
    CLUSTER: ("Create", "Alter", "Describe", "ClusterAction", "IdempotentWrite", *_CONFIGS, "All"),
}


class KafkaUserRules(UserRules):
    produce = "Write"
    consume = "Read"
    transact = "Write"
    operations: Mapping[str, Sequence[str]] = _OPERATIONS
    cluster_name = CLUSTER_NAME

    allows = staticmethod(authorizer.allows)

    def check_username(self, name: str) -> str:
        if found := _NOT_IN_USERNAME.search(name):
            return f"a user's name cannot hold {found[0]!r}; use letters, digits, '.', '_', '-', '+' and '@'"
        if name in (".", ".."):
            return f"a user cannot be called {name!r}; choose another name"
        if name == ANONYMOUS:
            return f"{ANONYMOUS} is Kafka's name for every client that has not logged in; choose another name"
        return ""

    def check_principal(self, name: str) -> str:
        if name != name.strip() or not name.isprintable():
            return f"{name!r} has a space at one end or a control character; remove it"
        if re.match(r"(CN|OU|O|C|DC|UID|L|ST) *=", name) and (tight := _as_java_prints(name)) != name:
            return f"Kafka sees a certificate's name in the form of RFC 2253; write {tight}"
        return ""

    def check_name(self, resource: str, name: str, prefixed: bool) -> str:
        if resource == CLUSTER:
            is_sound = name == CLUSTER_NAME and not prefixed
            return "" if is_sound else f"Kafka's cluster is always called {CLUSTER_NAME}; leave out the name"
        if resource == TOPIC:
            return names.check_spelling(name, is_prefix=prefixed) or ""
        return "" if name.isprintable() else f"{name!r} holds a control character; remove it"

    def check_host(self, host: str) -> str:
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return f"Kafka matches one IP address, and no name or range; replace {host!r} with an address"
        # Kafka compares text, with the address as Java prints it.
        if isinstance(address, ipaddress.IPv6Address):
            groups = (f"{int(group, 16):x}" for group in address.packed.hex(":", 2).split(":"))
            if (printed := str(address.ipv4_mapped or ":".join(groups))) != host:
                return f"Kafka would never match this spelling of the address; write {printed}"
        return ""

    def check_tenant(self, acl: Acl) -> str:
        if acl.resource == CLUSTER:
            return "a right on the cluster is only for the cluster's namespace; remove it"
        if acl.resource == TOPIC and names.is_internal(acl.name):
            return f"topics that begin with __ are internal to Kafka; remove {acl.pattern}"
        if acl.resource == TOPIC and acl.reaches(TOPIC, names.GROUPS_TOPIC):
            return (
                f"{acl.pattern} includes Kafka's internal topics, such as {names.GROUPS_TOPIC}; "
                "name the topics, or a longer prefix"
            )
        return ""

    def declared_security(self, configs: Sequence[Values]) -> Security:
        is_open = any(values.get(OPEN_BY_DEFAULT) is True for values in configs)
        security = replace(
            ASSUMED_SECURITY, is_open_by_default=is_open, super_users=declared_super_users(configs)
        )
        if any(values.get("authorizer.class.name") for values in configs):
            return security
        why = "the cluster's spec has no authorizer.class.name; set it, or auth.enabled in the chart"
        return replace(security, unenforced=why, stores_acls=False)

    def group_catalog(self, version: str) -> Catalog:
        return catalogs.group_catalog(version)

    def client_files(
        self, settings: ClientSettings, username: str, password: str, authorities: str
    ) -> Mapping[str, str]:
        return {"client.properties": client_properties(settings, username, password, authorities)}


def _as_java_prints(subject: str) -> str:
    """openssl prints `CN = a, O = b` for what Kafka calls `CN=a,O=b`."""
    return re.sub(r"(^|(?<!\\),) *([A-Z]+) *= *", r"\1\2=", subject)
