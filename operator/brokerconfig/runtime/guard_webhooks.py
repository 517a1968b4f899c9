"""The guards' webhooks. They fail open, and need nothing of kopf."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import Json
from brokerconfig.metrics.activity import ACTIVITY, ReviewResult

log = logging.getLogger(__name__)

# Below the chart's timeoutSeconds, so that the user gets our warning.
_REVIEW_SECONDS = 14
_UNCHECKED = "brokerconfig could not check whether the brokers can take this; see the operator's log"


class GuardRequest(NamedTuple):
    kind: str
    """Eviction, Scale, StatefulSet, or a BrokerCluster that loses a pool."""
    namespace: str
    name: str
    new: Json
    old: Json
    dry_run: bool


class GuardResponse(NamedTuple):
    refusal: str
    """Empty if the request passes."""
    warnings: Sequence[str] = ()


Judge = Callable[[GuardRequest], Awaitable[GuardResponse]]


def read_request(request: Json) -> GuardRequest:
    new = request["object"]
    # `kubectl drain --dry-run=server` says so only in the Eviction itself.
    dry_run = bool(request.get("dryRun") or (new.get("deleteOptions") or {}).get("dryRun"))
    old = request.get("oldObject") or {}
    return GuardRequest(request["kind"]["kind"], request["namespace"], request["name"], new, old, dry_run)


async def respond(judge: Judge, request: GuardRequest, log_error: Callable[[Exception, str], None]) -> Json:
    """The `response` of an AdmissionReview, without its uid."""
    started = time.monotonic()
    result: ReviewResult
    response: Json
    try:
        async with asyncio.timeout(_REVIEW_SECONDS):
            why, warnings = await judge(request)
    except Exception as error:
        if isinstance(error, KubeError):
            log.error("a review of %s failed: %s", request.kind, error)
        else:
            log_error(error, request.kind)
        result, response = "error", {"allowed": True, "warnings": [_UNCHECKED]}
    else:
        result, response = ("denied", _denial(request, why)) if why else ("allowed", {"allowed": True})
        response |= {"warnings": list(warnings)} if warnings else {}
    ACTIVITY.reviewed(request.kind, result, time.monotonic() - started)
    return response


def _denial(request: GuardRequest, why: str) -> Json:
    # A node drain retries only after 429. After 409 or 422, a forced apply would delete the StatefulSet.
    if request.kind == "Eviction":
        status = {"code": HTTPStatus.TOO_MANY_REQUESTS, "reason": "TooManyRequests"}
    else:
        status = {"code": HTTPStatus.FORBIDDEN, "reason": "Forbidden"}
    return {"allowed": False, "status": {**status, "message": why}}
