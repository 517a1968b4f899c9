"""Apache's own exporter, as the chart turns it on."""

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.cluster import TRAFFIC, installed
from tests.e2e.scraping import scrape, values


def test_brokers_and_controllers_are_scraped(sandbox):  # noqa: F811
    chosen = {"metrics": {"enabled": True}, "groups": [{"name": "a"}], "controllers": {"replicas": 1}}
    with installed(sandbox, "rocketmq-metrics", "rocketmq", **chosen) as cluster:

        def with_messages():
            scraped = scrape(cluster.namespace)
            samples = [sample for found in scraped.values() for sample in found]
            return sum(values(samples, "rocketmq_messages_in_total", topic=TRAFFIC)) and scraped

        scraped = wait_for("messages to be counted", with_messages, interval=1)

    assert sorted(scraped) == ["orders-a-0", "orders-a-1", "orders-controller-0"]
    assert all(scraped.values())
