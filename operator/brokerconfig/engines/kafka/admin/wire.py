"""One connection to one node, with its TLS handshake and SASL login."""

import asyncio
import contextlib
import enum
import hashlib
import math
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from typing import Any, TypeVar, cast

from kafka.errors import for_code
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.parser import KafkaProtocol

from brokerconfig.engines.connections import CALL_TIMEOUT, CONNECT_TIMEOUT, Connection, Endpoint, is_hang_up
from brokerconfig.engines.kafka.admin import sasl
from brokerconfig.engines.observations import UnreachableError, UnresolvedError
from brokerconfig.engines.queues import OperationError
from brokerconfig.wording import some_of

TOPIC_DENIED = 29
CLUSTER_DENIED = 31
# Any other error is about the cluster's state, and may pass.
_LASTING = frozenset({17, 29, 31, 39, 40, 42, 44, 73, 93})

# A handshake is slow on a broker that has just started, and a refused login is delayed on purpose.
_HANDSHAKE_TIMEOUT = 8.0
# Decoding is pure Python: a reply about thousands of topics would hold up the event loop.
_DECODED_INLINE = 64 * 1024
# A batch's reply is trimmed in a few milliseconds, and a thread would fight the loop for the interpreter.
_TRIMMED_INLINE = 1024 * 1024
_MAX_REPLY = 100 * 1024 * 1024
_LONGEST_THROTTLE = 30.0
# After the frame's size and its correlation id.
_BODY_START = 8
# Enough for the batches of a sweep over 15,000 topics.
_MOST_SUBJECTS = 64
# An alert, and a handshake.
_TLS_RECORDS = (b"\x15\x03", b"\x16\x03")
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")

T = TypeVar("T")

Reply = Any
"""A kafka-python response. Its classes are built at import time and have no types."""
Trim = Callable[[bytes, int], bytes]
"""From a reply's frame and its version to a frame without the parts that need not be decoded."""


class _Stage(enum.Enum):
    """How far a connection has come, which tells what its failure means."""

    DIALLING = enum.auto()
    TLS = enum.auto()
    GREETING = enum.auto()
    GREETED = enum.auto()
    SERVING = enum.auto()


def error_name(code: int) -> str:
    return str(getattr(for_code(code), "message", "") or f"error {code}")


def explain(code: int, message: str | None = None) -> str:
    if code in (TOPIC_DENIED, CLUSTER_DENIED):
        return f"the operator's user lacks an ACL ({error_name(code)})"
    return message or error_name(code)


def require_success(reply: Reply, prefix: str = "") -> None:
    if reply.error_code:
        raise UnreachableError(prefix + explain(reply.error_code, reply.error_message))


def operation_error(code: int, message: str | None = None) -> OperationError:
    return OperationError(message or error_name(code), lasting=code in _LASTING)


class KafkaConnection(Connection):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._stage = _Stage.DIALLING
        self._protocol: Any = None
        self._versions: dict[int, int] = {}
        self._login_ends = math.inf
        self._throttle = 0.0
        self._digested: dict[Hashable, tuple[bytes, object]] = {}

    async def call(self, request: Any, /, *, patience: float = CALL_TIMEOUT, **fields: Any) -> Reply:
        """Send a request of this class, in the newest version that both sides know."""
        return await self._ask(request, fields, patience, self._decode)

    async def serves(self, request: Any) -> bool:
        """Whether the node's ApiVersions lists this call."""
        async with self._one_call():
            if not self._is_open():
                await self._open()
            return request.API_KEY in self._versions

    @contextlib.asynccontextmanager
    async def before_login(self) -> AsyncIterator[sasl.Exchange]:
        """A new socket for a caller that logs in by itself. It is closed afterwards."""
        with contextlib.closing(self):
            async with self._one_call():
                await self._greet()
                async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
                    yield self._exchange

    def served_certificate(self) -> bytes | None:
        """As DER, while a TLS connection is open."""
        session = self._streams and self._streams[1].get_extra_info("ssl_object")
        return session.getpeercert(binary_form=True) if session else None

    async def poll(
        self,
        subject: Hashable,
        digest: Callable[[Reply], T],
        request: Any,
        /,
        *,
        patience: float = CALL_TIMEOUT,
        trim: Trim | None = None,
        **fields: Any,
    ) -> T:
        """`digest(await call(...))`, for a question that is asked over and over.

        The node is always asked. If it answers byte for byte as it last did on this subject, the result is
        that of last time, so `subject` must name whatever else `digest` depends on.
        """

        async def read(frame: bytes) -> T:
            fingerprint = hashlib.sha256(memoryview(frame)[_BODY_START:]).digest()
            known = self._digested.pop(subject, None)
            if known and known[0] == fingerprint and self._is_awaited(frame):
                self._protocol.in_flight_requests.popleft()
            else:
                known = fingerprint, digest(await self._decode(frame, trim))
            # A throttle must be read from each reply.
            if not self._throttle:
                self._digested[subject] = known
            if len(self._digested) > _MOST_SUBJECTS:
                del self._digested[next(iter(self._digested))]
            return cast(T, known[1])

        return await self._ask(request, fields, patience, read)

    async def _ask(
        self, request: Any, fields: Mapping[str, Any], patience: float, read: Callable[[bytes], Awaitable[T]]
    ) -> T:
        async with self._one_call():
            if not self._is_open() or asyncio.get_running_loop().time() >= self._login_ends:
                await self._open()
            if request.API_KEY not in self._versions:
                if request is MetadataRequest:
                    raise self._unreachable("is a KRaft controller; use the port of a broker's listener")
                raise self._unreachable(f"does not serve {request.__name__}")
            version = min(request.max_version, self._versions[request.API_KEY])
            # A broker that throttles us reads nothing more for as long as it has said.
            async with asyncio.timeout(patience + self._throttle):
                return await read(await self._send(request(version=version, **fields)))

    async def _open(self) -> None:
        login = await sasl.prepare(self.endpoint)
        reply = await self._greet()
        try:
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
                lifetime = (
                    await sasl.log_in(self._exchange, login, self.endpoint.credentials.fixes)
                    if login
                    else None
                )
        except sasl.LoginError as error:
            raise self._unreachable(str(error)) from None
        self._login_ends = asyncio.get_running_loop().time() + 0.8 * (lifetime or math.inf)
        self._versions = {api.api_key: api.max_version for api in reply.api_keys}
        if self.endpoint.cluster_id:
            await self._require_cluster(self.endpoint.cluster_id)

    async def _greet(self) -> Reply:
        """Connects, and asks the one question that needs no login."""
        credentials, self._stage = self.endpoint.credentials, _Stage.DIALLING
        try:
            await self._connect()
        except UnresolvedError:
            if not self.endpoint.is_advertised:
                raise
            raise UnresolvedError(
                f"it advertises the name {self.endpoint.host}, which does not resolve; correct its "
                "advertised.listeners, or add the name to the DNS"
            ) from None
        is_quick = not (credentials.tls or credentials.login or self.endpoint.allowed)
        async with asyncio.timeout(CONNECT_TIMEOUT if is_quick else _HANDSHAKE_TIMEOUT):
            if credentials.tls:
                self._stage = _Stage.TLS
                await self._start_tls(credentials.tls)
            self._stage, self._protocol = _Stage.GREETING, KafkaProtocol(client_id="brokerconfig")
            reply = await self._exchange(ApiVersionsRequest(version=0))
        self._stage = _Stage.GREETED
        return reply

    @contextlib.asynccontextmanager
    async def _one_call(self) -> AsyncIterator[None]:
        async with super()._one_call():
            try:
                yield
            except (OSError, EOFError) as error:
                # A SASL listener hangs up on the first question of a client that has not logged in.
                if (
                    self._stage is _Stage.GREETED
                    and is_hang_up(error)
                    and not self.endpoint.credentials.login
                ):
                    await self._require_no_login()
                raise

    async def _require_no_login(self) -> None:
        offered = ""
        with contextlib.suppress(OSError, EOFError, UnreachableError):
            async with asyncio.timeout(CONNECT_TIMEOUT):
                await self._greet()
                offered = some_of(await sasl.offered_mechanisms(self._exchange))
        self._stage = _Stage.GREETED
        if offered:
            raise self._unreachable(
                f"needs a login, by {offered}; {self.endpoint.credentials.fixes.add_login}"
            )

    async def _require_cluster(self, expected: str) -> None:
        version = min(MetadataRequest.max_version, self._versions.get(MetadataRequest.API_KEY, 0))
        async with asyncio.timeout(CALL_TIMEOUT):
            reply = await self._exchange(MetadataRequest(version=version, topics=[]))
        if reply.cluster_id != expected:
            raise self._unreachable(f"belongs to the Kafka cluster {reply.cluster_id}, not to {expected}")

    async def _exchange(self, request: Any) -> Reply:
        return await self._decode(await self._send(request))

    async def _send(self, request: Any) -> bytes:
        """Returns the answer's frame."""
        reader, writer = self._socket()
        self._protocol.send_request(request)
        writer.write(self._protocol.send_bytes())
        await writer.drain()
        header = await reader.readexactly(4)
        size = int.from_bytes(header)
        if size > _MAX_REPLY:
            raise self._not_kafka(header)
        frame = header + await reader.readexactly(size)
        if self._stage is _Stage.GREETED:
            self._stage = _Stage.SERVING
        return frame

    def _is_awaited(self, frame: bytes) -> bool:
        return bool(
            int.from_bytes(frame[4:_BODY_START]) == self._protocol.in_flight_requests[0].correlation_id
        )

    async def _decode(self, frame: bytes, trim: Trim | None = None) -> Reply:
        protocol = self._protocol
        try:
            if trim:
                version = protocol.in_flight_requests[0].request_api_version
                is_short = len(frame) < _TRIMMED_INLINE
                frame = trim(frame, version) if is_short else await asyncio.to_thread(trim, frame, version)
            decode = protocol.receive_bytes
            ((_, reply),) = (
                decode(frame) if len(frame) < _DECODED_INLINE else await asyncio.to_thread(decode, frame)
            )
        except Exception as error:
            raise self._not_kafka() from error
        self._throttle = min(_LONGEST_THROTTLE, (getattr(reply, "throttle_time_ms", 0) or 0) / 1000)
        return reply

    def _not_kafka(self, start: bytes = b"") -> UnreachableError:
        credentials = self.endpoint.credentials
        if start.startswith(_TLS_RECORDS) and not credentials.tls:
            return self._unreachable(f"speaks TLS; {credentials.fixes.add_tls}")
        if start == b"HTTP":
            return self._unreachable("is an HTTP server; use the port of a Kafka listener")
        return self._unreachable(f"does not answer as a Kafka listener does; {self._address_fix()}")

    def _address_fix(self) -> str:
        if self.endpoint.is_advertised:
            return "it advertises this address, so check its advertised.listeners"
        return super()._address_fix()

    def _trouble(self, error: OSError | EOFError) -> str:
        trouble, credentials = super()._trouble(error), self.endpoint.credentials
        is_early = self._stage in (_Stage.TLS, _Stage.GREETING)
        if isinstance(error, ssl.SSLCertVerificationError) or not is_early:
            return trouble
        if isinstance(error, TimeoutError):
            advice = ", though it takes connections; check that it is a Kafka listener"
            return trouble + (advice if self.endpoint.allowed else "")
        fixes = credentials.fixes
        if not credentials.tls:
            return f"{trouble}; if it needs TLS, {fixes.add_tls}"
        reason = getattr(error, "reason", None) or ""
        if reason in _NOT_TLS:
            return f"does not speak TLS; {fixes.remove_tls}, or use the port of a TLS listener"
        if self._stage is _Stage.TLS and is_hang_up(error):
            return f"hung up on the TLS handshake; if it has no TLS, {fixes.remove_tls}"
        of_certificate = (
            f"refuses the client certificate; check {fixes.client_certificate}"
            if credentials.tls.identity
            else f"needs a client certificate; set {fixes.client_certificate}"
        )
        if "CERTIFICATE" in reason or "UNKNOWN_CA" in reason:
            return of_certificate
        # With TLS 1.3 a refused client certificate may show only as a hang-up after the handshake.
        return f"{trouble}; if that lasts, it probably {of_certificate}"
