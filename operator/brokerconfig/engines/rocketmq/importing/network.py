"""Takes the old machines' addresses and ports out of the files."""

import re

from brokerconfig.engines.importing import Entry, Found, FoundBroker
from brokerconfig.engines.own_addresses import EVERYWHERE, is_one_machines, move_to_pods
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS, port_key
from brokerconfig.engines.rocketmq.config.traits import without_role
from brokerconfig.engines.rocketmq.roles import CONTROLLER, ROLES

_BOUND = re.compile(r"bindAddress|haListenAddress")
_EXPORTED = re.compile(r"metricsPromExporterHost|observability\.prometheus\.host")
_PEERS = {
    NAME_SERVERS: "the operator names the cluster's own name servers; declare it to use others",
    CONTROLLERS: "the operator names the pods of the controllers' pool",
    "haMasterAddress": "a slave learns of its master from the name servers",
}
_PORTS = (*map(port_key, ROLES), "haListenPort")


def fit_to_pods(found: Found, heads: dict[Entry, str]) -> None:
    for entry, head in heads.items():
        name, host = without_role(head), str(entry.raw).strip()
        if head in _PEERS:
            entry.derive(_PEERS[head])
        elif _BOUND.fullmatch(name) and host not in EVERYWHERE:
            entry.derive("had one machine's address; the pod listens on all of its own")
        elif _EXPORTED.fullmatch(name) and is_one_machines(host):
            entry.for_any_pod = "0.0.0.0"
    for key in _PORTS:
        ports = [entry for entry, head in heads.items() if head == key and entry.is_wanted]
        takers = [one for one in found.brokers if any(port in one.entries for port in ports)]
        peers = [one for one in found.brokers if takers and one.roles == takers[0].roles]
        if len({str(port.raw).strip() for port in ports}) > 1 or len(takers) < len(peers):
            for port in ports:
                port.derive("differs between the files, as on one machine; each pod takes the usual port")
    move_to_pods(found)


def add_controllers(found: Found, is_elected: bool) -> None:
    if is_elected and not any(CONTROLLER in broker.roles for broker in found.brokers):
        found.brokers.append(FoundBroker(CONTROLLER, (CONTROLLER,), []))
        found.notes.append(
            "no file is a controller's, so a pool was added for them; give theirs, or check it"
        )
