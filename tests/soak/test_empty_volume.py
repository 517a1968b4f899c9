from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.conftest import kafka, shared_cluster  # noqa: F401


def test_a_voter_whose_disk_is_replaced_is_reported_and_rejoins(kafka):  # noqa: F811
    kafka.kubectl("delete", "pvc", "data-orders-1", "--wait=false")
    kafka.kubectl("delete", "pod", "orders-1")

    kafka.await_condition("Reconciling", saying="orders-1 came back with an empty volume")
    kafka.await_applied()

    assert kafka.event_messages("EmptyVolume") == ["orders-1 came back with an empty volume"]
    kafka.assert_nothing_lost()
