"""A running broker to connect to, the operator's login to it, and the authorities that verify it."""

import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report


@dataclass(frozen=True, slots=True)
class Tls:
    authorities: bytes
    """PEM."""
    identity: bytes = field(default=b"", repr=False)
    """A client certificate and its key, as PEM."""


@dataclass(frozen=True, slots=True)
class BrokerLogin:
    mechanism: str
    username: str = field(repr=False)
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Credentials:
    tls: Tls | None = None
    login: BrokerLogin | None = None


class AllowedHosts(Protocol):
    """Decides where a connection to an external cluster may go. Equal rules compare equal."""

    async def resolve(self, host: str) -> Sequence[str]:
        """The IP addresses to dial, and no others. Raises NotPermittedError and UnreachableError."""


@dataclass(frozen=True, slots=True)
class Target:
    node: Node
    host: str
    port: int | None
    """Set if the spec names the admin port."""
    configs: tuple[Values, ...]
    """The configurations that the broker may be running, the likeliest first."""
    credentials: Credentials = field(default_factory=Credentials)
    volatile_keys: tuple[str, ...] = ()
    """The keys to ask for by name, because they are in no file and a broker lists them separately."""
    mounts: bool = False
    """The pod mounts our ConfigMap."""
    suspended: bool = False
    """No call may be made that could change the broker."""
    filed: Report | None = None
    """While suspended: what the broker would report on the file that we last wrote for it."""
    allowed: AllowedHosts | None = None
    """Set for an external broker. Every connection must then go through it, as `Endpoint.allowed` does."""
    cluster_id: str | None = None
    """Set for an external broker, as `Endpoint.cluster_id` is."""

    @property
    def is_external(self) -> bool:
        """The broker is reached only at `host` and `port`, with all of `credentials`."""
        return self.allowed is not None


@lru_cache(maxsize=64)
def tls_context(tls: Tls) -> ssl.SSLContext:
    """Trusts only these authorities, and checks host names. Raises ValueError or ssl.SSLError on bad PEM."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As Java and Go do, trust an intermediate authority without its root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=tls.authorities.decode("ascii", "ignore"))
    if tls.identity:
        # The ssl module loads a key only from a file, so use a file in memory.
        with os.fdopen(os.memfd_create("identity"), "wb", buffering=0) as file:
            file.write(tls.identity)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    return context


class ResourceAdmin(Protocol):
    """The connections to one cluster for one kind of resource. Only `close` raises no UnreachableError."""

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        """Find the brokers that the other calls go to."""

    async def close(self) -> None: ...
