"""Just enough MQTT to see whether a listener serves a client."""

import asyncio
import secrets

CLIENT_PREFIX = "brokerconfig-"

_CONNECT, _PUBLISH, _SUBSCRIBE, _DISCONNECT = 0x10, 0x32, 0x82, 0xE0
_CONNACK, _PUBACK, _SUBACK = 0x20, 0x40, 0x90
_CLEAN_SESSION = 0x02
_FIRST_FAILURE = 0x80
_LOGIN_REFUSED = (0x04, 0x05, 0x86, 0x87)
_NOT_AUTHORIZED = 0x87
_LONGEST_PACKET = 4096


class NotServedError(Exception):
    pass


class NotAuthorizedError(Exception):
    """The listener wants a login, which the operator does not have."""


class MqttConnection:
    """Every packet that it sends is under 128 bytes, and so has its length in one byte."""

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
