"""Port-forwarding and exec, over the API server's WebSockets. Only the command line needs them."""

import asyncio
import contextlib
import json
import re
import socket
from collections.abc import Sequence

import aiohttp
from yarl import URL

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import PODS

# The first byte of each message is its channel.
_PROTOCOL = "v4.channel.k8s.io"
_DATA, _STDOUT, _STATUS = 0, 1, 3
_PORT_PREFIX = 2
_LOOPBACK = "127.0.0.1"
_PATIENCE = 15
_CHUNK = 1 << 16
_MAX_OUTPUT = 8 << 20


class PodStreams:
    def __init__(self, client: KubeClient, namespace: str) -> None:
        self._server, self._session = client._server, client._session
        self._namespace = namespace
        self._listeners: dict[tuple[str, int], socket.socket] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.refusal = ""
        """Why Kubernetes refused to forward a port. The connection itself shows only that it was closed."""

    def forward(self, pod: str, port: int) -> tuple[str, int]:
        if (pod, port) not in self._listeners:
            listener = self._listeners[pod, port] = socket.create_server((_LOOPBACK, 0))
            self._tasks.add(asyncio.create_task(self._serve(listener, pod, port)))
        return _LOOPBACK, self._listeners[pod, port].getsockname()[1]

    def reworded(self, message: str) -> str:
        """The message, with the pods' ports in place of the local ones."""
        ports = {str(listener.getsockname()[1]): str(port) for (_, port), listener in self._listeners.items()}
        return re.sub(r"(?<=port )[0-9]+", lambda local: ports.get(local[0], local[0]), message)

    async def run(self, pod: str, container: str, *command: str) -> bytes | None:
        """The command's output. None if it fails, or if the user may not exec."""
        query = [("container", container), ("stdout", "true"), *(("command", word) for word in command)]
        output = {_STDOUT: bytearray(), _STATUS: bytearray()}
        try:
            async with asyncio.timeout(_PATIENCE), await self._open(pod, "exec", query) as stream:
                async for message in stream:
                    if message.type is aiohttp.WSMsgType.BINARY and message.data[0] in output:
                        output[message.data[0]] += message.data[1:]
                    if len(output[_STDOUT]) > _MAX_OUTPUT:
                        return None
            return bytes(output[_STDOUT]) if json.loads(output[_STATUS])["status"] == "Success" else None
        except (aiohttp.ClientError, OSError, ValueError):
            return None

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for listener in self._listeners.values():
            listener.close()

    async def _open(
        self, pod: str, subresource: str, query: Sequence[tuple[str, str]]
    ) -> aiohttp.ClientWebSocketResponse:
        url = URL(f"{self._server}{PODS.path(self._namespace, pod)}/{subresource}", encoded=True)
        return await self._session.ws_connect(url.with_query(query), protocols=(_PROTOCOL,))

    async def _serve(self, listener: socket.socket, pod: str, port: int) -> None:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._tasks.add(asyncio.create_task(self._relay(pod, port, reader, writer)))

        with contextlib.closing(await asyncio.start_server(accept, sock=listener)):
            await asyncio.Event().wait()

    async def _relay(
        self, pod: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with contextlib.closing(writer):
            try:
                stream = await self._open(pod, "portforward", [("ports", str(port))])
            except aiohttp.WSServerHandshakeError as error:
                fix = "; you need get and create on pods/portforward" if error.status == 403 else ""
                self.refusal = f"Kubernetes answers {error.status} to forwarding a port of {pod}{fix}"
                return
            except (aiohttp.ClientError, OSError) as error:
                self.refusal = f"cannot forward a port of {pod}: {str(error) or type(error).__name__}"
                return
            directions = [
                asyncio.create_task(_up(reader, stream)),
                asyncio.create_task(_down(stream, writer)),
            ]
            self._tasks.update(directions)
            async with stream:
                await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)


async def _up(reader: asyncio.StreamReader, stream: aiohttp.ClientWebSocketResponse) -> None:
    while data := await reader.read(_CHUNK):
        await stream.send_bytes(bytes([_DATA]) + data)


async def _down(stream: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter) -> None:
    """Each channel begins with the port's number. Anything more on the second one is an error."""
    begun = set()
    async for message in stream:
        if message.type is not aiohttp.WSMsgType.BINARY:
            return
        channel, data = message.data[0], message.data[1:]
        if channel not in begun:
            begun.add(channel)
            data = data[_PORT_PREFIX:]
        if channel != _DATA and data:
            return
        writer.write(data)
        await writer.drain()
