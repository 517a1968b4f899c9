"""Takes the old machines' addresses and ports out of the files."""

import re

from brokerconfig.engines.entries import EVERYWHERE, is_one_machines, move_to_pods
from brokerconfig.engines.importing import Found, FoundBroker, ImportedKey
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS, PORTS, port_key
from brokerconfig.engines.rocketmq.config.traits import without_role
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER

_BOUND = re.compile(r"bindAddress|haListenAddress")
_EXPORTED = re.compile(r"metricsPromExporterHost|observability\.prometheus\.host")
_PEERS = {
    NAME_SERVERS: "the operator names the cluster's own name servers; declare it to use others",
    CONTROLLERS: "the operator names the pods of the controllers' pool",
    "haMasterAddress": "a slave learns of its master from the name servers",
}
# Clients learn these from the name servers, and brokers from the operator, so nobody needs the old ones.
_USUAL_PORTS = {
    port_key(BROKER): PORTS[BROKER],
    "haListenPort": PORTS[BROKER] + 1,
    port_key(CONTROLLER): PORTS[CONTROLLER],
}


def fit_to_pods(found: Found, heads: dict[ImportedKey, str]) -> None:
    for entry, head in heads.items():
        name, host = without_role(head), str(entry.raw).strip()
        if head in _PEERS:
            entry.derive(_PEERS[head])
        elif _BOUND.fullmatch(name) and host not in EVERYWHERE:
            entry.derive("had one machine's address; the pod listens on all of its own")
        elif _EXPORTED.fullmatch(name) and is_one_machines(host):
            entry.for_any_pod = "0.0.0.0"
        elif head in _USUAL_PORTS and host != str(_USUAL_PORTS[head]):
            entry.derive(f"was one machine's port; the pod takes the usual {_USUAL_PORTS[head]}")
    ports = [entry for entry, head in heads.items() if head == port_key(NAME_SERVER) and entry.is_wanted]
    servers = sum(NAME_SERVER in broker.roles for broker in found.brokers)
    if len({str(port.raw).strip() for port in ports}) > 1 or len(ports) < servers:
        for port in ports:
            port.derive(f"differs between the name servers; each pod takes the usual {PORTS[NAME_SERVER]}")
    move_to_pods(found)


def add_controllers(found: Found, is_elected: bool) -> None:
    if is_elected and not any(CONTROLLER in broker.roles for broker in found.brokers):
        found.brokers.append(FoundBroker(CONTROLLER, (CONTROLLER,), []))
        found.notes.append(
            "no file is a controller's, so a pool was added for them; give theirs, or check it"
        )
