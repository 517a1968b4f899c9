"""The validating webhooks: HTTP in, through kopf's dispatch, to the application's verdict."""

import asyncio
import json
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import kopf
from aiohttp import web

from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, QUEUE_POLICIES, Resource
from brokerconfig.metrics.activity import ACTIVITY
from brokerconfig.runtime.application import AdmissionRequest, AdmissionResponse

log = logging.getLogger(__name__)

# Each is served at /validate/<plural>.
VALIDATED = (BROKER_CLUSTERS, BROKER_OVERRIDES, QUEUE_POLICIES)

# An update carries the object twice, and the API server takes up to 3 MiB for one.
_MAX_REQUEST_BYTES = 7 << 20
# Below the chart's timeoutSeconds, so that the user gets our message.
_REVIEW_SECONDS = 8
_INTERNAL_ERROR = "brokerconfig could not check this object, so nothing was changed; see the operator's log"


class Webhooks:
    def __init__(
        self, review: Callable[[AdmissionRequest], Awaitable[AdmissionResponse]], filled: asyncio.Event
    ) -> None:
        self._review = review
        self._filled = filled
        self.dispatch: kopf.WebhookFn | None = None
        self.draining = False

    def app(self) -> web.Application:
        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_post("/validate/{plural}", self._serve)
        return app

    def register(self, registry: kopf.OperatorRegistry) -> None:
        for resource in VALIDATED:
            self._register(registry, resource)

    def _register(self, registry: kopf.OperatorRegistry, resource: Resource) -> None:
        @kopf.on.validate(
            resource.group, resource.version, resource.plural, id=resource.plural, registry=registry
        )
        async def validate(namespace: str | None, warnings: list[str], **given: Any) -> None:
            new, old = given["new"], given["old"]
            if new is None:
                return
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
        if self.dispatch is None or not self._filled.is_set():
            raise web.HTTPServiceUnavailable(text="brokerconfig is starting")
        body = await request.read()
        try:
            review = json.loads(body)
            if review["request"]["resource"]["resource"] != plural:
                raise ValueError
            # kopf would copy and compare them, and they are often half of an object.
            for body in filter(None, map(review["request"].get, ("object", "oldObject"))):
                body["metadata"].pop("managedFields", None)
            response = web.json_response(await self.dispatch(review, webhook=plural))
        except Exception as error:
            _log_without_input(error, plural)
            raise web.HTTPBadRequest(text=f"cannot read this as a review of {plural}") from None
        if self.draining:
            # The API server would keep using this connection after our endpoint has gone.
            response.force_close()
        return response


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
