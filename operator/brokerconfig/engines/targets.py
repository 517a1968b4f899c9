"""A running broker to connect to, the operator's login to it, and the authorities that verify it."""

import contextlib
import os
import ssl
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import Report


@dataclass(frozen=True, slots=True)
class Tls:
    authorities: bytes = b""
    """PEM. Empty for the system's authorities."""
    identity: bytes = field(default=b"", repr=False)
    """A client certificate and its key, as PEM."""


@dataclass(frozen=True, slots=True)
class BrokerLogin:
    mechanism: str
    username: str = field(repr=False)
    password: str = field(repr=False)


class AllowedHosts(Protocol):
    """Decides where a connection to an external cluster may go. Equal rules compare equal."""

    async def resolve(self, host: str) -> Sequence[str]:
        """The IP addresses to dial, and no others. Raises NotPermittedError and UnreachableError."""


@dataclass(frozen=True, slots=True)
class OAuthClient:
    """OAuth's client credentials grant."""

    endpoint: str
    id: str = field(repr=False)
    secret: str = field(repr=False)
    scope: str = ""
    audience: str = ""
    tls: Tls = Tls()


@dataclass(frozen=True, slots=True)
class GivenToken:
    value: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class TokenFile:
    path: Path
    if_missing: str = ""
    """Set for a file that the operator's chart may not offer."""
    api_token: Path | None = None
    """The operator's login to Kubernetes. A token for the same audience is never sent."""


@dataclass(frozen=True, slots=True)
class AwsIdentity:
    """With no keys, the identity that this process has."""

    region: str = ""
    access_key_id: str = field(default="", repr=False)
    secret_access_key: str = field(default="", repr=False)
    session_token: str = field(default="", repr=False)
    profile: str = ""


@dataclass(frozen=True, slots=True)
class Withheld:
    """An identity of the operator's that the cluster's namespace may not use."""

    why: str


TokenSource = OAuthClient | GivenToken | TokenFile | AwsIdentity | Withheld


@dataclass(frozen=True, slots=True)
class TokenLogin:
    source: TokenSource
    extensions: tuple[tuple[str, str], ...] = ()
    hosts: AllowedHosts | None = None
    """Where the token server may be, for a broker with no `allowed` of its own."""


@dataclass(frozen=True, slots=True)
class Credentials:
    tls: Tls | None = None
    login: BrokerLogin | TokenLogin | None = None
    fixes: Fixes = field(default=Fixes(), compare=False, repr=False)

    @property
    def password_login(self) -> BrokerLogin | None:
        return self.login if isinstance(self.login, BrokerLogin) else None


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
    forward: Callable[[int], tuple[str, int]] | None = field(default=None, compare=False)
    """From outside Kubernetes: a local address that leads to this port of the pod."""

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
    if tls.authorities:
        context.load_verify_locations(cadata=tls.authorities.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if tls.identity:
        with _as_file(tls.identity) as path:
            context.load_cert_chain(path, password="")
    return context


@contextlib.contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """The ssl module loads a key only from a file. On Linux, that file is in memory."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("identity"), "wb", buffering=0) as file:
            file.write(data)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as private:
            Path(private, "identity").write_bytes(data)
            yield str(Path(private, "identity"))


class ResourceAdmin(Protocol):
    """The connections to one cluster for one kind of resource. Only `close` raises no UnreachableError."""

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        """Find the brokers that the other calls go to."""

    async def close(self) -> None: ...
