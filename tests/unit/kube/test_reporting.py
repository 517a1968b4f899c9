from datetime import UTC, datetime

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.problems import Event
from brokerconfig.kube import reporting
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import QUEUE_POLICIES
from brokerconfig.metrics.activity import Activity
from tests.unit.metrics.figures import figures


class Refusing:
    async def create(self, *_):
        raise KubeError("the quota for Events is used up")


async def test_a_teams_queue_counts_for_its_cluster_even_if_the_event_is_refused(monkeypatch):
    activity = Activity()
    activity.open(("shop", "orders"))
    monkeypatch.setattr(reporting, "ACTIVITY", activity)
    policy = PolicyManifest("team", "audit", {"clusterRef": {"name": "orders", "namespace": "shop"}})
    notes = [Event("QueueCreated", ""), Event("Applied", "")]

    await reporting.Reporter(Refusing(), Cache()).events(QUEUE_POLICIES, policy, notes, datetime.now(UTC))

    assert figures(activity, "queue_updates_total") == {("shop", "orders"): 1}
