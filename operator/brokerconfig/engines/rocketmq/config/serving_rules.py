"""Values that a broker accepts, and with which it can never serve."""

import re
from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, READ, WRITE
from brokerconfig.engines.rocketmq.roles import SLAVE
from brokerconfig.engines.settings import Settings

SMALLEST_MESSAGE_LIMIT = 1024
TLS_MODE = "tls.server.mode"

_SLOWEST_USEFUL_TRANSFER = 2**20
_POOL_SIZE = re.compile(r".*(ThreadPoolNums|PoolQueueCapacity)")
_SENDS_FAIL = "sends fail"
# The least that works, and what happens below it.
_FLOORS = {
    "maxMessageSize": (SMALLEST_MESSAGE_LIMIT, "hardly a message fits"),
    "osPageCacheBusyTimeOutMills": (1, _SENDS_FAIL),
    "waitTimeMillsInSendQueue": (1, _SENDS_FAIL),
    "slaveTimeout": (1, _SENDS_FAIL),
    "syncFlushTimeout": (1, _SENDS_FAIL),
    "haMaxTimeSlaveNotCatchup": (1, "no slave stays in sync"),
    "registerBrokerTimeoutMills": (100, "the broker drops out of the routes"),
}


def floors(broker: Settings) -> Iterator[Finding]:
    for name, value in broker.given.items():
        floor = (1, "its requests are never served") if _POOL_SIZE.fullmatch(name) else _FLOORS.get(name)
        if floor and isinstance(value, int) and value < floor[0]:
            # A key that this broker ignores, or that it ships at 0, does no harm.
            key = broker.catalog.find(name)
            if key and not key.caution and key.default != 0:
                yield finding(f"with {broker.cite(name)} {floor[1]}; make it at least {floor[0]}", name)


def permission(broker: Settings) -> Iterator[Finding]:
    if not broker.number(PERMISSION) & (READ | WRITE):
        yield finding(
            f"{broker.cite(PERMISSION)} allows neither reading (4) nor writing (2); 6 allows both", PERMISSION
        )


def name_servers(broker: Settings) -> Iterator[Finding]:
    is_empty = "namesrvAddr" in broker.given and not broker.text("namesrvAddr").strip("; ")
    if is_empty and not broker.on("fetchNamesrvAddrByAddressServer"):
        yield finding(
            "namesrvAddr is empty, so no client would find this broker; add an address, or remove the key",
            "namesrvAddr",
        )


def rust_synchronous_sends(broker: Settings) -> Iterator[Finding]:
    """This master waits for its own flush too, which under light load only the thorough interval brings."""
    waits = broker.get("brokerRole") == "SYNC_MASTER" and broker.number("inSyncReplicas") > 1
    intervals = ("flushCommitLogThoroughInterval", "flushIntervalCommitLog")
    too_slow = sum(map(broker.number, intervals)) >= broker.number("slaveTimeout")
    if waits and too_slow and broker.get("flushDiskType") == "ASYNC_FLUSH":
        yield finding(
            f"sends will time out: this SYNC_MASTER also waits for its own flush, which with ASYNC_FLUSH may "
            f"come after {broker.cite('slaveTimeout')}; use SYNC_FLUSH, "
            f"or set {' and '.join(intervals)} to 10",
            "flushDiskType",
            "brokerRole",
            "inSyncReplicas",
            *intervals,
        )


def rust_flow_control(broker: Settings) -> Iterator[Finding]:
    rate = "maxHaTransferByteInSecond"
    if broker.on("haFlowControlEnable") and broker.number(rate) < _SLOWEST_USEFUL_TRANSFER:
        yield finding(
            f"with haFlowControlEnable, {broker.cite(rate)} keeps slaves from catching up; raise it to 100Mi",
            rate,
            "haFlowControlEnable",
        )


def rust_enforced_tls(broker: Settings) -> Iterator[Finding]:
    """Messages are still copied, over another port, so the slave would look healthy."""
    has_a_master = broker.get("brokerRole") == SLAVE or broker.on("enableControllerMode")
    if has_a_master and broker.get(TLS_MODE) == "enforcing":
        yield finding(
            f"with {broker.cite(TLS_MODE)} a slave copies no topics and no offsets, since it dials its "
            "master without TLS; use permissive",
            TLS_MODE,
        )


JAVA = (floors, permission, name_servers)
RUST = (*JAVA, rust_synchronous_sends, rust_flow_control, rust_enforced_tls)
