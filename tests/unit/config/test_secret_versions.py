import re

from brokerconfig.config.secret_versions import redact
from brokerconfig.state.ledger import Ledger
from tests.unit.brokers.passes import NAMES, Passes, said
from tests.unit.specs import cluster, desired, override

KEY = "ssl.key.password"
FROM_SECRET = {"secretKeyRef": {"name": "tls", "key": "password"}}


def booted():
    return Passes(cluster({KEY: FROM_SECRET}), tls={"password": "first-canary"}).boot()


def resolved(passes):
    """What each pod would get, were it to start now."""
    entries = (re.search(rf"{KEY}=.*:(\w+)}}", passes.files[f"{name}.properties"])[1] for name in NAMES)
    return [passes.delivered[entry].decode() for entry in entries]


def test_a_value_reaches_the_pods_but_no_file():
    passes = booted()

    assert resolved(passes) == ["first-canary"] * 3
    assert "canary" not in str(passes.files)


def test_each_pod_keeps_its_old_value_until_its_restart():
    passes = booted()

    passes.put_secret("tls", password="second-canary")
    planned = passes.run()

    assert [pod.name for pod in planned.actions.to_evict] == ["orders-0"]
    assert resolved(passes) == ["second-canary", "first-canary", "first-canary"]


def test_a_write_that_keeps_the_value_changes_nothing():
    passes = booted()
    before = passes.ledger

    passes.put_secret("tls", password="first-canary", other="new")

    assert passes.run().actions.ledger == before


def test_losing_the_ledger_restarts_nobody():
    passes = booted()
    passes.put_secret("tls", password="first-canary")

    passes.ledger = Ledger()
    planned = passes.run()

    assert (said(planned), planned.actions.to_evict) == ([], [])


def test_a_deleted_pool_secret_is_rebuilt_with_the_old_value_too():
    passes = booted()
    passes.put_secret("tls", password="second-canary")
    passes.run()

    passes.delivered = {}
    passes.run()

    assert resolved(passes) == ["second-canary", "first-canary", "first-canary"]


def test_a_secret_that_goes_missing_is_named_and_its_last_value_stays():
    passes = booted()

    passes.secrets.clear()
    planned = passes.run()

    assert said(planned)[0].startswith("WaitingForSecret: Secret tls does not exist, or lacks the label")
    assert (planned.actions.to_evict, resolved(passes)) == ([], ["first-canary"] * 3)


def test_no_file_is_written_before_the_secret_has_the_key():
    planned = Passes(cluster({KEY: FROM_SECRET}), tls={"other": "x"}).run()

    assert (said(planned), planned.actions) == (
        ["WaitingForSecret: Secret tls has nothing under the key password"],
        None,
    )


def test_an_override_whose_secret_was_never_there_stalls_alone():
    planned = Passes(cluster(), override("secret", {KEY: FROM_SECRET})).boot().run()

    assert said(planned) == []
    assert "Secret tls does not exist" in planned.desired.overrides["secret"].faults[0].message


def test_a_secret_cannot_be_put_where_a_broker_would_show_it():
    for value in (FROM_SECRET, "${brokerconfig:/etc/brokerconfig-secrets:abc}"):
        assert [fault.path for fault in desired(cluster({"broker.rack": value})).faults] == [
            "spec.config.broker.rack"
        ]


def test_a_value_and_its_parts_are_blanked_out_of_what_a_broker_says():
    passes = Passes(
        cluster({KEY: FROM_SECRET}), tls={"password": 'Module required pw="tiger#hunter2222";'}
    ).boot()

    assert (
        redact(passes.ledger, "no value for 'tiger#hunter2222', or 'hunter2222'")
        == "no value for '***', or '***'"
    )


def test_a_rotation_that_waits_outlasts_the_ledger():
    passes = Passes(
        cluster({KEY: FROM_SECRET}, rollout={"approval": "Manual"}), tls={"password": "old"}
    ).boot()
    passes.put_secret("tls", password="new")
    passes.run()

    passes.ledger = Ledger()

    assert said(passes.run())[0].startswith("AwaitingApproval")
    assert resolved(passes) == ["old"] * 3


def test_a_new_secret_that_is_not_there_holds_restarts_but_no_live_key():
    passes = Passes(cluster()).boot()

    passes.manifest = cluster({KEY: FROM_SECRET, "num.io.threads": 9, "num.partitions": 2})
    planned = passes.run()

    assert {problem.reason for problem in planned.problems} == {"WaitingForSecret", "Applying"}
    assert ([change.key for change in planned.actions.config_changes], planned.actions.to_evict) == (
        ["num.io.threads"],
        [],
    )


def test_a_long_error_is_cut_only_after_the_value_is_blanked_out():
    assert "canar" not in redact(booted().ledger, "x" * 389 + "first-canary")
