"""One connection to one port of one pod."""

import asyncio
import itertools
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from brokerconfig.engines.connections import CALL_TIMEOUT, Connection, Endpoint, is_hang_up
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin import frames
from brokerconfig.engines.rocketmq.admin.frames import BadFrameError, Reply, RequestCode, ResultCode

_LONGEST_REMARK = 300
_SELF_SIGNED = 18  # OpenSSL's X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
_CERTIFICATE_FIRST = (
    "leave admin.tls out until every node has its certificate (in the chart, tls.mode: allow)"
)


class RocketMQConnection(Connection):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._ids = itertools.count(1)
        self._has_answered = False

    async def ask(
        self, request: RequestCode, body: bytes = b"", /, *, also: ResultCode | None = None, **fields: object
    ) -> Reply:
        """Raises UnreachableError unless the answer is a success, or has the code `also`."""
        reply = await self.call(request, body, **fields)
        if reply.code not in (ResultCode.SUCCESS, also):
            raise UnreachableError(self.explain(reply))
        return reply

    async def call(self, request: RequestCode, body: bytes = b"", /, **fields: object) -> Reply:
        texts = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in fields.items()
        }
        async with self._one_call(), asyncio.timeout(CALL_TIMEOUT):
            if not self._is_open():
                await self._open()
            try:
                return await self._exchange(request, texts, body)
            except BadFrameError as error:
                raise self._unreachable(f"does not answer as RocketMQ does: it sent {error}") from None

    def explain(self, reply: Reply) -> str:
        remark = reply.remark.partition("\n")[0][:_LONGEST_REMARK] or f"code {reply.code}"
        if reply.code != ResultCode.NO_PERMISSION:
            return remark
        login = self.endpoint.credentials.login
        fix = "check the user in admin.auth, and its ACLs" if login else "set spec.admin.auth"
        return f"permission is denied ({remark}); {fix}"

    async def _exchange(self, request: RequestCode, fields: dict[str, str], body: bytes) -> Reply:
        reader, writer = self._socket()
        opaque = next(self._ids) % 2**31
        writer.write(frames.encode(request, opaque, fields, body, self.endpoint.credentials.password_login))
        await writer.drain()
        while True:
            reply = frames.decode(await reader.readexactly(frames.length_of(await reader.readexactly(4))))
            # A server may send requests of its own.
            if reply.is_response and reply.opaque == opaque:
                self._has_answered = True
                return reply

    async def _open(self) -> None:
        await self._connect()
        if tls := self.endpoint.credentials.tls:
            try:
                await self._start_tls(tls)
            except ConnectionError:
                raise self._unreachable(f"serves no TLS; {_CERTIFICATE_FIRST}") from None

    def _trouble(self, error: OSError | EOFError) -> str:
        trouble = super()._trouble(error)
        # A Java node that has been given no certificate makes one up.
        if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code == _SELF_SIGNED:
            return f"{trouble}; {_CERTIFICATE_FIRST}"
        if is_hang_up(error) and not (self.endpoint.credentials.tls or self._has_answered):
            return f"{trouble}; if it enforces TLS, set admin.tls"
        return trouble


@contextmanager
def understanding(what: str) -> Iterator[None]:
    """Around code that takes a reply apart: one of another shape counts as no answer."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreachableError(f"its answer about {what} cannot be read") from None
