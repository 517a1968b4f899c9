import base64
import gzip
import json

import pytest

from brokerconfig.config.merging import Tie
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.kube.resources import BROKER_OVERRIDES, SECRETS
from tests.simulation import clock
from tests.simulation.kafka.quotas import REFUSED
from tests.simulation.link import Mishap, Trap
from tests.simulation.scenarios import scenario
from tests.unit.specs import cluster, desired, override

RATE = "producer_byte_rate"
APP = "user=app"
SLOT = (APP, RATE)
QUOTA = override("app", {RATE: "1Ki"}, {"client": {"user": "app"}})
LEDGER = "orders-state-quotas"


def declare(world, rate, name="app", **fields):
    spec = {"clusterRef": {"name": "orders"}, "target": {"client": {"user": "app"}}, "config": {RATE: rate}}
    if existing := world.store.get(BROKER_OVERRIDES, name):
        world.store.replace(BROKER_OVERRIDES, {**existing, "spec": spec | fields})
    else:
        world.store.create(BROKER_OVERRIDES, {"metadata": {"name": name}, "spec": spec | fields})


async def with_quota(world, **spec):
    world.quotas = {}
    restart(world)
    world.edit(spec)
    declare(world, 1024)
    await reaches(world, "Applied")


async def reaches(world, reason, name="app"):
    await world.until(lambda: world.reason(name) == reason, within=40)


def rate(world):
    return world.quotas.get(APP, {}).get(RATE)


def restart(world):
    world.replicas[0].stop()
    world.start_operator()


@scenario
async def test_a_quota_is_set_once_and_only_it_is_removed(world):
    await with_quota(world)
    others = {APP: {"request_percentage": 50.0}, "user=other": {RATE: 1.0}}
    world.quotas |= {**others, APP: world.quotas[APP] | others[APP]}
    assert (rate(world), world.message("app")) == (1024, f"applied to {APP}")
    await world.wait(1)
    assert await world.stays_quiet()

    world.delete_override("app")
    await world.wait(2)

    assert world.quotas == others
    assert world.events("LiveKeyApplied")[-2:] == [
        f"{RATE} was set to 1024 on {APP}, with no restart",
        f"{RATE} was unset on {APP}, with no restart",
    ]
    assert world.reason() == "Applied"
    assert await world.stays_quiet()


@scenario
async def test_nothing_reads_applied_before_the_brokers_show_the_quota(world):
    await with_quota(world)
    world.traps.append(Trap(Mishap.IS_SLOW, "alter quotas", seconds=3))
    declare(world, 2048)

    await world.wait(2)
    assert (world.reason("app"), world.reason(), rate(world)) == ("Applying", "Applying", 1024)
    await reaches(world, "Applied")
    assert rate(world) == 2048


@pytest.mark.parametrize(
    ("drift", "runs", "reason"),
    [({}, 1024, "Applied"), ({"policy": "Report"}, 5, "Drifted"), ({"ignore": ["*_rate"]}, 5, "Applied")],
)
@scenario
async def test_a_quota_follows_the_drift_policy_and_a_new_operator_writes_nothing(world, drift, runs, reason):
    await with_quota(world, drift=drift)
    world.quotas[APP][RATE] = 5.0

    await world.wait(35)

    assert (rate(world), world.reason("app"), world.reason()) == (runs, reason, reason)
    assert (world.message() == f"someone changed {RATE} of {APP}") is (reason == "Drifted")
    assert len(world.events("DriftRepaired")) == (runs == 1024)
    restart(world)
    assert await world.stays_quiet()


@scenario
async def test_a_refused_quota_stalls_only_its_override_and_not_its_next_value(world):
    await with_quota(world)
    declare(world, REFUSED)
    await reaches(world, "Rejected")
    assert (world.message("app"), world.reason()) == (f"{RATE} was refused: unlucky", "Applied")

    world.traps.append(Trap(Mishap.IS_SLOW, "alter quotas", seconds=3))
    declare(world, 2048)
    await world.wait(1)
    assert world.reason("app") == "Applying"


@scenario
async def test_an_expired_quota_falls_back_even_while_the_cluster_is_invalid(world):
    await with_quota(world)
    declare(world, 4096, "burst", priority=1, expiresAt=clock.stamp(clock.now() + 20))
    await reaches(world, "Applied", "burst")
    assert rate(world) == 4096
    world.configure({"num.io.threads": "many"})
    await world.until("InvalidConfig")
    declare(world, 2048)

    await reaches(world, "Expired", "burst")

    assert rate(world) == 1024


@scenario
async def test_suspend_holds_a_quota_back(world):
    await with_quota(world)
    world.edit({"suspend": True})
    declare(world, 2048)

    await reaches(world, "Suspended")
    assert await world.stays_quiet()
    assert rate(world) == 1024
    world.edit({"suspend": False})
    await world.wait(2)
    assert (rate(world), world.reason("app")) == (2048, "Applied")


@scenario
async def test_a_quota_that_cannot_be_read_is_not_forgotten(world):
    await with_quota(world)
    world.quotas["unreadable"] = {}
    world.delete_override("app")

    await world.until("BrokerUnreachable")
    assert world.message() == "quotas cannot be read: no broker answers"
    restart(world)
    del world.quotas["unreadable"]
    await world.until(lambda: rate(world) is None and world.is_applied())


@scenario
async def test_a_damaged_ledger_is_named_and_a_lost_one_removes_nothing(world):
    await with_quota(world)
    world.store.patch(SECRETS, LEDGER, {"data": {"quotas.json.gz": ""}})
    await reaches(world, "LedgerUnreadable")
    assert world.message("app").startswith(f"the Secret {LEDGER} is damaged")

    world.delete_override("app")
    await world.wait(40)
    assert world.reason() == "LedgerUnreadable"
    world.store.delete(SECRETS, LEDGER)
    await world.until("Applied")
    restart(world)
    assert await world.stays_quiet()
    assert rate(world) == 1024


@scenario
async def test_a_restored_ledger_is_read_again_and_its_removals_are_made(world):
    await with_quota(world)
    await world.wait(2)
    good = dict(world.store.get(SECRETS, LEDGER)["data"])
    world.store.patch(SECRETS, LEDGER, {"data": {"quotas.json.gz": ""}})
    await reaches(world, "LedgerUnreadable")
    world.delete_override("app")
    await world.wait(40)

    world.store.patch(SECRETS, LEDGER, {"data": good})

    await world.until(lambda: rate(world) is None and world.is_applied())


def cluster_ledger(world):
    data = world.store.get(SECRETS, "orders-state")["data"]["ledger.json.gz"]
    return json.loads(gzip.decompress(base64.b64decode(data)))


async def as_the_release_left_it(world, **spec):
    await with_quota(world, **spec)
    await world.wait(1)
    world.replicas[0].stop()
    world.store.delete(SECRETS, LEDGER)
    ledger = cluster_ledger(world) | {"quotas": [{"client": APP, "key": RATE, "applied": 1024}]}
    data = base64.b64encode(gzip.compress(json.dumps(ledger).encode())).decode()
    world.store.patch(SECRETS, "orders-state", {"data": {"ledger.json.gz": data}})


@pytest.mark.parametrize("skip", range(4))
@pytest.mark.parametrize(
    "mishap", [Mishap.KILLED_BEFORE, Mishap.KILLED_AFTER, Mishap.LANDS_LATE, Mishap.DEPOSED]
)
@scenario
async def test_a_quota_that_the_release_set_is_removed_wherever_the_upgrade_is_cut(world, mishap, skip):
    await as_the_release_left_it(world)
    world.delete_override("app")
    world.traps.append(Trap(mishap, skip=skip))

    world.start_operator()
    await world.wait(40)

    assert (world.traps, world.quotas, cluster_ledger(world)["quotas"]) == ([], {}, [])
    world.quotas[APP] = {RATE: 7.0}
    restart(world)
    assert await world.stays_quiet()


@scenario
async def test_a_ledger_that_cannot_be_created_at_the_upgrade_is_named_and_tried_again(world):
    await as_the_release_left_it(world)
    world.delete_override("app")
    world.traps += [Trap(Mishap.FAILS, "create Secret") for _ in range(100)]

    world.start_operator()
    await world.wait(60)

    assert world.reason() == "Applying"
    assert world.message().startswith("the ledger of quotas cannot be written")
    world.traps.clear()
    await world.until(lambda: rate(world) is None and world.is_applied(), within=40)


@scenario
async def test_an_upgrade_under_suspend_still_reports_the_removal_that_waits(world):
    await as_the_release_left_it(world)
    world.edit({"suspend": True})
    world.delete_override("app")

    world.start_operator()
    await world.wait(60)

    assert (world.reason(), rate(world)) == ("Suspended", 1024)


@scenario
async def test_an_upgrade_remembers_that_a_quota_was_applied(world):
    await as_the_release_left_it(world, drift={"policy": "Report"})
    world.quotas[APP][RATE] = 5.0

    world.start_operator()

    await reaches(world, "Drifted")
    assert rate(world) == 5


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
