def test_a_voter_whose_disk_is_replaced_is_reported_and_rejoins(kafka):
    kafka.kubectl("delete", "pvc", "data-orders-1", "--wait=false")
    kafka.kubectl("delete", "pod", "orders-1")

    kafka.await_condition("Reconciling", saying="orders-1 came back with an empty volume")
    kafka.await_applied()

    assert kafka.event_messages("EmptyVolume") == ["orders-1 came back with an empty volume"]
    kafka.assert_nothing_lost()
