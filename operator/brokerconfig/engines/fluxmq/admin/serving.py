"""Whether a node still serves clients on the live keys that it has just taken.

The admin port is outside all of those limits, so a value can always be reverted.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

from brokerconfig.engines.fluxmq.admin.client import FluxClient
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.keys import MAX_QOS, MAX_SESSIONS
from brokerconfig.engines.fluxmq.queues.keys import DLQ_PREFIX, OWN_QUEUE
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Target
from brokerconfig.wording import counted, some_of

CLIENT_PREFIX = "brokerconfig-"

_CONNECT, _PUBLISH, _SUBSCRIBE, _DISCONNECT = 0x10, 0x32, 0x82, 0xE0
_CONNACK, _PUBACK, _SUBACK = 0x20, 0x40, 0x90
_CLEAN_SESSION = 0x02
_FIRST_FAILURE = 0x80
_LOGIN_REFUSED = (0x04, 0x05, 0x86, 0x87)
_NOT_AUTHORIZED = 0x87
_LONGEST_PACKET = 4096
_CONNECT_TIMEOUT = 2.0
_ANSWER_TIMEOUT = 6.0
_PAUSE = 2.0
_CALLOUTS = ("auth.external.url", "hooks.url")


class NotServedError(Exception):
    pass


class NotAuthorizedError(Exception):
    """The listener wants a login, which the operator does not have."""


class MqttConnection:
    """Just enough MQTT for a probe. Its packets are under 128 bytes, and so have their length in one byte."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, version: int) -> None:
        self._reader, self._writer = reader, writer
        self._version = version
        self._properties = b"\0" if version == 5 else b""
        self._name = f"{CLIENT_PREFIX}{secrets.token_hex(5)}"

    async def connect(self) -> None:
        level = 5 if self._version == 5 else 4
        header = _text("MQTT") + bytes([level, _CLEAN_SESSION, 0, 30]) + self._properties
        code = (await self._exchange(_CONNECT, header + _text(self._name), _CONNACK, "connection"))[1]
        if code in _LOGIN_REFUSED:
            raise NotAuthorizedError
        if code:
            raise NotServedError(f"refuses a new connection with the code {code:#x}")

    async def subscribe(self) -> None:
        body = b"\0\1" + self._properties + _text(f"$brokerconfig/{self._name}/unused") + b"\0"
        _check((await self._exchange(_SUBSCRIBE, body, _SUBACK, "subscription"))[-1:], "subscription")

    async def publish(self) -> None:
        """At QoS 1, to a topic that no wildcard matches."""
        body = _text(f"$brokerconfig/{self._name}") + b"\0\2" + self._properties
        _check((await self._exchange(_PUBLISH, body, _PUBACK, "publish"))[2:3], "publish")

    def close(self) -> None:
        self._writer.write(bytes([_DISCONNECT, 0]))
        self._writer.close()

    async def _exchange(self, kind: int, body: bytes, answer: int, what: str) -> bytes:
        self._writer.write(bytes([kind, len(body)]) + body)
        try:
            if (await self._reader.readexactly(1))[0] == answer and (length := await self._length()) >= 2:
                return await self._reader.readexactly(min(length, _LONGEST_PACKET))
        except (asyncio.IncompleteReadError, OSError):
            pass
        raise NotServedError(f"drops a client at a {what}")

    async def _length(self) -> int:
        length = 0
        for shift in (0, 7, 14, 21):
            (byte,) = await self._reader.readexactly(1)
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return length


def _text(text: str) -> bytes:
    return len(text).to_bytes(2) + text.encode()


def _check(reason: bytes, what: str) -> None:
    if reason and reason[0] == _NOT_AUTHORIZED:
        raise NotAuthorizedError
    if reason and reason[0] >= _FIRST_FAILURE:
        raise NotServedError(f"refuses a {what} with the code {reason[0]:#x}")


async def lacks_room(client: FluxClient, target: Target, report: Report) -> str:
    """A publisher and a subscriber are the least that is of use."""
    sessions = await client.sessions(target)
    held = sum(
        str(session["protocol"]).startswith("mqtt") and not session["client_id"].startswith(CLIENT_PREFIX)
        for session in sessions
    )
    limit = _number(MAX_SESSIONS, report)
    if limit >= held + 2:
        return ""
    return (
        f"it holds {counted(held, 'session')}, so {MAX_SESSIONS} {limit} leaves no room for two more clients"
    )


def lacks_qos(report: Report) -> str:
    """A client keeps its QoS until it connects again, so the harm would show only later."""
    queues = sorted(name for name in report.queues if name != OWN_QUEUE and not name.startswith(DLQ_PREFIX))
    if queues and _number(MAX_QOS, report) == 0:
        return f"at {MAX_QOS} 0 no MQTT client can consume {some_of(queues)}, nor have a publish acknowledged"
    return ""


async def refuses_a_client(host: str, report: Report) -> str:
    """On the first plain listener. With none, there is nothing that the operator could log in to."""
    for version in (5, 3):
        address = str(broker_catalog().effective(f"server.mqtt.tcp.v{version}.addr", report.started))
        if port := address.rpartition(":")[2]:
            try:
                await _connect_twice(partial(_act_as_client, host, int(port), version, report))
            except NotServedError as error:
                return f"its MQTT listener on port {port} {error}"
            break
    return ""


async def _connect_twice(act_as_client: Callable[[float], Awaitable[None]]) -> None:
    """Even the lowest rate lets the first through. A client that meets a limit tries again, more slowly."""
    # No live key keeps a port from accepting, so it is a NetworkPolicy that keeps the operator out.
    with contextlib.suppress(OSError, NotAuthorizedError):
        try:
            await act_as_client(0)
            await act_as_client(0)
        except NotServedError:
            await asyncio.sleep(_PAUSE)
            await act_as_client(_PAUSE)


async def _act_as_client(host: str, port: int, version: int, report: Report, pause: float) -> None:
    async with asyncio.timeout(_CONNECT_TIMEOUT):
        connection = MqttConnection(*await asyncio.open_connection(host, port), version)
    # What a callout refuses to a stranger says nothing of a limit.
    has_callout = any(report.started.get(key) for key in _CALLOUTS)
    try:
        async with asyncio.timeout(_ANSWER_TIMEOUT + pause):
            await connection.connect()
            for wait in () if has_callout else (0, pause):
                await asyncio.sleep(wait)
                await connection.subscribe()
                if _number(MAX_QOS, report):
                    await connection.publish()
    except TimeoutError:
        raise NotServedError("does not answer a new client in time") from None
    finally:
        connection.close()


def _number(key: str, report: Report) -> int:
    return int(str(broker_catalog().effective(key, report.effective)))
