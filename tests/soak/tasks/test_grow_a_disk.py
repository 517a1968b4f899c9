"""docs/tasks/grow-a-disk.md, under a producer."""

from devtools.waiting import wait_for
from tests.e2e.kafka.conftest import VALUES

LARGER = {**VALUES, "main": {"storage": {"size": "20Gi"}}}


def sizes(kafka):
    return [
        claim["status"].get("capacity", {}).get("storage") for claim in kafka.namespace.get("pvc")["items"]
    ]


def test_the_claims_grow_and_no_broker_restarts(kafka, open_page):
    page, before = open_page("grow-a-disk.md"), kafka.release.instances()
    refusal = kafka.release.helm(LARGER, check=False)
    assert "updates to statefulset spec" in refusal.stderr

    page.follow("allowVolumeExpansion")
    page.follow("patch pvc")
    page.follow("--cascade=orphan")
    page.follow("volumeClaimTemplates")
    page.assert_finished()

    assert sizes(kafka) == ["20Gi"] * 3
    kafka.assert_nothing_lost()
    assert kafka.traffic.tally().failed == 0
    assert kafka.release.instances() == before


def test_the_new_stateful_set_owns_the_pods_and_gives_a_new_broker_the_new_size(kafka):
    kafka.restart_by_hand("orders-1")
    kafka.release.helm({**LARGER, "main": {**LARGER["main"], "replicas": 4}}, "--wait")

    wait_for("a fourth claim", lambda: sizes(kafka) == ["20Gi"] * 4)
    kafka.assert_nothing_lost()
    assert kafka.event_messages("Restarted") == []
