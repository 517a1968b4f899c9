"""What takes the place of a lost key, where RocketMQ's default would let more clients in."""

import re

from brokerconfig.engines.importing import FoundBroker, ImportedKey
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, READ
from brokerconfig.engines.rocketmq.roles import prefix_of

LOGIN = "authenticationEnabled"
RULES = "authorizationEnabled"
RESTRICTING = re.compile(rf"(\w+\.)?(auth\w+|acl\w+|tls\..+|autoCreate\w+|configBlackList|{PERMISSION})")

_TLS_MODE = re.compile(r"(.+\.)?tls(Config)?\.server\.mode")
_TLS_ACCESS = re.compile(r"(.+\.)?tls(Config)?\.(enable|server\.(mode|need\.client\.auth|authClient))")


def keep_closed(broker: FoundBroker) -> None:
    missing, prefix = broker.lost(), prefix_of(broker.roles[0])
    for switch, needed in ((LOGIN, (LOGIN,)), (RULES, (LOGIN, RULES))):
        if (entry := missing.get(prefix + switch)) and word_of(entry) != "false":
            if entry.reason == entry.if_unknown:
                _only_loopback(broker, entry)
                continue
            for name in needed:
                broker.insist(prefix + name, True, f"is true, since without {switch} anyone may do anything")
    if PERMISSION in missing:
        broker.insist(PERMISSION, READ, f"is {READ}, read only, since the default allows writing too")
    # In any other mode the process took plain connections too.
    modes = (entry for name, entry in (missing | broker.wanted()).items() if _TLS_MODE.fullmatch(name))
    if any("enforcing" in word_of(entry) for entry in modes):
        for name in [name for name in missing if _TLS_ACCESS.fullmatch(name)][:1]:
            _only_loopback(broker, missing[name])


def _only_loopback(broker: FoundBroker, cause: ImportedKey) -> None:
    reason = f"is 127.0.0.1, so that nobody gets in without {cause.key}; remove it to serve without that"
    broker.insist(f"{prefix_of(broker.roles[0])}bindAddress", "127.0.0.1", reason)


def word_of(entry: ImportedKey | None) -> str:
    return str(entry.raw).strip().lower() if entry else ""
