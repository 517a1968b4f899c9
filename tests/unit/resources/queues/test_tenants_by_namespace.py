from brokerconfig.config.clusters import read_cluster
from brokerconfig.resources.queues.context import QueueContext
from tests.unit.specs import cluster


def test_a_namespace_loses_its_grant_with_its_label():
    grant = {"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": ["pay.*"]}
    tenants = QueueContext.of(read_cluster(cluster(queueAccess=[grant])), []).tenants

    grants = [tenants.of("pay", labels).grant for labels in ({"team": "pay"}, {"team": "hr"}, {}, None)]

    assert [(grant.queues, grant.is_certain) for grant in grants] == [
        (("pay.*",), True),
        ((), True),
        ((), True),
        (("pay.*",), False),
    ]
