from datetime import timedelta

from brokerconfig.engines.certificates import fingerprints_in
from tests.certificates import Authority
from tests.unit.brokers.passes import NAMES, Passes, said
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


def renewed():
    """The brokers have been told to reload a new certificate. Also returns both fingerprints."""
    authority = Authority()
    old, new = authority.issue("orders"), authority.issue("orders")
    passes = Passes(cluster(TLS, reloadOn=["tls"]), tls=old).boot()
    passes.put_secret("tls", **new)
    passes.run()
    passes.run()
    passes.now += timedelta(seconds=20)
    passes.run(reloaded=dict.fromkeys(NAMES, passes.now))
    return passes, *(fingerprints_in([issued["tls.crt"].encode()])[0] for issued in (old, new))


def serving(*fingerprints):
    return {name: {"SSL": served} for name, served in zip(NAMES, fingerprints, strict=True)}


def test_a_broker_that_serves_the_old_certificate_is_reloaded_again_and_then_reported():
    passes, old, new = renewed()
    assert passes.ledger.replaced_certificates == (old,)

    passes.now += timedelta(seconds=15)
    planned = passes.run(certificates=serving(new, old, new))
    assert [node.name for node in planned.actions.reloads] == ["orders-1"]
    assert said(planned) == ["Applying: reloading mounted files on orders-1"]

    passes.now += timedelta(minutes=2)
    assert said(passes.run(certificates=serving(new, old, new))) == [
        "Shadowed: the old certificate is still served on listener SSL of orders-1, which did not take the "
        "new one while running; if the Secret is right, run: brokerconfig restart orders"
    ]

    assert said(passes.run(certificates=serving(new, new, new))) == []
    assert passes.ledger.replaced_certificates == ()


def test_a_listener_with_a_certificate_from_elsewhere_holds_nothing_up():
    passes, _, _ = renewed()

    assert said(passes.run(certificates=serving("other", "other", "other"))) == []
