"""One connection to one port of one process."""

import asyncio
import itertools
import ssl

from brokerconfig.engines.connections import CALL_TIMEOUT, Connection, Endpoint, is_hang_up
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.rocketmq.admin import frames, identities
from brokerconfig.engines.rocketmq.admin.frames import BadFrameError, Reply, RequestCode, ResultCode
from brokerconfig.engines.rocketmq.attaching import Identity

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
            is_lasting = self.endpoint.allowed and (
                reply.is_forbidden or reply.code == ResultCode.UNSUPPORTED
            )
            raise (UnsupportedError if is_lasting else UnreachableError)(self.explain(reply))
        return reply

    async def call(self, request: RequestCode, body: bytes = b"", /, **fields: object) -> Reply:
        texts = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in fields.items()
        }
        async with self._one_call(), asyncio.timeout(CALL_TIMEOUT):
            try:
                if not self._is_open():
                    await self._open()
                return await self._exchange(request, texts, body)
            except BadFrameError as error:
                raise self._unreachable(f"does not answer as RocketMQ does: it sent {error}") from None

    def explain(self, reply: Reply, is_logged_in: bool = False) -> str:
        remark = reply.remark.partition("\n")[0][:_LONGEST_REMARK] or f"code {reply.code}"
        if reply.code != ResultCode.NO_PERMISSION:
            return remark
        if self.endpoint.allowed:
            return remark if is_logged_in and not reply.is_forbidden else self._explain_denial(reply, remark)
        login = self.endpoint.credentials.login
        fix = "check the user in admin.auth, and its ACLs" if login else "set spec.admin.auth"
        return f"permission is denied ({remark}); {fix}"

    def _explain_denial(self, reply: Reply, remark: str) -> str:
        credentials = self.endpoint.credentials
        if reply.is_forbidden:
            return f"its ACLs deny that ({remark}); grant it to that user"
        if credentials.login:
            fix = f"check the user name and the password in {credentials.fixes.secret}"
            return f"it refuses that ({remark}); {fix}"
        return f"it refuses that without a login ({remark}); {credentials.fixes.add_login}"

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
                fix = (
                    self.endpoint.credentials.fixes.remove_tls
                    if self.endpoint.allowed
                    else _CERTIFICATE_FIRST
                )
                raise self._unreachable(f"serves no TLS; {fix}") from None
        if self.endpoint.cluster_id:
            expected = Identity.model_validate_json(self.endpoint.cluster_id)
            if why := await identities.mismatch(lambda request: self._exchange(request, {}, b""), expected):
                raise self._unreachable(why)

    def _trouble(self, error: OSError | EOFError) -> str:
        trouble = super()._trouble(error)
        # A Java node that has been given no certificate makes one up.
        if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code == _SELF_SIGNED:
            made_up = f"if the node has made that one up, {self.endpoint.credentials.fixes.remove_tls}"
            return f"{trouble}; {made_up if self.endpoint.allowed else _CERTIFICATE_FIRST}"
        if is_hang_up(error) and not (self.endpoint.credentials.tls or self._has_answered):
            if self.endpoint.allowed:
                add_tls = self.endpoint.credentials.fixes.add_tls
                return f"{trouble}; check the port, and if it enforces TLS, {add_tls}"
            return f"{trouble}; if it enforces TLS, set admin.tls"
        return trouble
