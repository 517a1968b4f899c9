"""The brokers of an external cluster: their names, and what is remembered of each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from brokerconfig.api.addresses import HostPort
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discovery import Attaching, Member
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.rocketmq.addresses import PORTS
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.roles import BROKER, NAME_SERVER
from brokerconfig.engines.rocketmq.tools_file import read_client_config


class LogStart(NamedTuple):
    """The oldest message of a commit log. It is all that tells one store from another of the same name."""

    position: int
    stored_at: int
    """0 while the log is empty."""

    def can_follow(self, earlier: "LogStart") -> bool:
        """Retention moves the start of a log forward, and nothing moves it back."""
        has_expired = self.position > earlier.position and self.stored_at >= earlier.stored_at
        return self == earlier or has_expired or not earlier.stored_at


class Identity(BaseModel, frozen=True):
    """What a new connection must lead to. As JSON, it is an `Endpoint.cluster_id`."""

    cluster: str
    group: str
    address: HostPort
    log_start: LogStart | None = None
    is_name_server: bool = False
    """The connection is to a name server that lists this broker."""


class Memo(BaseModel, frozen=True):
    """As JSON, a `Node.memo`."""

    identity: Identity
    is_master: bool
    is_led: bool
    """Its group elects its master."""
    bootstrap: tuple[HostPort, ...]
    missing_since: int | None = None
    """In epoch seconds."""


def memo_of(node: Node) -> Memo | None:
    return Memo.model_validate_json(node.memo) if node.memo else None


def cluster_name(cluster_id: str) -> str:
    """An id is a name. A second cluster of the same name is told from the first by what follows an @."""
    return cluster_id.partition("@")[0]


def member(group: str, id: int, address: HostPort | None = None, memo: Memo | None = None) -> Member:
    return Member(f"{group}-{id}", id, (BROKER,), group, address, memo.model_dump_json() if memo else "")


def member_named(name: str) -> Member | None:
    found = re.fullmatch(r"(\S+)-(0|[1-9][0-9]{0,9})", name)
    return member(found[1], int(found[2])) if found else None


def check_readable(flavour: Flavour, catalog: Catalog, values: Values) -> Iterator[Finding]:
    """With no file of ours, only the broker can say whether it runs a key."""
    for name in values:
        if catalog.find(name) is None or name in flavour.syntax.unreported(catalog):
            message = (
                f"{name} can be neither set nor checked on an external broker, which does not report it; "
                "remove it, and set it in the broker's own file"
            )
            yield finding(message, name)


ATTACHING = Attaching(
    PORTS[NAME_SERVER], member_named, ("broker-a-0", "broker-a-1"), read_client_config=read_client_config
)
