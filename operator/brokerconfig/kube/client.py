"""A Kubernetes client that speaks plain JSON.

The generated models cost ten times the parsing time and some 30 MiB, so we take only the login
and the TLS setup from `kubernetes.aio`.
"""

import asyncio
import builtins
import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from pathlib import Path

import aiohttp
from yarl import URL

from brokerconfig.api import names
from brokerconfig.kube.errors import KubeError, NotFound, error_for
from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import PODS, Json, Resource

# A page is parsed in one go, on the event loop.
_PAGE_SIZE = 250
_MAX_IN_FLIGHT = 64
_MAX_LOG_BYTES = 1 << 20
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class KubeClient:
    """Every method raises `KubeError` when it fails, and none retries."""

    def __init__(self, login: KubeLogin, timeout: float = 15, connect_timeout: float | None = None) -> None:
        self._server = login.server
        self._session = login.session()
        self._timeout = timeout
        self._connect_timeout = connect_timeout
        self._slots = asyncio.Semaphore(_MAX_IN_FLIGHT)

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, kubeconfig: Path | None) -> AsyncIterator["KubeClient"]:
        async with contextlib.aclosing(cls(await KubeLogin.load(kubeconfig))) as client:
            yield client

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self._json("GET", resource.path(namespace, name))
        except NotFound:
            return None

    async def list(
        self, resource: Resource, namespace: str | None, label_selector: str | None = None
    ) -> builtins.list[Json]:
        pages = self.pages(resource, namespace, label_selector or "")
        return [item async for page in pages for item in page["items"]]

    async def pages(self, resource: Resource, namespace: str | None, selector: str) -> AsyncIterator[Json]:
        query = {"limit": str(_PAGE_SIZE), "labelSelector": selector}
        while True:
            page = await self._json("GET", resource.path(namespace), query=query)
            yield page | {"items": [_typed(resource, item) for item in page.get("items") or ()]}
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def create(self, resource: Resource, namespace: str | None, body: Json) -> Json:
        return await self._json("POST", resource.path(namespace), _typed(resource, body))

    async def replace(self, resource: Resource, namespace: str | None, body: Json) -> Json:
        """A compare-and-swap, if the body has a `metadata.resourceVersion`."""
        path = resource.path(namespace, body["metadata"]["name"])
        return await self._json("PUT", path, _typed(resource, body))

    async def patch(self, resource: Resource, namespace: str | None, name: str, merge_patch: Json) -> Json:
        return await self._json("PATCH", resource.path(namespace, name), merge_patch)

    async def patch_status(
        self, resource: Resource, namespace: str | None, name: str, merge_patch: Json
    ) -> Json:
        """`merge_patch` is the whole body, as in `{"status": {...}}`."""
        path = resource.path(namespace, name) + "/status"
        # The search for unknown fields would have the server parse the object once more, only to warn.
        return await self._json("PATCH", path, merge_patch, {"fieldValidation": "Ignore"})

    async def delete(self, resource: Resource, namespace: str | None, name: str) -> None:
        with contextlib.suppress(NotFound):
            await self._call("DELETE", resource.path(namespace, name))

    async def dry_run_create(
        self, resource: Resource, namespace: str, body: Json
    ) -> tuple[Json, builtins.list[str]]:
        """The object as it would be stored, and admission's warnings."""
        return await self._dry_run("POST", resource.path(namespace), _typed(resource, body))

    async def dry_run_patch(
        self, resource: Resource, namespace: str, name: str, json_patch: builtins.list[Json]
    ) -> tuple[Json, builtins.list[str]]:
        return await self._dry_run("PATCH", resource.path(namespace, name), json_patch)

    async def evict(self, namespace: str, name: str, uid: str, resource_version: str) -> None:
        """Raises `Conflict` if the pod is no longer as it was read, `TooManyRequests` if a budget forbids."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            # The chart's admission policies find our evictions by this label.
            "metadata": {"namespace": namespace, "name": name, "labels": {names.EVICTION_LABEL: "true"}},
            "deleteOptions": {"preconditions": {"uid": uid, "resourceVersion": resource_version}},
        }
        await self._call("POST", PODS.path(namespace, name) + "/eviction", eviction)

    async def read_log(
        self, namespace: str, pod: str, container: str, previous: bool, tail_lines: int
    ) -> str:
        query = {
            "container": container,
            "previous": str(previous).lower(),
            "tailLines": str(tail_lines),
            "limitBytes": str(_MAX_LOG_BYTES),
        }
        log = await self._call("GET", PODS.path(namespace, pod) + "/log", query=query)
        return log.decode(errors="replace")

    async def read_recent_log(self, namespace: str, pod: str, container: str, seconds: int) -> str:
        query = {"container": container, "sinceSeconds": str(seconds), "limitBytes": str(_MAX_LOG_BYTES)}
        log = await self._call("GET", PODS.path(namespace, pod) + "/log", query=query)
        return log.decode(errors="replace")

    async def serves(self, resource: Resource) -> bool:
        """Whether discovery lists the kind, as it does once a CRD is established."""
        try:
            found = await self._json("GET", resource.api_path)
        except NotFound:
            return False
        return any(entry["name"] == resource.plural for entry in found["resources"])

    async def wait_for_change(
        self, resource: Resource, namespace: str | None, name: str, seen: Json | None, seconds: int
    ) -> None:
        """Return once the object is no longer `seen`, or after `seconds`."""
        version = seen["metadata"]["resourceVersion"] if seen else None
        events = self.watch(
            resource, namespace, {"fieldSelector": f"metadata.name={name}"}, seconds, self._timeout
        )
        async with contextlib.aclosing(events):
            async for change, body in events:
                # The stream opens with the object as it is now.
                if change != "ADDED" or body["metadata"]["resourceVersion"] != version:
                    return

    async def watch(
        self, resource: Resource, namespace: str | None, query: Mapping[str, str], seconds: int, grace: float
    ) -> AsyncGenerator[tuple[str, Json], None]:
        """Each event's type and object. Fails unless the server ends the watch within `seconds + grace`."""
        path, query = resource.path(namespace), {**query, "watch": "true", "timeoutSeconds": str(seconds)}
        async with self._request("GET", path, None, query, seconds + grace) as response:
            unread = b""
            async for data in response.content.iter_any():
                *lines, unread = (unread + data).split(b"\n")
                for event in map(json.loads, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise error_for(event["object"]["code"], f"watch {path}", event["object"])
                    yield event["type"], event["object"]

    async def _dry_run(
        self, method: str, path: str, body: Json | builtins.list[Json]
    ) -> tuple[Json, builtins.list[str]]:
        async with (
            self._slots,
            self._request(method, path, body, {"dryRun": "All"}, self._timeout) as response,
        ):
            quoted = filter(None, map(_WARNING.match, response.headers.getall("Warning", ())))
            return await response.json(), [re.sub(r"\\(.)", r"\1", found[1]) for found in quoted]

    async def _json(
        self, method: str, path: str, body: Json | None = None, query: Mapping[str, str] | None = None
    ) -> Json:
        answer = await self._call(method, path, body, query)
        try:
            parsed: Json = json.loads(answer)
        except ValueError:
            raise KubeError(f"{method} {path}: the answer is not JSON") from None
        return parsed

    async def _call(
        self, method: str, path: str, body: Json | None = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        # The wait for a slot is outside the timeout, so a burst queues up and does not fail.
        async with self._slots, self._request(method, path, body, query, self._timeout) as response:
            return await response.read()

    @contextlib.asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        body: Json | builtins.list[Json] | None,
        query: Mapping[str, str] | None,
        seconds: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        patch_type = "json-patch" if isinstance(body, list) else "merge-patch"
        content_type = f"application/{patch_type}+json" if method == "PATCH" else "application/json"
        try:
            async with self._session.request(
                method,
                URL(self._server + path, encoded=True).with_query(query),
                data=None if body is None else json.dumps(body).encode(),
                headers={"Content-Type": content_type},
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=self._connect_timeout),
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    raise await _error(response, f"{method} {path}")
                yield response
        except TimeoutError as error:
            raise KubeError(f"{method} {path}: {str(error) or f'no answer in {seconds:g}s'}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise KubeError(f"{method} {path}: {str(error) or type(error).__name__}") from error


def _typed(resource: Resource, body: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **body}


async def _error(response: aiohttp.ClientResponse, call: str) -> KubeError:
    try:
        return error_for(response.status, call, json.loads(await response.read()))
    except (ValueError, KeyError, TypeError, AttributeError):
        # A gateway answers with no Status, and so does the API server when it limits our rate.
        seconds = response.headers.get("Retry-After", "")
        details = {"retryAfterSeconds": int(seconds) if seconds.isdecimal() else 0}
        answer = {"message": f"{response.status} {response.reason}", "details": details}
        return error_for(response.status, call, answer)
