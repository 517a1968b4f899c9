import pytest

from brokerconfig.kube.resources import BROKER_OVERRIDES
from tests.unit.resources.users.scenarios import (
    declare,
    external,
    reaches,
    with_users,
)

RATE = "producer_byte_rate"


def rates(world):
    return {client.removeprefix("user="): values[RATE] for client, values in world.quotas.items()}


def override(world, user, rate):
    spec = {"clusterRef": {"name": "orders"}, "target": {"client": {"user": user}}, "config": {RATE: rate}}
    world.store.create(BROKER_OVERRIDES, {"metadata": {"name": "rate", "namespace": "shop"}, "spec": spec})


@pytest.mark.parametrize(
    "default", ["user=<default>", "clientId=<default>", "user=<default>&clientId=<default>"]
)
@with_users
async def test_a_tenant_cannot_beat_a_default_quota(world, default):
    await declare(world, "billing", {"quotas": {RATE: 2000}})
    await declare(world, "shop", {"quotas": {RATE: 2000}})
    world.quotas[default] = {RATE: 1000.0}
    await reaches(world, "billing", "NotPermitted", "set it to 1000 or less")
    assert world.quotas.keys() == {default, "user=shop"}
    await declare(world, "billing", {"quotas": {RATE: 1000}})
    assert rates(world)["pay.billing"] == 1000


@with_users
async def test_an_override_wins_and_a_rotation_does_not_evade_it(world):
    await declare(world, "billing", {"quotas": {RATE: 2000}})
    override(world, "pay.billing", 500)
    await reaches(world, "billing", "NotPermitted", "has set 500")
    world.rotate("billing")
    await world.wait(2)
    assert rates(world) == {"pay.billing": 500, "pay.billing_alt": 500}
    assert await world.stays_quiet()
    world.store.delete(BROKER_OVERRIDES, "rate")
    await reaches(world, "billing")
    assert rates(world) == {"pay.billing": 2000, "pay.billing_alt": 2000}


@with_users
async def test_a_quota_that_was_set_by_hand_binds_a_tenant_and_stays(world):
    world.quotas["user=pay.billing"] = {RATE: 500.0}
    await declare(world, "billing", {"quotas": {RATE: 2000}}, reason="NotPermitted")
    world.rotate("billing")
    await world.wait(2)
    assert rates(world) == {"pay.billing": 500, "pay.billing_alt": 500}
    world.delete_user("billing")
    await world.wait(2)
    assert rates(world) == {"pay.billing": 500}


@with_users
async def test_a_refused_quota_is_reported(world):
    await declare(world, "shop", {"quotas": {RATE: 1313}}, reason="Rejected", saying="unlucky")


@with_users
async def test_a_rotation_keeps_a_quota_for_the_users_client_ids(world):
    await declare(world, "billing")
    world.quotas["user=pay.billing&clientId=<default>"] = {RATE: 500.0}
    world.rotate("billing")
    await world.wait(2)
    assert world.quotas["user=pay.billing_alt&clientId=<default>"] == {RATE: 500}
    world.delete_user("billing")
    await world.wait(2)
    assert list(world.quotas) == ["user=pay.billing&clientId=<default>"]


@with_users
async def test_a_tenants_quota_that_the_owner_lowers_by_hand_stays_low(world):
    await declare(world, "billing", {"quotas": {RATE: 2000}})
    world.quotas["user=pay.billing"] = {RATE: 500.0}
    await reaches(world, "billing", "NotPermitted", "has set 500")
    assert rates(world) == {"pay.billing": 500}


@with_users
async def test_a_tenant_cannot_throttle_a_principal_that_another_namespace_uses(world):
    await declare(world, "billing", external("CN=pay.example.com"), {"quotas": {RATE: 1}})
    await declare(world, "reader", external("CN=pay.example.com"))
    await reaches(world, "billing", "NotPermitted", "another namespace")
    assert world.quotas == {}
