import json

import pytest

from brokerconfig.runtime.shortcut import Shortcut


def event(kind, version):
    return {"type": kind, "object": {"metadata": {"resourceVersion": str(version)}}}


class Content:
    def __init__(self, data):
        self.data = data

    async def iter_chunked(self, size):
        for start in range(0, len(self.data), size):
            yield self.data[start : start + size]


async def follow(events, size, cut=b""):
    taken = []
    stream = Shortcut(
        Content(b"".join(json.dumps(event).encode() + b"\n" for event in events) + cut), taken.append
    )
    passed = b"".join([chunk async for chunk in stream.iter_chunked(size)])
    return taken, [json.loads(line) for line in passed.splitlines()]


@pytest.mark.parametrize("size", [1, 70, 10_000])
async def test_changes_are_taken_and_kopf_gets_the_rest_and_where_to_resume(size):
    expired = {"type": "ERROR", "object": {"code": 410}}
    events = [event("ADDED", 1), event("DELETED", 2), event("MODIFIED", 3), expired]

    taken, passed = await follow(events, size)

    assert taken == [events[0]["object"], events[2]["object"]]
    assert passed == [event("BOOKMARK", 1), events[1], event("BOOKMARK", 3), expired]


async def test_a_stream_that_is_cut_in_a_line_resumes_before_that_line():
    assert (await follow([event("ADDED", 1)], 100, cut=b'{"type": "ADD'))[1] == [event("BOOKMARK", 1)]
