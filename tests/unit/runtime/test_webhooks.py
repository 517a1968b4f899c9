"""The webhooks with the real kopf, against a server that offers only discovery."""

import asyncio
import contextlib
import gc
from types import SimpleNamespace

import kopf
import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer, TestClient, TestServer

from brokerconfig.runtime.webhooks import VALIDATED, AdmissionResponse, Webhooks

GROUP, VERSION = "brokerconfig.dev", "v1alpha1"


@contextlib.asynccontextmanager
async def serving(reviews, *failures, leading=False):
    """Discovery first gives the answers in `failures`."""
    failures = list(failures)

    async def discover(request):
        if request.path == "/apis":
            version = {"version": VERSION}
            group = {"name": GROUP, "versions": [version], "preferredVersion": version}
            return failures.pop(0) if failures else web.json_response({"groups": [group]})
        kinds = [
            {"name": kind.plural, "kind": kind.kind, "singularName": "", "namespaced": True}
            for kind in VALIDATED
        ]
        return web.json_response({"versions": [], "resources": kinds})

    async def review(request):
        reviews.append(request)
        return AdmissionResponse()

    webhooks = Webhooks(review, guard=None)
    async with RawTestServer(discover) as server, TestClient(TestServer(webhooks.app())) as client:
        login = SimpleNamespace(server=str(server.make_url("")), session=ClientSession)
        task = asyncio.create_task(webhooks.run_kopf(login, "test", lambda: None))
        try:
            async with asyncio.timeout(30):
                while (await update(client, "first")).status == 503:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
            webhooks.leading = leading
            yield client
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def update(client, uid):
    body = {"metadata": {"name": "a", "namespace": "ns", "uid": uid}, "spec": {}}
    resource = {"group": GROUP, "version": VERSION, "resource": "queuepolicies"}
    request = {"operation": "UPDATE", "resource": resource, "userInfo": {}, "object": body, "oldObject": body}
    return await client.post("/validate/queuepolicies", json={"request": request})


@pytest.mark.parametrize("status", [200, 401, 503])
async def test_reviews_wait_until_discovery_has_our_kinds(status):
    reviews = []
    async with serving(reviews, web.json_response({"groups": []}, status=status)):
        (review,) = reviews
    assert review.new == review.old
    assert review.new["metadata"]["uid"] == "first"


async def test_kopf_keeps_nothing_for_the_objects_that_it_has_reviewed():
    def memos():
        gc.collect()
        return sum(type(item) is kopf.Memo for item in gc.get_objects())

    async with serving([]) as client:
        before = memos()
        for number in range(20):
            assert (await (await update(client, str(number))).json())["response"]["allowed"]
        assert memos() <= before


@pytest.mark.parametrize("leading", [False, True])
async def test_only_the_leader_closes_connections_and_not_after_every_review(leading, monkeypatch):
    monkeypatch.setattr("brokerconfig.runtime.webhooks._SECONDS_BETWEEN_CLOSES", 3600)
    async with serving([], leading=leading) as client:
        answers = [await update(client, str(number)) for number in range(3)]
    assert [answer.headers.get("Connection") == "close" for answer in answers] == [leading, False, False]
