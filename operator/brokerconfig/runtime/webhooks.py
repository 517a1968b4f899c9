"""The validating webhooks: our HTTPS server, kopf's admission handlers, and the operator's answer.

The server is a "custom server" in kopf's terms. kopf's own refuses reviews over 1 MiB, allows whatever
arrives at an unknown path, and closes its listener to renew a certificate.
"""

import asyncio
import json
import logging
import math
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, NamedTuple, cast

import kopf
from aiohttp import web

from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import (
    BROKER_CLUSTERS,
    BROKER_OVERRIDES,
    BROKER_USERS,
    QUEUE_POLICIES,
    Json,
    Resource,
)
from brokerconfig.metrics.activity import ACTIVITY
from brokerconfig.runtime import guard_webhooks

log = logging.getLogger(__name__)

# Each is served at /validate/<plural>.
VALIDATED = (BROKER_CLUSTERS, BROKER_OVERRIDES, QUEUE_POLICIES, BROKER_USERS)

# An update carries the object twice, and the API server takes up to 3 MiB for one.
_MAX_REQUEST_BYTES = 7 << 20
# Below the chart's timeoutSeconds, so that the user gets our message.
_REVIEW_SECONDS = 8
_RETRY_SECONDS = 1
# With no other replica, each closed connection costs a TLS handshake.
_SECONDS_BETWEEN_CLOSES = 0.05
_INTERNAL_ERROR = "brokerconfig could not check this object, so nothing was changed; see the operator's log"


class AdmissionRequest(NamedTuple):
    """A create, or an update if there is an `old`. It may be a dry run."""

    resource: Resource
    namespace: str
    new: Json
    old: Json | None


class AdmissionResponse(NamedTuple):
    """Any fault denies. Warnings reach the user either way."""

    faults: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Webhooks:
    def __init__(
        self, review: Callable[[AdmissionRequest], Awaitable[AdmissionResponse]], guard: guard_webhooks.Judge
    ) -> None:
        self._review, self._guard = review, guard
        self.dispatch: kopf.WebhookFn | None = None
        self.draining = False
        self.leading = False
        self._closed_at = -math.inf

    def app(self) -> web.Application:
        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_post("/validate/{plural}", self._serve)
        app.router.add_post("/guard", self._serve_guard)
        return app

    async def run_kopf(self, login: KubeLogin, identity: str, reclaim_signals: Callable[[], None]) -> None:
        """kopf calls the API server only to discover our kinds. If that fails, kopf is started again."""
        while True:
            async with login.session() as session:
                # Not kopf.operator(): on its way out, that cancels every task in the process.
                tasks = await kopf.spawn_tasks(
                    registry=self._registry(
                        kopf.AiohttpSession(server=login.server, aiohttp_session=session)
                    ),
                    settings=self._settings(),
                    identity=cast(Any, identity),
                    standalone=True,
                    clusterwide=True,
                )
                reclaim_signals()
                try:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    self.dispatch = None
                    for task in tasks:
                        task.cancel()
                    results = await asyncio.gather(*tasks, return_exceptions=True)
            errors = [result for result in results if isinstance(result, Exception)]
            log.warning("kopf stopped, and will start again: %r", errors)
            await asyncio.sleep(_RETRY_SECONDS)

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.admission.server = self._attach
        settings.networking.error_backoffs = []
        settings.networking.request_timeout = 30
        settings.posting.enabled = False
        settings.process.ultimate_exiting_timeout = None
        # Scanning needs the right to watch every CRD.
        settings.scanning.disabled = True
        return settings

    async def _attach(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        # kopf discovers kinds only once, and discovery may lag behind CRDs that are installed with us.
        # So try a review of each kind, which raises if kopf has missed it.
        for kind in VALIDATED:
            resource = {"group": kind.group, "version": kind.version, "resource": kind.plural}
            deletion = {"operation": "DELETE", "resource": resource, "userInfo": {}, "oldObject": {}}
            await fn(cast(Any, {"request": deletion}), webhook=kind.plural)
        self.dispatch = fn
        yield {}
        await asyncio.Event().wait()

    def _registry(self, session: kopf.AiohttpSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return session

        for resource in VALIDATED:
            self._register(registry, resource)
        return registry

    def _register(self, registry: kopf.OperatorRegistry, resource: Resource) -> None:
        @kopf.on.validate(
            resource.group, resource.version, resource.plural, id=resource.plural, registry=registry
        )
        async def validate(namespace: str | None, warnings: list[str], **given: Any) -> None:
            new, old = given["new"], given["old"]
            if new is None:
                return
            if old is not None:
                new = {**new, "metadata": {**new["metadata"], "uid": old["metadata"].get("uid")}}
            review = AdmissionRequest(
                resource, namespace or "", dict(new), None if old is None else dict(old)
            )
            started = time.monotonic()
            try:
                async with asyncio.timeout(_REVIEW_SECONDS):
                    verdict = await self._review(review)
            except Exception as error:
                ACTIVITY.reviewed(resource.kind, "error", time.monotonic() - started)
                _log_without_input(error, resource.plural)
                raise kopf.AdmissionError(_INTERNAL_ERROR, code=500) from None
            seconds = time.monotonic() - started
            ACTIVITY.reviewed(resource.kind, "denied" if verdict.faults else "allowed", seconds)
            warnings.extend(map(_one_line, verdict.warnings))
            if verdict.faults:
                raise kopf.AdmissionError(_denial(verdict.faults), code=422)

    async def _serve(self, request: web.Request) -> web.Response:
        plural = request.match_info["plural"]
        # kopf allows whatever matches no handler, so a wrong path has to fail here.
        if all(plural != resource.plural for resource in VALIDATED):
            raise web.HTTPNotFound
        if (dispatch := self.dispatch) is None:
            raise web.HTTPServiceUnavailable(text="brokerconfig is starting")
        body = await request.read()
        try:
            review = json.loads(body)
            if review["request"]["resource"]["resource"] != plural:
                raise ValueError
            _trim(review["request"].get("object"), review["request"].get("oldObject"))
            response = web.json_response(await dispatch(review, webhook=plural))
        except Exception as error:
            _log_without_input(error, plural)
            raise web.HTTPBadRequest(text=f"cannot read this as a review of {plural}") from None
        return self._closing_if_due(response)

    async def _serve_guard(self, request: web.Request) -> web.Response:
        try:
            review = (await request.json())["request"]
            uid, asked = review["uid"], guard_webhooks.read_request(review)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise web.HTTPBadRequest(text="cannot read this as a review") from None
        response = await guard_webhooks.respond(self._guard, asked, _log_without_input)
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return self._closing_if_due(web.json_response({**body, "response": {"uid": uid, **response}}))

    def _closing_if_due(self, response: web.Response) -> web.Response:
        """The API server keeps a connection for as long as it can, and makes a new one to any replica.

        So it would use this one after our endpoint has gone. And a leader that closes its connections
        leaves the reviews of a bulk apply to a standby, whose event loop has nothing else to do.
        """
        now = time.monotonic()
        if self.draining or (self.leading and now - self._closed_at >= _SECONDS_BETWEEN_CLOSES):
            self._closed_at = now
            response.force_close()
        return response


def _trim(new: Json | None, old: Json | None) -> None:
    # kopf would copy and compare them, and they are often half of an object.
    for body in filter(None, (new, old)):
        body["metadata"].pop("managedFields", None)
    # kopf would keep a memo for each UID for good, since it watches no deletions. The handler restores it.
    if new and old:
        new["metadata"].pop("uid", None)


def _denial(faults: Sequence[str]) -> str:
    if len(faults) == 1:
        return faults[0]
    return "\n".join([f"{len(faults)} faults:", *(f"- {fault}" for fault in faults)])


def _one_line(warning: str) -> str:
    """A warning travels in an HTTP header, and is dropped if it has a control character."""
    return "".join(character if character.isprintable() else " " for character in warning)


def _log_without_input(error: Exception, plural: str) -> None:
    """An exception's text often quotes the value that it choked on, which may be a secret."""
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-20))
    log.error("a review of %s failed with %s", plural, type(error).__name__, extra={"exception": frames})
