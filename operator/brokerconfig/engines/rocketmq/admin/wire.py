"""One connection to one port of one pod."""

import asyncio
import itertools
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin import frames
from brokerconfig.engines.rocketmq.admin.codes import RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.frames import BadFrameError, Reply
from brokerconfig.engines.targets import Credentials, Tls, tls_context

CONNECT_TIMEOUT = 2.0
CALL_TIMEOUT = 10.0

_LONGEST_REMARK = 300
_SELF_SIGNED = 18  # OpenSSL's X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
_CERTIFICATE_FIRST = (
    "leave admin.tls out until every node has its certificate (in the chart, tls.mode: allow)"
)


@dataclass(frozen=True, slots=True)
class RocketMQEndpoint:
    host: str
    port: int
    server_name: str = ""
    """What the pod's certificate must be for."""
    credentials: Credentials = field(default_factory=Credentials)


class RocketMQConnection:
    """Connects on demand, takes one call at a time, and drops the socket after any failure."""

    def __init__(self, endpoint: RocketMQEndpoint) -> None:
        self.endpoint = endpoint
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._ids = itertools.count(1)
        self._lock = asyncio.Lock()
        self._has_answered = False

    async def ask(self, request: RequestCode, body: bytes = b"", /, **fields: object) -> Reply:
        """Raises UnreachableError unless the answer is a success."""
        reply = await self.call(request, body, **fields)
        if reply.code != ResultCode.SUCCESS:
            raise UnreachableError(self.explain(reply))
        return reply

    async def call(self, request: RequestCode, body: bytes = b"", /, **fields: object) -> Reply:
        texts = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in fields.items()
        }
        async with self._lock:
            try:
                async with asyncio.timeout(CALL_TIMEOUT):
                    return await self._exchange(request, texts, body)
            except BaseException as error:
                self.close()
                if isinstance(error, OSError | EOFError | BadFrameError):
                    raise UnreachableError(f"port {self.endpoint.port} {self._trouble(error)}") from None
                raise

    def explain(self, reply: Reply) -> str:
        remark = reply.remark.partition("\n")[0][:_LONGEST_REMARK] or f"code {reply.code}"
        if reply.code != ResultCode.NO_PERMISSION:
            return remark
        login = self.endpoint.credentials.login
        fix = "check the user in admin.auth, and its ACLs" if login else "set spec.admin.auth"
        return f"permission is denied ({remark}); {fix}"

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def _exchange(self, request: RequestCode, fields: dict[str, str], body: bytes) -> Reply:
        reader, writer = await self._open()
        opaque = next(self._ids) % 2**31
        writer.write(frames.encode(request, opaque, fields, body, self.endpoint.credentials.login))
        await writer.drain()
        while True:
            reply = frames.decode(await reader.readexactly(frames.length_of(await reader.readexactly(4))))
            # A server may send requests of its own.
            if reply.is_response and reply.opaque == opaque:
                self._has_answered = True
                return reply

    async def _open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._streams is None or self._streams[0].at_eof() or self._streams[0].exception():
            self.close()
            async with asyncio.timeout(CONNECT_TIMEOUT):
                self._streams = await asyncio.open_connection(self.endpoint.host, self.endpoint.port)
            if tls := self.endpoint.credentials.tls:
                await self._start_tls(self._streams[1], tls)
        return self._streams

    async def _start_tls(self, writer: asyncio.StreamWriter, tls: Tls) -> None:
        try:
            await writer.start_tls(tls_context(tls), server_hostname=self.endpoint.server_name)
        except ConnectionError:
            raise UnreachableError(f"port {self.endpoint.port} serves no TLS; {_CERTIFICATE_FIRST}") from None

    def _trouble(self, error: Exception) -> str:
        if isinstance(error, BadFrameError):
            return f"does not answer as RocketMQ does: it sent {error}"
        if isinstance(error, ssl.SSLCertVerificationError):
            refusal = f"has a certificate that admin.tls does not accept: {error.verify_message}"
            # A Java node that has been given none makes one up.
            return f"{refusal}; {_CERTIFICATE_FIRST}" if error.verify_code == _SELF_SIGNED else refusal
        if isinstance(error, ssl.SSLError):
            return f"failed the TLS handshake ({error.reason}); check admin.tls"
        if isinstance(error, TimeoutError):
            return "does not answer"
        if isinstance(error, ConnectionRefusedError):
            return "refuses connections"
        if not isinstance(error, EOFError | ConnectionError):
            return "cannot be reached"
        if self.endpoint.credentials.tls or self._has_answered:
            return "closed the connection"
        return "closed the connection; if it enforces TLS, set admin.tls"


@contextmanager
def understanding(what: str) -> Iterator[None]:
    """Around code that takes a reply apart: one of another shape counts as no answer."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreachableError(f"its answer about {what} cannot be read") from None
