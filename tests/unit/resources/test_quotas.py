import pytest

from brokerconfig.config.merging import Tie
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.live import ConfigChange
from tests.unit.brokers.passes import Passes, said
from tests.unit.specs import cluster, desired, override

RATE = "producer_byte_rate"
SLOT = ("user=app", RATE)
QUOTA = override("app", {RATE: "1Ki"}, {"client": {"user": "app"}})


def test_a_quota_is_set_once_and_only_it_is_removed():
    passes = Passes(cluster(), QUOTA).boot()
    held = {SLOT: 1024.0, ("user=app", "request_percentage"): 50.0, ("user=other", RATE): 1.0}

    assert passes.run().actions.quotas == [ConfigChange(*SLOT, 1024)]
    assert passes.run(quotas=held).actions.quotas == []
    passes.overrides.clear()
    assert passes.run(quotas=held).actions.quotas == [ConfigChange(*SLOT, None)]
    assert passes.run().actions.ledger.quotas == ()


@pytest.mark.parametrize(
    ("drift", "repairs", "reports"),
    [({}, True, False), ({"policy": "Report"}, False, True), ({"ignore": ["*_rate"]}, False, False)],
)
def test_a_quota_follows_the_drift_policy(drift, repairs, reports):
    passes = Passes(cluster(drift=drift), QUOTA).boot()
    passes.run(quotas={SLOT: 1024.0})

    planned = passes.run(quotas={SLOT: 5.0})

    assert bool(planned.actions.quotas) is repairs
    assert (f"Drifted: someone changed {RATE} of user=app" in said(planned)) is reports


def test_a_quota_that_cannot_be_read_is_not_forgotten():
    passes = Passes(cluster(), QUOTA).boot()
    passes.overrides.clear()

    planned = passes.run(quotas="no broker answers")

    assert said(planned) == ["BrokerUnreachable: quotas cannot be read: no broker answers"]
    assert len(planned.actions.ledger.quotas) == 1


def test_two_quotas_for_one_client_tie_like_other_overrides():
    result = desired(cluster(), QUOTA, override("later", {RATE: 9}, {"client": {"user": "app"}}))

    assert result.quotas == {SLOT: 1024}
    assert result.overrides["later"].ties == {Tie("later", "app", RATE)}


@pytest.mark.parametrize(
    ("client", "config", "fault"),
    [
        ({}, {}, "needs a user, a client id, both, or else an ip alone"),
        ({"user": "a", "ip": "10.0.0.1"}, {}, "an ip alone"),
        ({"user": "a", "defaultUser": True}, {}, "both a name and its default"),
        ({"ip": "example.org"}, {}, "is not an IP address"),
        ({"ip": "10.0.0.1"}, {RATE: 1}, "use one of connection_creation_rate"),
        ({"defaultClientId": True}, {RATE: 0}, "spec.config.producer_byte_rate"),
    ],
)
def test_a_mistake_in_a_quota_is_named(client, config, fault):
    (found,) = desired(cluster(), override("x", config, {"client": client})).overrides["x"].faults

    assert fault in str(found)


@pytest.mark.parametrize("name", [None, "<default>", "CN=a,O=b&clientId=c", "50% é"])
def test_a_client_is_the_same_after_being_written_down(name):
    client = QuotaEntity((("user", name), ("clientId", None)))

    assert QuotaEntity.parse(str(client)) == client
