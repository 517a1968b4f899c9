"""Asks a process of an external cluster who it is."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from brokerconfig.api.addresses import HostPort, parse_addresses
from brokerconfig.engines.rocketmq.addresses import unbracketed
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.attaching import Identity, LogStart
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME

Call = Callable[[RequestCode], Awaitable[Reply]]


class Registered(NamedTuple):
    """A broker as a name server lists it. A master has the id 0, even if a controller gave it another."""

    cluster: str
    group: str
    id: int
    address: HostPort


def registered(cluster_info: Reply) -> list[Registered]:
    with understanding("its brokers"):
        groups = cluster_info.document().get("brokerAddrTable") or {}
        return sorted(
            Registered(str(group["cluster"]), name, int(id), host_port(address))
            for name, group in groups.items()
            for id, address in group["brokerAddrs"].items()
        )


def host_port(advertised: object) -> HostPort:
    """Raises ValueError."""
    host, _, port = unbracketed(advertised).strip().rpartition(":")
    (address,) = parse_addresses(str(HostPort(host, int(port))), int(port))
    return address


def names_in(config: Mapping[str, str]) -> tuple[str | None, str | None]:
    return config.get(CLUSTER_NAME), config.get("brokerName")


async def read_log_start(call: Call) -> LogStart | None:
    """None if the broker does not tell."""
    reply = await call(RequestCode.RUNTIME_INFO)
    if reply.code != ResultCode.SUCCESS:
        return None
    with understanding("its store"):
        table = reply.document()["table"]
        if int(table["commitLogMaxOffset"]) <= 0:
            return LogStart(0, 0)
        stored_at = int(table.get("earliestMessageTimeStamp", 0))
        return LogStart(int(table["commitLogMinOffset"]), stored_at) if stored_at > 0 else None


async def mismatch(call: Call, expected: Identity) -> str:
    """How the process differs from the expected one, as far as its ACLs let it tell."""
    if expected.is_name_server:
        brokers = registered(await call(RequestCode.CLUSTER_INFO))
        wanted = expected.cluster, expected.group, expected.address
        is_listed = any((found.cluster, found.group, found.address) == wanted for found in brokers)
        return "" if is_listed else f"does not list {expected.group} of {expected.cluster}"
    reply = await call(RequestCode.BROKER_CONFIG)
    if reply.code == ResultCode.SUCCESS:
        cluster, group = names_in(reply.pairs())
        if (cluster, group) != (expected.cluster, expected.group):
            return f"is {group} of the cluster {cluster}, not {expected.group} of {expected.cluster}"
    elif reply.code == ResultCode.UNSUPPORTED:
        return "is not a broker; correct brokerIP1 and listenPort in the broker's own file"
    elif reply.code != ResultCode.NO_PERMISSION:
        return f"does not say who it is (code {reply.code})"
    log_start = await read_log_start(call) if expected.log_start else None
    if expected.log_start and log_start and not log_start.can_follow(expected.log_start):
        return f"holds other messages than {expected.group} did a moment ago"
    return ""
