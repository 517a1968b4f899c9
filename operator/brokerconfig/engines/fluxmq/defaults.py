"""What we write unless the spec says otherwise: MQTT alone, data on the volume, and etcd out of reach."""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.fluxmq.bootstrapping import hosts
from brokerconfig.engines.fluxmq.config.listeners import SLOTS
from brokerconfig.engines.fluxmq.config.rules import DATA, ETCD, RAFT
from brokerconfig.engines.nodes import Bootstrap, Node, Values

VOLUME = "/var/lib/fluxmq"


def defaults(node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
    # Every listener, since one that is left out may open on a port of the broker's choice.
    values: dict[str, Value] = {
        slot.key("addr"): slot.address if slot.protocol == "mqtt.tcp" else "" for slot in SLOTS
    }
    values |= {
        DATA: f"{VOLUME}/data",
        ETCD: "127.0.0.1:2379",
        "cluster.etcd.data_dir": f"{VOLUME}/etcd",
        "cluster.raft.data_dir": f"{VOLUME}/raft",
        **_peers("cluster.transport", 7948, bootstrap, declared),
    }
    if declared.get(RAFT):
        values["cluster.raft.bind_addr"] = "$(POD_FQDN):7100"
        values |= _peers("cluster.raft", 7100, bootstrap, declared)
    return values


def _peers(section: str, usual_port: int, bootstrap: Bootstrap, declared: Values) -> dict[str, Value]:
    port = str(declared.get(f"{section}.bind_addr", usual_port)).rpartition(":")[2]
    return {f"{section}.peers.{name}": f"{host}:{port}" for name, host in hosts(bootstrap.facts).items()}
