"""RocketMQ's side of `UserRules`."""

import ipaddress
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.values import Value
from brokerconfig.engines import properties
from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, Acl, fewest
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.queues import names
from brokerconfig.engines.rocketmq.users import entries, group_keys
from brokerconfig.engines.users import ASSUMED_SECURITY, ClientSettings, Security, UserRules

_MANAGING = ("Create", "Update", "Delete", "Get", "List", entries.ALL)
_LONGEST_USERNAME = 320
_LONGEST_NAME = {TOPIC: 127, GROUP: 120}
"""A group's retry topic, %RETRY%<group>, must be a topic's name too."""
_SYSTEM_GROUPS = (
    "CID_ONS-HTTP-PROXY",
    "CID_ONSAPI_OWNER",
    "CID_ONSAPI_PERMISSION",
    "CID_ONSAPI_PULL",
    "DEFAULT_CONSUMER",
    "FILTERSRV_CONSUMER",
    "SCHEDULE_CONSUMER",
    "SELF_TEST_C_GROUP",
    "TOOLS_CONSUMER",
    "__MONITOR_CONSUMER",
)
_SYSTEM = {
    TOPIC: (sorted(names.INTERNAL), names.INTERNAL_PREFIXES),
    GROUP: (_SYSTEM_GROUPS, ("CID_RMQ_SYS_", *names.INTERNAL_PREFIXES)),
}


class RocketMQUserRules(UserRules):
    produce = "Pub"
    consume = "Sub"
    seek = "Get"  # a new group asks for the last offset, unless the topic is young
    needs_group = True
    operations: Mapping[str, tuple[str, ...]] = {
        TOPIC: (produce, consume, *_MANAGING),
        GROUP: (consume, *_MANAGING),
        CLUSTER: _MANAGING,
    }
    cluster_name = "*"  # a broker is in one cluster

    allows = staticmethod(entries.allows)
    group_catalog = staticmethod(group_keys.group_catalog)

    def check_username(self, name: str) -> str:
        if found := re.search(r"[^-_.@A-Za-z0-9]", name):
            return f"a user's name cannot hold {found[0]!a}; use letters, digits, '.', '_', '-' and '@'"
        return self.check_principal(name)

    def check_principal(self, name: str) -> str:
        if len(name) > _LONGEST_USERNAME:
            return f"a user's name has at most {_LONGEST_USERNAME} characters; shorten it"
        if re.search(r"[:*]", name) or not name.isprintable() or name != name.strip():
            return (
                f"{name!a} is no RocketMQ user; give one user's access key, with no ':', '*' or outer space"
            )
        return ""

    def check_name(self, resource: str, name: str, prefixed: bool) -> str:
        if resource == CLUSTER:
            is_plain = name.isprintable() and " " not in name
            return (
                "" if is_plain else f"{name!a} is no cluster's name; remove it, and the rule is for this one"
            )
        if found := names.ILLEGAL.search(name):
            return f"a {resource}'s name cannot hold {found[0]!a}; use {names.LEGAL}"
        if len(name) > _LONGEST_NAME[resource]:
            return f"a {resource}'s name has at most {_LONGEST_NAME[resource]} characters; shorten it"
        if name.startswith(names.RETRY_PREFIX):
            return "the brokers judge a retry topic by its group, so this would match nothing; name the group"
        return ""

    def check_host(self, host: str) -> str:
        try:
            ipaddress.ip_network(host, strict=False)
        except ValueError:
            pass
        else:
            if re.fullmatch(r"[0-9A-Fa-f:.]+(/[0-9]+)?", host):  # no zone, and no dotted mask
                return ""
        return f"{host!a} is not an IP address or a range; write one such as 10.0.0.7 or 10.0.0.0/8"

    def check_together(self, acls: Collection[Acl]) -> str:
        for target, entry in (*entries.by_entry(acls).items(), *entries.by_entry(fewest(acls)).items()):
            if why := entries.misfit(entry):
                return f"RocketMQ keeps one rule of a user for the {target}, which {why}; make them agree"
        return ""

    def check_tenant(self, acl: Acl) -> str:
        of_clients = {TOPIC: (self.produce, self.consume, self.seek), GROUP: (self.consume,)}
        if acl.operation not in of_clients.get(acl.resource, ()):
            return f"only the cluster's namespace may have {acl}; use produces and consumes"
        whole, prefixes = _SYSTEM[acl.resource]
        reached = [name for name in whole if acl.reaches(acl.resource, name)]
        reached += [
            f"{prefix}*"
            for prefix in prefixes
            if acl.name.startswith(prefix) or acl.reaches(acl.resource, prefix)
        ]
        if not reached:
            return ""
        fix = "write a longer prefix, or list the names" if acl.prefixed else "choose another name"
        return f"the {acl.target} reaches {reached[0]}, which the brokers keep for themselves; {fix}"

    def declared_security(self, configs: Sequence[Values]) -> Security:
        if any(values.get("authorizationEnabled") for values in configs):
            return ASSUMED_SECURITY
        why = "the cluster's spec does not set authorizationEnabled; set it, or auth.enabled in the chart"
        return replace(ASSUMED_SECURITY, unenforced=why, stores_acls=False)

    def client_files(
        self, settings: ClientSettings, username: str, password: str, authorities: str
    ) -> Mapping[str, str]:
        # The Java client's names: those of its key file, and of ClientConfig.
        client: dict[str, Value] = {"AccessKey": username, "SecretKey": password}
        client |= {"namesrvAddr": settings.bootstrap, "useTLS": settings.has_tls}
        if settings.has_tls:
            # By default the client takes any certificate. It reads these if tls.config.file names this file.
            client |= {"tls.test.mode.enable": False, "tls.client.authServer": True}
        return {
            "client.properties": properties.render(client),
            "tools.yml": f"accessKey: {json.dumps(username)}\nsecretKey: {json.dumps(password)}\n",
        }
