"""What we write unless the spec says otherwise: a cluster that starts, replicates and is safe to roll."""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.rocketmq.addresses import CONTROLLERS, NAME_SERVERS, PORTS
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME, SAFE_DEFAULTS
from brokerconfig.engines.rocketmq.config import traits
from brokerconfig.engines.rocketmq.flavours import RUST, Flavour
from brokerconfig.engines.rocketmq.roles import CONTROLLER, MASTER_ID, NAME_SERVER, SLAVE, role_of

DATA_DIRECTORY = "/var/lib/rocketmq"

_AUTH_PACKAGE = "org.apache.rocketmq.auth"


def defaults(flavour: Flavour, node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
    if role_of(node) == NAME_SERVER:
        return {"nameserver.kvConfigPath": f"{DATA_DIRECTORY}/namesrv/kvConfig.json"}
    if role_of(node) == CONTROLLER:
        return {
            "controller.controllerStorePath": f"{DATA_DIRECTORY}/controller",
            "controller.listenPort": PORTS[CONTROLLER],
        }
    values: dict[str, Value] = {
        CLUSTER_NAME: bootstrap.cluster_id,
        NAME_SERVERS: bootstrap.facts[NAME_SERVERS],
        "brokerIP1": "$(POD_FQDN)",
        # Slaves dial this one, which would otherwise be the address that the pod has today.
        "brokerIP2": "$(POD_FQDN)",
        # Written down, so that it is put back after a drain even if the ledger is lost.
        traits.PERMISSION: traits.READ | traits.WRITE,
        # Otherwise a broker whose disk fills up deletes unexpired messages, read or not.
        (traits.FORCED_CLEANING if SAFE_DEFAULTS in bootstrap.facts else traits.SYSTEM_TOPIC_GUARD): False,
        **_replication(node, bootstrap, declared),
    }
    return values | (_for_rust({**values, **declared}) if flavour is RUST else _for_java(declared))


def _replication(node: Node, bootstrap: Bootstrap, declared: Values) -> dict[str, Value]:
    if not declared.get("enableControllerMode", CONTROLLERS in bootstrap.facts):
        return {"brokerRole": "ASYNC_MASTER" if node.id == MASTER_ID else SLAVE}
    quorum = {CONTROLLERS: bootstrap.facts[CONTROLLERS]} if CONTROLLERS in bootstrap.facts else {}
    # An election cuts off whatever the new master lacks, so every candidate must have every message.
    return {"enableControllerMode": True, "allAckInSyncStateSet": True, **quorum}


def _for_rust(values: Values) -> dict[str, Value]:
    result: dict[str, Value] = {
        "broker.storePathRootDir": f"{DATA_DIRECTORY}/broker",
        "store.storePathRootDir": f"{DATA_DIRECTORY}/store",
        # In a file with a [store] section these three default to values that break them: 0, 32 and 0.
        "deleteFileBatchMax": 10,
        "maxHaTransferByteInSecond": 100 * 1024 * 1024,
        "putMsgIndexHightWater": 600_000,
    }
    # A master that waits for a slave waits for its own flush too, and the timed one comes too late.
    waits = values.get("brokerRole") == "SYNC_MASTER" and values.get("inSyncReplicas", 1) != 1
    if waits or values.get("allAckInSyncStateSet"):
        result["flushDiskType"] = "SYNC_FLUSH"
    if values.get("authenticationEnabled"):
        result["authConfigPath"] = f"{DATA_DIRECTORY}/auth"
    if values.get("authorizationEnabled"):
        result["logging.reload.enabled"] = True
    return result


def _for_java(declared: Values) -> dict[str, Value]:
    result: dict[str, Value] = {"storePathRootDir": f"{DATA_DIRECTORY}/store"}
    # Without a provider the broker has nowhere to keep its users, and refuses everybody.
    for step in ("authentication", "authorization"):
        if declared.get(f"{step}Enabled"):
            provider = f"{_AUTH_PACKAGE}.{step}.provider.Local{step.capitalize()}MetadataProvider"
            result[f"{step}MetadataProvider"] = provider
    return result
