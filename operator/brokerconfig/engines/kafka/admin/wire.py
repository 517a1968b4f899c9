"""One connection to one node, with its TLS handshake and SASL login."""

import asyncio
import hashlib
import math
import ssl
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, TypeVar, cast

from kafka.errors import for_code
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from brokerconfig.engines.connections import CALL_TIMEOUT, CONNECT_TIMEOUT, Connection, Endpoint, is_hang_up
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.targets import BrokerLogin

TOPIC_DENIED = 29
CLUSTER_DENIED = 31
# Any other error is about the cluster's state, and may pass.
_LASTING = frozenset({17, 29, 31, 39, 40, 42, 44, 73})

# A handshake is slow on a broker that has just started, and a refused login is delayed on purpose.
_HANDSHAKE_TIMEOUT = 8.0
# Decoding is pure Python: a reply about thousands of topics would hold up the event loop.
_DECODED_INLINE = 64 * 1024
_MAX_REPLY = 100 * 1024 * 1024
_LONGEST_THROTTLE = 30.0
# After the frame's size and its correlation id.
_BODY_START = 8
# Enough for the batches of a sweep over 15,000 topics.
_MOST_SUBJECTS = 64

T = TypeVar("T")

Reply = Any
"""A kafka-python response. Its classes are built at import time and have no types."""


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

    async def poll(
        self,
        subject: Hashable,
        digest: Callable[[Reply], T],
        request: Any,
        /,
        *,
        patience: float = CALL_TIMEOUT,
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
                known = fingerprint, digest(await self._decode(frame))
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
                raise self._unreachable(f"does not serve {request.__name__}")
            version = min(request.max_version, self._versions[request.API_KEY])
            # A broker that throttles us reads nothing more for as long as it has said.
            async with asyncio.timeout(patience + self._throttle):
                return await read(await self._send(request(version=version, **fields)))

    async def _open(self) -> None:
        tls, login = self.endpoint.credentials.tls, self.endpoint.credentials.login
        await self._connect()
        async with asyncio.timeout(_HANDSHAKE_TIMEOUT if tls or login else CONNECT_TIMEOUT):
            if tls:
                await self._start_tls(tls)
            self._protocol = KafkaProtocol(client_id="brokerconfig")
            reply = await self._exchange(ApiVersionsRequest(version=0))
            lifetime = await _log_in(self._exchange, login) if login else None
        self._login_ends = asyncio.get_running_loop().time() + 0.8 * (lifetime or math.inf)
        self._versions = {api.api_key: api.max_version for api in reply.api_keys}
        if self.endpoint.cluster_id:
            await self._require_cluster(self.endpoint.cluster_id)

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
            raise self._not_kafka()
        return header + await reader.readexactly(size)

    def _is_awaited(self, frame: bytes) -> bool:
        return bool(
            int.from_bytes(frame[4:_BODY_START]) == self._protocol.in_flight_requests[0].correlation_id
        )

    async def _decode(self, frame: bytes) -> Reply:
        decode = self._protocol.receive_bytes
        try:
            ((_, reply),) = (
                decode(frame) if len(frame) < _DECODED_INLINE else await asyncio.to_thread(decode, frame)
            )
        except Exception as error:
            raise self._not_kafka() from error
        self._throttle = min(_LONGEST_THROTTLE, (getattr(reply, "throttle_time_ms", 0) or 0) / 1000)
        return reply

    def _not_kafka(self) -> UnreachableError:
        hint = "" if self.endpoint.credentials.tls else "; if it needs TLS, set admin.tls"
        return self._unreachable(f"does not answer as a Kafka listener does{hint}")

    def _trouble(self, error: OSError | EOFError) -> str:
        trouble = super()._trouble(error)
        if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLCertVerificationError):
            return f"{trouble}, and its client certificate"
        # With TLS 1.3 a refused client certificate may show only as this.
        if is_hang_up(error) and self.endpoint.credentials.tls:
            return f"{trouble}; if that lasts, check the client certificate"
        return trouble


async def _log_in(exchange: Callable[[Any], Awaitable[Any]], login: BrokerLogin) -> float | None:
    """Returns the seconds for which the broker will honour the login, if it limits that."""
    offer = await exchange(SaslHandshakeRequest(version=1, mechanism=login.mechanism))
    if offer.error_code:
        offered = ", ".join(offer.mechanisms) or "no SASL"
        raise UnreachableError(f"it offers {offered}, not {login.mechanism}; correct admin.auth.mechanism")

    # SCRAM needs these two characters escaped, which the library leaves to us.
    escaped = login.username.replace("=", "=3D").replace(",", "=2C")
    mechanism = get_sasl_mechanism(login.mechanism)(
        sasl_mechanism=login.mechanism,
        sasl_plain_username=escaped if login.mechanism.startswith("SCRAM") else login.username,
        sasl_plain_password=login.password,
    )
    lifetime_ms = 0
    while not mechanism.is_done():
        reply = await exchange(SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes()))
        if reply.error_code:
            raise UnreachableError(
                "it refuses the operator's user name or password; check the Secret of admin.auth"
            )
        try:
            mechanism.receive(reply.auth_bytes)
        except (ValueError, LookupError):
            raise UnreachableError("it could not prove that it knows the operator's password") from None
        lifetime_ms = reply.session_lifetime_ms
    return lifetime_ms / 1000 or None
