"""What the status and admission say of a value that the brokers never took."""

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from brokerconfig.api.base import Manifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.config import overrides
from brokerconfig.engines.discards import Loss
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.resources import BROKER_OVERRIDES
from brokerconfig.state.store import load_ledger
from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario
from tests.unit import specs
from tests.unit.specs import siblings_of

AGE = "log.retention.ms"
UNREAD = [Loss("pay", 1000, 1000, 1000, ("billing",))]


class Secrets:
    def __init__(self, world):
        self._store = world.store

    async def get(self, resource, namespace, name):
        return self._store.get(resource, name)


async def warnings(world, config, override=None):
    """Those of an edit that leaves the cluster, or that override, with this config."""
    cluster = Manifest.of(world.cluster())
    ledger = (await load_ledger(Secrets(world), ClusterKey(cluster.namespace, cluster.name))).ledger
    stored = [Manifest.of(world.store.get(BROKER_OVERRIDES, override))] if override else []
    siblings = siblings_of(cluster, stored, ledger=ledger)
    if override:
        return list(map(str, judge_override(specs.override(override, config), siblings).warnings))
    edited = Manifest(cluster.namespace, cluster.name, {**cluster.spec, "config": config})
    return list(map(str, judge_cluster(edited, cluster, siblings).warnings))


def stop(world, config, override):
    world.kafka.losses = UNREAD
    if override:
        world.override(override, config)
    else:
        world.configure(config)


@pytest.mark.parametrize("override", [None, "tuning"])
@pytest.mark.parametrize(
    ("config", "reason"),
    [({AGE: 30_000}, "WouldDiscard"), (keys.REFUSED, "Rejected"), (keys.TURNS_CLIENTS_AWAY, "RolledBack")],
)
@scenario
async def test_reverting_a_value_that_never_ran_changes_nothing(world, config, reason, override):
    stop(world, config, override)
    await world.until(lambda: world.reason(override) == reason)
    await world.wait(20)

    (key,) = config
    assert await warnings(world, {}, override) == [
        f"no change: {key} goes back to the value that is running (3 brokers)"
    ]


@pytest.mark.parametrize("override", [None, "tuning"])
@scenario
async def test_a_longer_retention_than_the_held_one_is_judged_by_the_one_that_runs(world, override):
    stop(world, {AGE: 30_000}, override)
    await world.until(lambda: world.reason(override) == "WouldDiscard")
    discard, live = await warnings(world, {AGE: 60_000}, override)
    assert live == f"live: {AGE} 7d -> 1m (3 brokers)"

    stop(world, {AGE: 60_000}, override)
    await world.until(lambda: "-> 1m is held" in world.message(override))
    assert discard.endswith(f"discard={world.status(override)['discard']['token']}")


@pytest.mark.parametrize(
    ("config", "state"), [(keys.REFUSED, "Rejected"), (keys.TURNS_CLIENTS_AWAY, "RolledBack")]
)
@scenario
async def test_no_broker_is_applying_a_value_that_was_stopped(world, config, state):
    world.configure(config)
    await world.until(state)
    await world.wait(20)
    assert (world.brokers(), world.brokers("pendingKeys")) == ([state] * 3, [list(config)] * 3)


@scenario
async def test_no_broker_is_applying_while_the_cluster_is_suspended(world):
    world.edit({"suspend": True})
    world.configure({"compression.type": "zstd"})
    await world.until("Suspended")
    assert world.brokers() == ["Held"] * 3


@pytest.mark.parametrize("expires_first", [False, True])
@scenario
async def test_an_expired_override_does_not_share_the_fault_of_its_cluster(world, expires_first):
    world.override("busy", {"compression.type": "zstd"}, lasts=30)
    await world.until(lambda: world.reason("busy") == ("Expired" if expires_first else "Applied"))
    world.configure({"num.io.thread": 1})
    await world.wait(60)
    assert (world.reason(), world.reason("busy")) == ("InvalidConfig", "Expired")
    assert world.running("compression.type") == ["producer"] * 3


@scenario
async def test_an_expired_override_is_not_invalid_under_a_stricter_release(world, monkeypatch):
    def stricter(layer, catalog, expires):
        yield Finding("spec.config.compression.type", "is refused now", ("compression.type",))

    monkeypatch.setattr(overrides, "_check_keys", stricter)
    world.override("busy", {"compression.type": "zstd"}, lasts=30)
    await world.until(lambda: world.reason("busy") == "InvalidConfig")
    await world.wait(90)
    assert (world.reason(), world.reason("busy")) == ("Applied", "Expired")


@pytest.mark.parametrize(
    ("key", "value", "change"),
    [
        ("num.io.threads", 64, "64 -> 8"),
        ("max.connections", 500, "500 -> 2147483647"),
        (AGE, 7_776_000_000, "90d -> 7d"),
    ],
)
@scenario
async def test_reverting_a_value_that_runs_is_a_live_change(world, key, value, change):
    world.configure({key: value})
    await world.until("Applied")
    assert (await warnings(world, {}))[-1] == f"live: {key} {change} (3 brokers)"


@scenario
async def test_reverting_a_value_on_trial_changes_the_broker_that_tries_it(world):
    world.configure({"message.max.bytes": 50000})
    await world.wait(3)
    assert world.running("message.max.bytes").count("50000") == 1
    assert "live: message.max.bytes 50k -> 1048588 (1 broker)" in await warnings(world, {})
