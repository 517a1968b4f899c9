"""The reflector and the real client, against a server that gives scripted answers."""

import asyncio
import contextlib
import json
import time
from types import SimpleNamespace

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import PODS
from brokerconfig.runtime.reflector import Reflector

SILENCE = object()


def pod(name, version, uid="old"):
    return {"metadata": {"namespace": "ns", "name": name, "uid": uid, "resourceVersion": str(version)}}


def page(version, *items, more=False):
    return json.dumps(
        {"metadata": {"resourceVersion": str(version), "continue": "next" * more}, "items": items}
    )


def events(*pairs):
    return "".join(json.dumps({"type": change, "object": body}) + "\n" for change, body in pairs)


EXPIRED = events(("ERROR", {"code": 410, "message": "too old"}))
FIRST_LIST = page(9, pod("a", 1), pod("b", 2))


class Run:
    """Plays the answers in order, and ends at the request after the last."""

    def __init__(self):
        self.bodies, self.changes, self.requests, self.listed = [], [], [], []

    def observe(self, _resource, _namespace, name, body):
        if name == "bad":
            raise ValueError
        self.bodies.append(body)
        self.changes.append((name, body and body["metadata"]["uid"]))

    async def play(self, *answers):
        script, ended = list(answers), asyncio.Event()

        async def serve(request):
            query = request.query
            self.requests.append(f"watch {query['resourceVersion']}" if "watch" in query else "list")
            self.listed.append(reflector.listed.is_set())
            assert query["labelSelector"] == "ours"
            if not script:
                ended.set()
            if not script or (answer := script.pop(0)) is SILENCE:
                await asyncio.Event().wait()
            return web.Response(text=answer) if isinstance(answer, str) else answer

        async with RawTestServer(serve, handler_cancellation=True) as server:
            login = SimpleNamespace(server=str(server.make_url("")), session=ClientSession)
            async with contextlib.aclosing(KubeClient(login)) as client:
                reflector = Reflector(client, PODS, None, "ours", self.observe, seconds=1)
                task = asyncio.create_task(reflector.run())
                await asyncio.wait_for(ended.wait(), 30)
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
        return self


async def test_the_first_list_is_complete_only_after_its_last_page():
    run = await Run().play(page(9, pod("a", 1), more=True), page(9, pod("b", 2)))
    assert run.requests == ["list", "list", "watch 9"]
    assert run.listed == [False, False, True]


async def test_a_new_list_tells_only_the_difference_and_deletions_last():
    run = await Run().play(FIRST_LIST, EXPIRED, page(20, pod("c", 15), more=True), page(20, pod("b", 2)))
    assert run.changes[2:] == [("c", "old"), ("a", None)]
    assert run.requests[-1] == "watch 20"


async def test_a_list_that_broke_off_hides_no_deletion():
    broken = page(20, pod("a", 1), more=True), web.Response(status=410)
    run = await Run().play(FIRST_LIST, EXPIRED, *broken, page(21, pod("b", 2)))
    assert run.changes[2:] == [("a", None)]


@pytest.mark.parametrize(
    "answers",
    [
        (EXPIRED, page(20, pod("a", 12, "new"), pod("b", 2))),
        (events(("DELETED", pod("a", 11)), ("ADDED", pod("a", 12, "new"))),),
    ],
)
async def test_a_replaced_object_is_seen_to_go_first(answers):
    run = await Run().play(FIRST_LIST, *answers)
    assert run.changes[2:] == [("a", None), ("a", "new")]


async def test_a_watch_resumes_after_its_last_whole_event_or_bookmark():
    cut = events(("MODIFIED", pod("a", 10)), ("MODIFIED", pod("a", 11)))[:-20]
    run = await Run().play(FIRST_LIST, cut, events(("BOOKMARK", {"metadata": {"resourceVersion": "30"}})))
    assert run.requests == ["list", "watch 9", "watch 10", "watch 30"]
    assert run.changes[2:] == [("a", "old")]


async def test_silence_and_refused_credentials_cost_no_new_list():
    run = await Run().play(FIRST_LIST, SILENCE, web.Response(status=401))
    assert run.requests == ["list", "watch 9", "watch 9", "watch 9"]


async def test_a_garbled_event_leads_to_a_new_list():
    run = await Run().play(FIRST_LIST, "<html>\n")
    assert run.requests == ["list", "watch 9", "list"]


async def test_retry_after_is_obeyed():
    began = time.monotonic()
    await Run().play(web.Response(status=429, headers={"Retry-After": "1"}))
    assert time.monotonic() - began > 0.9


async def test_a_body_has_its_kind_and_no_managed_fields_and_may_fail_alone():
    managed = pod("a", 1)
    managed["metadata"]["managedFields"] = []
    run = await Run().play(page(9, pod("bad", 2), managed))
    assert run.listed[-1]
    assert run.bodies == [{"apiVersion": "v1", "kind": "Pod", **pod("a", 1)}]
