"""One connection to one node."""

import asyncio
from typing import Any

from kafka.errors import for_code
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.parser import KafkaProtocol

from brokerconfig.engines.observations import UnreachableError

CONNECT_TIMEOUT = 2.0
CALL_TIMEOUT = 10.0

# Decoding is pure Python: a reply about thousands of topics would hold up the event loop.
_DECODED_INLINE = 64 * 1024
_MAX_REPLY = 100 * 1024 * 1024

Reply = Any
"""A kafka-python response. Its classes are built at import time and have no types."""


def error_name(code: int) -> str:
    return str(getattr(for_code(code), "message", "") or f"error {code}")


class Connection:
    """Connects on demand, takes one call at a time, and drops the socket after any failure."""

    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._protocol: Any = None
        self._versions: dict[int, int] = {}
        self._lock = asyncio.Lock()

    async def call(self, request: Any, /, *, patience: float = CALL_TIMEOUT, **fields: Any) -> Reply:
        """Send a request of this class, in the newest version that both sides know."""
        async with self._lock:
            try:
                if self._streams is None or self._streams[0].at_eof():
                    await self._open()
                if request.API_KEY not in self._versions:
                    raise UnreachableError(f"port {self.port} does not serve {request.__name__}")
                version = min(request.max_version, self._versions[request.API_KEY])
                async with asyncio.timeout(patience):
                    return await self._exchange(request(version=version, **fields))
            except BaseException as error:
                self.close()
                if isinstance(error, OSError | EOFError):
                    raise UnreachableError(f"port {self.port} {_trouble(error)}") from error
                raise

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def _open(self) -> None:
        self.close()
        async with asyncio.timeout(CONNECT_TIMEOUT):
            self._streams = await asyncio.open_connection(self.host, self.port)
            self._protocol = KafkaProtocol(client_id="brokerconfig")
            reply = await self._exchange(ApiVersionsRequest(version=0))
        self._versions = {api.api_key: api.max_version for api in reply.api_keys}

    async def _exchange(self, request: Any) -> Reply:
        if self._streams is None:
            raise ConnectionResetError
        reader, writer = self._streams
        self._protocol.send_request(request)
        writer.write(self._protocol.send_bytes())
        await writer.drain()
        header = await reader.readexactly(4)
        size = int.from_bytes(header)
        if size > _MAX_REPLY:
            raise self._not_kafka()
        frame = header + await reader.readexactly(size)
        decode = self._protocol.receive_bytes
        try:
            ((_, reply),) = (
                decode(frame) if size < _DECODED_INLINE else await asyncio.to_thread(decode, frame)
            )
        except Exception as error:
            raise self._not_kafka() from error
        return reply

    def _not_kafka(self) -> UnreachableError:
        return UnreachableError(f"port {self.port} does not answer as a plaintext Kafka listener does")


def _trouble(error: OSError | EOFError) -> str:
    if isinstance(error, TimeoutError):
        return "does not answer"
    if isinstance(error, ConnectionRefusedError):
        return "refuses connections"
    if isinstance(error, EOFError | ConnectionError):
        return "closed the connection"
    return "cannot be reached"
