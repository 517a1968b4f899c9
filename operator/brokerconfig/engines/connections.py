"""TCP connections to brokers, for an engine that has a binary protocol of its own."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import AllowedHosts, Credentials, Target, Tls, tls_context
from brokerconfig.engines.tls_troubles import certificate_trouble

CONNECT_TIMEOUT = 2.0
CALL_TIMEOUT = 10.0
# An external cluster may be on another continent.
_EXTERNAL_CONNECT_TIMEOUT = 5.0
_MOST_ADDRESSES = 3


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int
    server_name: str = ""
    """What the pod's certificate must be for."""
    credentials: Credentials = field(default_factory=Credentials)
    allowed: AllowedHosts | None = None
    """None only for a pod of a pool, whose IP address comes from Kubernetes."""
    cluster_id: str | None = None
    """Checked on each new connection, since a name can lead to another cluster between a read and a write."""
    is_advertised: bool = False
    """An external cluster gave this address, and no person did."""


class Connection:
    """Connects on demand, takes one call at a time, and drops the socket after any failure."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._lock = asyncio.Lock()

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    @contextlib.asynccontextmanager
    async def _one_call(self) -> AsyncIterator[None]:
        async with self._lock:
            try:
                yield
            except BaseException as error:
                self.close()
                if isinstance(error, OSError | EOFError):
                    raise self._unreachable(self._trouble(error)) from error
                raise

    def _is_open(self) -> bool:
        return self._streams is not None and not (self._streams[0].at_eof() or self._streams[0].exception())

    def _socket(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._streams is None:
            raise ConnectionResetError
        return self._streams

    async def _connect(self) -> None:
        self.close()
        if self.endpoint.allowed is None:
            await self._dial(self.endpoint.host, CONNECT_TIMEOUT)
            return
        # Dial the very addresses that were checked: a second lookup could give others.
        *earlier, last = (await self.endpoint.allowed.resolve(self.endpoint.host))[:_MOST_ADDRESSES]
        for address in earlier:
            with contextlib.suppress(OSError):
                await self._dial(address, CONNECT_TIMEOUT)
                return
        try:
            await self._dial(last, _EXTERNAL_CONNECT_TIMEOUT)
        except OSError as error:
            on_the_way = "" if isinstance(error, ConnectionRefusedError) else ", and any firewall on the way"
            raise self._unreachable(f"{self._trouble(error)}; {self._address_fix()}{on_the_way}") from error

    async def _dial(self, address: str, patience: float) -> None:
        async with asyncio.timeout(patience):
            self._streams = await asyncio.open_connection(address, self.endpoint.port)

    async def _start_tls(self, tls: Tls) -> None:
        await self._socket()[1].start_tls(tls_context(tls), server_hostname=self.endpoint.server_name)

    def _unreachable(self, trouble: str) -> UnreachableError:
        host, port = self.endpoint.host, self.endpoint.port
        return UnreachableError(
            f"{HostPort(host, port) if self.endpoint.allowed else f'port {port}'} {trouble}"
        )

    def _address_fix(self) -> str:
        return "check the address and the port"

    def _trouble(self, error: OSError | EOFError) -> str:
        """A subclass appends the advice that fits its brokers."""
        fixes = self.endpoint.credentials.fixes
        if isinstance(error, ssl.SSLCertVerificationError):
            return certificate_trouble(error, fixes.authority, fixes.host_name)
        if isinstance(error, ssl.SSLError):
            return f"failed the TLS handshake ({error.reason}); check {fixes.tls}"
        if isinstance(error, TimeoutError):
            return "does not answer"
        if isinstance(error, ConnectionRefusedError):
            return "refuses connections"
        return "closed the connection" if is_hang_up(error) else "cannot be reached"


C = TypeVar("C", bound=Connection)


class ConnectionPool(Generic[C]):
    """The connections to one cluster, kept from one pass to the next for as long as their pods are there."""

    def __init__(self, connect: Callable[[Endpoint], C]) -> None:
        self._connect = connect
        self._open: dict[tuple[Endpoint, Credentials], C] = {}

    def to(self, target: Target, port: int, used: Credentials | None = None) -> C:
        """`used` is the part of the target's credentials that this port takes."""
        endpoint = Endpoint(
            target.host,
            port,
            target.node.fqdn,
            used or target.credentials,
            target.allowed,
            target.cluster_id,
            target.is_external,
        )
        if (key := (endpoint, target.credentials)) not in self._open:
            host, port = target.forward(port) if target.forward else (target.host, port)
            self._open[key] = self._connect(replace(endpoint, host=host, port=port))
        return self._open[key]

    def keep_only(self, targets: Sequence[Target]) -> None:
        """A connection ends with the credentials that it was made from, so that wrong ones show at once."""
        current = {(target.host, target.credentials, target.cluster_id) for target in targets}
        for endpoint, credentials in list(self._open):
            if (endpoint.host, credentials, endpoint.cluster_id) not in current:
                self._open.pop((endpoint, credentials)).close()

    def close(self) -> None:
        self.keep_only(())


def is_hang_up(error: Exception) -> bool:
    return isinstance(error, EOFError | ConnectionError) and not isinstance(error, ConnectionRefusedError)
