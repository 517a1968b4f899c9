"""Rotations and lag, from BrokerUsers' statuses. Tenants choose the names, so no label has one."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from prometheus_client.core import Metric

from brokerconfig.api.durations import parse_duration
from brokerconfig.metrics import Cluster
from brokerconfig.metrics.gauges import gauge


class _User(NamedTuple):
    rotated_at: float
    due_at: float
    """When the next rotation should begin, or the present one end. Both times are infinite for never."""
    lag: int

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> "_User":
        status = body.get("status") or {}
        rotated_at, due_at = _seconds(status.get("rotatedAt")), _seconds(status.get("overlapEndsAt"))
        with contextlib.suppress(ValueError):
            if every := (body["spec"].get("rotation") or {}).get("every"):
                due_at = min(due_at, rotated_at + parse_duration(every).total_seconds())
        lags = (group.get("lag") or 0 for group in status.get("groups") or ())
        return cls(rotated_at, due_at, max(lags, default=0))


class UserMetrics:
    def __init__(self) -> None:
        self._users: dict[Cluster, dict[str, _User]] = {}

    def add(self, cluster: Cluster, id: str, body: Mapping[str, Any]) -> None:
        self._users.setdefault(cluster, {})[id] = _User.of(body)

    def remove(self, cluster: Cluster, id: str) -> None:
        del self._users[cluster][id]
        if not self._users[cluster]:
            del self._users[cluster]

    def collect(self, clusters: Iterable[Cluster], now: float) -> Iterator[Metric]:
        age = gauge("oldest_password_age_seconds", "The longest that a Secret has had the same login.")
        overdue = gauge("overdue_rotations", "BrokerUsers whose rotation should have begun or ended.")
        lag = gauge("largest_group_lag", "Unread messages of the declared group that is furthest behind.")
        for cluster in clusters:
            users = self._users.get(cluster, {}).values()
            age.add_metric(cluster, now - min([now, *(user.rotated_at for user in users)]))
            overdue.add_metric(cluster, sum(user.due_at < now for user in users))
            lag.add_metric(cluster, max((user.lag for user in users), default=0))
        yield from (age, overdue, lag)


def _seconds(time: str | None) -> float:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except ValueError:
        return math.inf
