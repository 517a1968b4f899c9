from datetime import UTC, datetime, timedelta

import pytest

from brokerconfig.metrics.status_metrics import StatusMetrics
from tests.unit.metrics.figures import figures
from tests.unit.metrics.test_status_metrics import ORDERS, body, cluster, everything

DAY = 86_400


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(every=None, of="orders", **status):
    return body({"clusterRef": {"name": of, "namespace": "shop"}, "rotation": {"every": every}}, **status)


def watching(*users):
    status_metrics = StatusMetrics()
    status_metrics.observe("BrokerCluster", *ORDERS, cluster())
    for number, seen in enumerate(users):
        status_metrics.observe("BrokerUser", "pay", f"user-{number}", seen)
    return status_metrics


@pytest.mark.parametrize(
    ("seen", "overdue"),
    [
        (user("90d", rotatedAt=ago(91)), 1),
        (user("90d", rotatedAt=ago(89)), 0),
        (user(rotatedAt=ago(900)), 0),
        (user(rotatedAt=ago(2), overlapEndsAt=ago(1)), 1),
        (user("90d", rotatedAt=ago(0), overlapEndsAt=ago(-1)), 0),
        (user("90d"), 0),
        (user("often", rotatedAt=ago(91)), 0),
        (user("90d", rotatedAt="yesterday"), 0),
    ],
)
def test_a_rotation_is_overdue_once_it_should_have_begun_or_ended(seen, overdue):
    assert figures(watching(seen), "overdue_rotations") == {ORDERS: overdue}


def test_the_worst_user_gives_the_figure_until_it_goes():
    groups = [{"name": "a", "lag": 7}, {"name": "b", "lag": 70}, {"name": "c"}]
    status_metrics = watching(user(rotatedAt=ago(30), groups=groups), user(rotatedAt=ago(3)), user())

    def worst():
        age = figures(status_metrics, "oldest_password_age_seconds")[ORDERS]
        return round(age / DAY), figures(status_metrics, "largest_group_lag")[ORDERS]

    assert worst() == (30, 70)
    status_metrics.observe("BrokerUser", "pay", "user-0", None)
    assert worst() == (3, 0)


def test_no_name_of_a_tenants_adds_a_series():
    def series_with(count):
        users = [
            user(of=of, username=f"u{number}", groups=[{"name": f"g{number}", "lag": 1}])
            for number in range(count)
            for of in ("orders", f"typo-{number}")
        ]
        return set(everything(watching(*users)))

    assert series_with(1) == series_with(50)
