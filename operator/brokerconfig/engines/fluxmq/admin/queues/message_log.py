"""One node's log of one queue, read through the API. No call here changes anything."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from brokerconfig.engines.fluxmq.admin.client import FluxClient, RefusedError, ReplyTooLongError
from brokerconfig.engines.targets import Target

# What a record has on disk beside its payload and properties: its topic, id, expiry and framing.
RECORD_OVERHEAD = 512

# The API shows no sizes, so messages are read to weigh them, up to this many bytes of each log.
_MOST_WEIGHED = 16 * 2**20
_FIRST_BATCH = 8
_LARGEST_BATCH = 1024


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    cursor: int
    """The first offset that it has not been given."""
    committed: int
    """The group has acknowledged everything before this offset. The offset may lag behind forever."""
    pending: int
    """How many messages it has been given, and has not acknowledged."""


@dataclass(frozen=True, slots=True)
class MessageLog:
    client: FluxClient
    target: Target
    queue: str
    head: int
    tail: int
    """The offset of the next message."""

    @classmethod
    async def read(cls, client: FluxClient, target: Target, queue: str) -> Self:
        info = await client.call(target, "GetQueueInfo", {"queueName": queue})
        return cls(client, target, queue, int(info.get("headOffset", 0)), int(info.get("tailOffset", 0)))

    async def groups(self) -> list[Group]:
        return [
            Group(
                group["groupId"],
                int(group.get("cursor", {}).get("cursor", 0)),
                int(group.get("cursor", {}).get("committed", 0)),
                int(group.get("pendingCount", 0)),
            )
            for group in (await self._call("ListConsumerGroups")).get("groups", ())
        ]

    async def first_since(self, epoch_seconds: float) -> int:
        """The offset of the first message that is no older. The broker's own search reads the whole log."""
        if self.head == self.tail or await self._time_of(self.head) >= epoch_seconds:
            return self.head
        if await self._time_of(self.tail - 1) < epoch_seconds:
            return self.tail
        older, newer = self.head, self.tail - 1
        while newer - older > 1:
            middle = (older + newer) // 2
            if await self._time_of(middle) < epoch_seconds:
                older = middle
            else:
                newer = middle
        return newer

    async def first_within(self, limit: float) -> tuple[int, bool]:
        """The offset from which the newest messages fit in so many bytes, and whether older ones do not."""
        offset, weight, batch_size = self.tail, 0, _FIRST_BATCH
        while offset > self.head and weight < _MOST_WEIGHED:
            start = max(self.head, offset - batch_size)
            try:
                batch = await self._call("ReadBatch", startOffset=start, limit=offset - start)
            except ReplyTooLongError:
                break
            if len(batch.get("messages", ())) != offset - start:
                raise RefusedError("its log changed while it was read")
            for message in reversed(batch["messages"]):
                weight += _weight(message)
                if weight > limit:
                    return offset, True
                offset -= 1
            batch_size = min(2 * batch_size, _LARGEST_BATCH)
        return offset, offset == self.head

    async def _time_of(self, offset: int) -> float:
        return datetime.fromisoformat((await self._call("Read", offset=offset))["timestamp"]).timestamp()

    async def _call(self, method: str, **fields: int) -> dict[str, Any]:
        return await self.client.call(self.target, method, {"queueName": self.queue, **fields})


def _weight(message: Mapping[str, Any]) -> int:
    """At most. The payload comes as base64."""
    return (
        len(message.get("value", "")) * 3 // 4 + len(json.dumps(message.get("headers", ""))) + RECORD_OVERHEAD
    )
