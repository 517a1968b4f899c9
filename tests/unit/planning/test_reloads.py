from datetime import timedelta

from tests.unit.planning.passes import NAMES, Passes, said
from tests.unit.specs import cluster

TLS = {
    "security.inter.broker.protocol": "SSL",
    "listener.security.protocol.map": "SSL:SSL,CONTROLLER:PLAINTEXT",
    "ssl.keystore.location": "/tls/store.pem",
}


def booted():
    return Passes(cluster(TLS, reloadOn=["tls"]), tls={"pem": "one"}).boot()


def test_a_secret_as_it_was_at_the_first_boot_reloads_nothing():
    passes = booted()

    passes.now += timedelta(minutes=5)

    assert passes.run().actions.reloads == {}


def test_a_changed_secret_is_reloaded_until_that_has_been_done_late_enough():
    passes = booted()
    passes.put_secret("tls", pem="two")
    assert list(passes.run().actions.file_hashes) == NAMES

    # However long the annotations took to be written, the kubelet gets its time after them.
    passes.now += timedelta(minutes=5)
    assert passes.run().actions.reloads == {}

    passes.now += timedelta(seconds=20)
    planned = passes.run()
    assert (
        list(planned.actions.reloads.values())
        == [{"listener.name.ssl.ssl.keystore.location": "/tls/store.pem"}] * 3
    )
    assert said(planned) == ["Applying: reloading mounted files on orders-0, orders-1, orders-2"]

    planned = passes.run(reloaded=dict.fromkeys(NAMES, passes.now))
    assert (planned.actions.reloads, said(planned), planned.actions.to_evict) == ({}, [], [])
