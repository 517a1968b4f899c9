"""Takes a watch's commonest events past kopf, whose worker and handler machinery costs more than our work."""

import json
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp

from brokerconfig.kube.resources import Json


class Shortcut:
    """Stands in for a response's content.

    An object that is added or changed goes straight to `take`. kopf gets a bookmark in its place, to resume
    from, and every other event as it came. What it reads in any other way still reaches its handler.
    """

    def __init__(self, content: aiohttp.StreamReader, take: Callable[[Json], None]) -> None:
        self._content = content
        self._take = take

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        unread = b""
        async for data in self._content.iter_chunked(size):
            *lines, unread = (unread + data).split(b"\n")
            bookmark = b""
            for line in filter(None, lines):
                event = json.loads(line)
                if event["type"] in ("ADDED", "MODIFIED"):
                    bookmark = _BOOKMARK % event["object"]["metadata"]["resourceVersion"].encode()
                    self._take(event["object"])
                else:
                    yield bookmark + line + b"\n"
                    bookmark = b""
            yield bookmark
        # Half a line means a stream that was cut, which kopf takes up again from the last bookmark.


_BOOKMARK = b'{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "%s"}}}\n'
