"""Manual approval and maintenance windows, which govern every operation."""

from datetime import datetime
from typing import NamedTuple

from brokerconfig.api import names
from brokerconfig.api.status import Reason
from brokerconfig.config import windows
from brokerconfig.config.clusters import Cluster


class Wait(NamedTuple):
    """Why an operation does not take its next step."""

    reason: Reason
    message: str
    until: datetime | None = None


def is_approved(cluster: Cluster, revision: str) -> bool:
    approved = cluster.manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip()
    return cluster.spec.rollout.approval != "Manual" or approved == revision


def held(cluster: Cluster, revision: str, now: datetime, action: str) -> Wait | None:
    """`action` completes the words "to ..., annotate"."""
    if not is_approved(cluster, revision):
        fix = f"to {action}, annotate with {names.APPROVE_ANNOTATION}={revision}"
        return Wait(Reason.AWAITING_APPROVAL, fix)
    if (opening := windows.next_opening(cluster.spec.rollout.windows, now)) > now:
        return Wait(Reason.AWAITING_WINDOW, f"the next window opens at {opening:%Y-%m-%dT%H:%M:%SZ}", opening)
    return None
