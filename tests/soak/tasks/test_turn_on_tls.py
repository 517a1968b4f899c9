"""docs/tasks/turn-on-tls.md, with a producer at work in each of its three rolls."""

import pytest

from devtools.driving.tools import CLIENT_CONFIG, Tools
from devtools.driving.traffic import Traffic
from tests.certificates import Authority
from tests.e2e.kafka.conftest import VALUES


def client_of_the_page(kafka, properties):
    """Kafka's tools with the page's settings, and its bootstrap servers."""
    settings = dict(line.split("=") for line in properties.splitlines() if not line.startswith("#"))

    class Moved(Tools):
        bootstrap = settings["bootstrap.servers"]

    kafka.tools.write(CLIENT_CONFIG, properties.replace("/etc/kafka-tls/", "/tmp/"))
    return Moved(kafka.release)


def assert_no_outage(traffic):
    traffic.await_progress()
    tally = traffic.tally()
    assert tally.acknowledged > 0
    assert (tally.failed, tally.lost) == (0, 0)


@pytest.mark.timeout(1800)
def test_tls_is_refused_in_one_step_and_works_in_three(kafka, folder, open_page):
    def roll():
        before = kafka.release.instances()
        page.follow("helm upgrade")
        after = kafka.release.instances()
        assert all(after[pod][0] != before[pod][0] for pod in kafka.brokers)

    page, authority = open_page("turn-on-tls.md"), Authority()
    issued = authority.issue("orders.kafka.svc", "*.orders.kafka.svc")
    for name in ("ca.crt", "tls.crt", "tls.key"):
        (folder / name).write_text(issued[name])
    page.follow("create secret")
    refusal = kafka.release.helm({**VALUES, "tls": {"secretName": "orders-tls"}}, check=False)
    assert refusal.returncode
    assert "would split the cluster in mid-roll" in refusal.stderr

    roll()
    assert "payments" in page.follow("kafka-topics.sh").split()
    kafka.tools.run("kafka-topics", "--create", "--topic=refunds", "--partitions=3", "--replication-factor=3")
    kafka.tools.write("/tmp/ca.crt", authority.certificate)
    moved = Traffic(client_of_the_page(kafka, (folder / "client.properties").read_text()), "refunds")
    moved.start()

    roll()
    # The plain producer has worked until now. What it wrote is read over TLS.
    assert_no_outage(Traffic(moved.tools, kafka.traffic.topic))
    kafka.traffic.stop()

    roll()
    page.assert_finished()
    assert_no_outage(moved)
    assert all("PLAINTEXT://" not in kafka.file_of(pod) for pod in kafka.brokers)
    assert kafka.event_messages("RollingBack") == []
    assert len(kafka.event_messages("Restarted")) == 3 * len(kafka.brokers)
