from tests.unit.brokers.passes import NAMES, Passes, said
from tests.unit.specs import cluster

PASSWORD = "listener.name.apps.ssl.keystore.password"
LOCATION = "listener.name.apps.ssl.keystore.location"
STORE = {LOCATION: "/old", PASSWORD: {"secretKeyRef": {"name": "tls", "key": "password"}}}


def booted():
    return Passes(cluster(STORE), tls={"password": "old"}).boot()


def stores(passes):
    """The location and the password that each pod would start with."""
    found = []
    for name in NAMES:
        lines = dict(
            line.split("=", 1) for line in passes.files[f"{name}.properties"].splitlines() if "=" in line
        )
        entry = lines.get(PASSWORD, "").rpartition(":")[2].rstrip("}")
        found.append((lines.get(LOCATION), passes.delivered.get(entry, b"").decode()))
    return found


def move_the_store(passes):
    passes.manifest = cluster({**STORE, LOCATION: "/new"})
    passes.put_secret("tls", password="new")
    return passes.run()


def test_a_password_alone_is_sent_live_and_enters_no_file_before_it_runs():
    passes = booted()

    passes.put_secret("tls", password="new")
    planned = passes.run()

    assert ([change.scope for change in planned.actions.config_changes], planned.actions.to_evict) == (
        NAMES,
        [],
    )
    assert stores(passes) == [("/old", "old")] * 3


def test_a_store_and_its_password_change_together_at_each_pods_restart():
    passes = booted()

    planned = move_the_store(passes)

    assert planned.actions.config_changes == []
    assert stores(passes) == [("/new", "new"), ("/old", "old"), ("/old", "old")]


def test_a_removed_password_stays_with_its_store_until_the_restart_even_if_the_pod_dies():
    passes = booted()

    passes.manifest = cluster(rollout={"approval": "Manual"})
    assert passes.run().actions.config_changes == []
    del passes.reports["orders-1"]
    passes.run()

    assert stores(passes) == [("/old", "old")] * 3


def test_a_rollback_restores_the_password_with_the_store():
    passes = booted()
    move_the_store(passes)

    del passes.reports["orders-0"]
    passes.pods["orders-0"] = {"uid": "second", "ready": False, "crashing": True}
    planned = passes.run()

    assert said(planned)[0].startswith("RolledBack")
    assert stores(passes) == [("/old", "old")] * 3
