import base64

import pytest

from brokerconfig.api import names
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.registry import find_engine
from brokerconfig.kube.resources import SECRETS
from brokerconfig.kube.secrets import decoded
from tests.simulation.scenarios import scenario
from tests.unit.specs import MAIN, cluster, external

NAME = "orders-auth"
AUTH = {"secretRef": {"name": NAME}, "generate": True}
# A key that makes the nodes refer to the login, on a listener that the model does not have.
USE = {"listener.name.sasl.plain.sasl.jaas.config": {"secretKeyRef": {"name": NAME, "key": "jaas.conf"}}}


async def generated(world):
    world.install(USE)
    world.edit({"admin": {"auth": AUTH}})
    await world.until("Applied")
    return decoded(world.store.get(SECRETS, NAME))


def encoded(**texts):
    return {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}


@pytest.mark.parametrize("accident", ["none", "lost ledger", "edited first"])
@scenario(booted=False)
async def test_a_deleted_secret_comes_back_with_the_password_that_the_nodes_run(world, accident):
    first, evictions = await generated(world), len(world.evictions)
    assert len(first["password"]) == 64
    assert first["password"] in first["jaas.conf"]
    if accident == "lost ledger":
        world.lose_ledger()
    elif accident == "edited first":
        world.rollout(approval="Manual")
        other = first["jaas.conf"].replace(first["password"], b"0" * 64).decode()
        world.store.patch(SECRETS, NAME, {"data": encoded(**{"jaas.conf": other})})
        await world.until("AwaitingApproval")

    world.store.delete(SECRETS, NAME)
    await world.wait(31)

    assert decoded(world.store.get(SECRETS, NAME)) == first
    assert (len(world.events("SecretGenerated")), len(world.events("SecretRestored"))) == (1, 1)
    assert (world.reason(), len(world.evictions)) == ("Applied", evictions)


@scenario
async def test_a_secret_of_that_name_that_is_not_ours_is_left_alone(world):
    world.store.create(SECRETS, {"metadata": {"name": NAME}, "data": encoded(password="theirs")})
    before = world.store.get(SECRETS, NAME)

    world.edit({"admin": {"auth": AUTH}, "config": USE})

    await world.until("WaitingForSecret")
    assert (world.store.get(SECRETS, NAME), world.evictions) == (before, [])


@scenario(booted=False)
async def test_a_login_that_somebody_brought_is_used_and_its_loss_is_reported(world):
    data = encoded(username="me", password="mine", **{"jaas.conf": "Own required;"})
    world.store.create(
        SECRETS, {"metadata": {"name": NAME, "labels": {names.READABLE_LABEL: "true"}}, "data": data}
    )
    assert (await generated(world))["password"] == b"mine"

    world.store.delete(SECRETS, NAME)

    await world.until("WaitingForSecret")
    assert world.store.get(SECRETS, NAME) is None


@scenario
async def test_a_suspended_cluster_gets_none(world):
    world.edit({"suspend": True, "admin": {"auth": AUTH}})
    await world.wait(31)

    assert world.store.get(SECRETS, NAME) is None


FLUXMQ = {"engine": "fluxmq", "version": find_engine("fluxmq").versions[-1]}


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (cluster(admin={"auth": {**AUTH, "secretRef": {"name": "other"}}}), "must be orders-auth"),
        (cluster(admin={"auth": {**AUTH, "mechanism": "SCRAM-SHA-512"}}), "a generated login is PLAIN"),
        (cluster(pools=[{**MAIN, "admin": {"auth": AUTH}}]), "is only for spec.admin"),
        (cluster(admin={"auth": AUTH}, **FLUXMQ), "fluxmq cannot be given a generated login"),
        (external(admin={"auth": AUTH}), "an external cluster cannot be given a generated login"),
    ],
)
def test_a_login_that_cannot_be_generated_is_refused(manifest, said):
    (fault,) = read_cluster(manifest).faults

    assert said in fault.message
