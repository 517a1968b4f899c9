import base64

import pytest

from brokerconfig.api import names
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.certificates import certificates_in
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_USERS, SECRETS
from brokerconfig.resources.users.secrets import label_of
from tests.simulation import clock
from tests.simulation.access.actions import USER_LEDGER
from tests.simulation.kubernetes.client import Client
from tests.unit.resources.users.scenarios import (
    PRODUCER,
    WRITE,
    declare,
    external,
    reaches,
    restart,
    with_users,
)


def put_secret(world, name, labels, **data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return world.store.create(SECRETS, {"metadata": {"name": name, "labels": labels}, "data": encoded})


@with_users
async def test_a_user_gets_a_login_its_rights_and_a_secret_and_then_nothing_is_written(world):
    status = await declare(world, "billing", PRODUCER, {"consumes": [{"queue": "pay.*", "group": "pay.b"}]})
    secret = world.secret("billing")
    assert secret.keys() == {"username", "password", "bootstrap", "client.properties"}
    assert (status["username"], status["secretName"], secret["username"]) == (
        "pay.billing",
        "billing",
        "pay.billing",
    )
    assert world.works(secret)
    assert world.authorizer.rights("pay.billing") == {WRITE, "Read on topic pay.*", "Read on group pay.b"}
    restart(world)
    assert await world.stays_quiet()


@with_users
async def test_deleting_it_revokes_only_what_we_granted_even_while_the_operator_is_down(world):
    await declare(world, "shop", PRODUCER, {"quotas": {"producer_byte_rate": "1Ki"}})
    world.add_others_acl("shop")
    assert (await world.reaches(lambda: world.user_status("shop").get("unmanagedAcls"), 40)) == [
        "Describe on topic archive"
    ]
    world.replicas[0].stop()
    world.delete_user("shop")
    world.start_operator()
    await world.wait(5)
    assert (world.authorizer.passwords, world.quotas) == ({}, {})
    assert world.authorizer.rights("shop") == {"Describe on topic archive"}


@with_users
async def test_a_revocation_that_has_to_wait_shows_on_the_cluster(world):
    await declare(world, "billing", PRODUCER)
    world.take_brokers_away(20)
    world.delete_user("billing")
    await world.until("BrokerUnreachable")
    assert "the access of pay.billing is not revoked yet" in world.message()
    await world.until("Applied")
    assert world.authorizer.passwords == {}


@with_users
async def test_a_user_that_the_operator_may_no_longer_read_keeps_its_access(world, monkeypatch):
    await declare(world, "billing", PRODUCER)
    get = Client.get

    async def forbidden(client, resource, namespace, name):
        if resource == BROKER_USERS:
            raise KubeError("forbidden", 403)
        return await get(client, resource, namespace, name)

    monkeypatch.setattr(Client, "get", forbidden)
    world.delete_user("billing")
    await world.until("NotPermitted")
    assert "add pay to watchNamespaces" in world.message()
    assert world.authorizer.rights("pay.billing") == {WRITE}


@with_users
async def test_a_rotation_keeps_the_old_login_through_the_overlap(world):
    await declare(
        world, "shop", PRODUCER, {"rotation": {"overlap": "2m"}, "quotas": {"producer_byte_rate": 9}}
    )
    world.add_others_acl("shop")
    old = world.secret("shop")
    world.rotate("shop")
    await world.wait(1)
    new = world.secret("shop")
    assert (new["username"], world.user_status("shop")["previousUsername"]) == ("shop_alt", "shop")
    assert world.authorizer.rights("shop_alt") == {WRITE, "Describe on topic archive"}
    assert world.quotas["user=shop_alt"] == world.quotas["user=shop"]
    world.rotate("shop")
    await reaches(world, "shop", "AwaitingOverlap", "clients may still use shop")
    await world.wait(110)
    assert world.works(old)
    await reaches(world, "shop")
    assert (world.works(old), world.works(new), world.secret("shop")["username"]) == (False, True, "shop")
    await world.wait(125)
    assert (world.authorizer.passwords.keys(), world.quotas.keys()) == ({"shop"}, {"user=shop"})
    assert not world.authorizer.rights("shop_alt")


@with_users
async def test_a_rotation_goes_on_if_its_login_was_made_and_the_secret_not_written(world, monkeypatch):
    await declare(world, "shop", PRODUCER)
    old, replace = world.secret("shop"), Client.replace

    async def refuse_the_secret(self, resource, namespace, body):
        if resource == SECRETS and body["metadata"]["name"] == "shop":
            raise KubeError("unavailable", 503)
        return await replace(self, resource, namespace, body)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "replace", refuse_the_secret)
        world.rotate("shop")
        assert await world.reaches(lambda: "shop_alt" in world.authorizer.passwords, 40)
        restart(world)
    assert await world.reaches(lambda: world.secret("shop")["username"] == "shop_alt", 40)
    assert (world.works(old), world.works(world.secret("shop"))) == (True, True)


@with_users
async def test_a_password_is_rotated_on_its_schedule(world):
    await declare(world, "billing", {"rotation": {"every": "100s", "overlap": "10s"}})
    first = world.secret("billing")
    await world.wait(98)
    assert world.secret("billing") == first
    await world.wait(14)
    assert (world.works(first), world.works(world.secret("billing"))) == (False, True)


@with_users
async def test_a_deleted_secret_comes_back_and_running_clients_go_on(world):
    await declare(world, "billing", PRODUCER)
    old = world.secret("billing")
    world.delete_secret("billing")
    restart(world)
    assert await world.reaches(lambda: world.secret("billing"), 40)
    assert (world.works(old), world.works(world.secret("billing"))) == (True, True)


@with_users
async def test_a_restored_older_secret_does_not_end_the_newer_login_at_once(world):
    await declare(world, "billing", {"rotation": {"overlap": "2m"}})
    backup = world.store.get(SECRETS, "billing")
    await world.wait(200)
    world.rotate("billing")
    await world.wait(5)
    newer = world.secret("billing")
    world.access_referee.disturbed_at["pay.billing"] = clock.now()
    world.store.patch(
        SECRETS,
        "billing",
        {"data": backup["data"], "metadata": {"annotations": backup["metadata"]["annotations"]}},
    )
    await world.wait(100)
    assert (world.works(newer), world.works(world.secret("billing"))) == (True, True)


@pytest.mark.parametrize(("policy", "reason"), [("Repair", "Applied"), ("Report", "Drifted")])
@with_users
async def test_a_changed_password_and_a_deleted_acl_follow_the_drift_policy(world, policy, reason):
    world.edit({"drift": {"policy": policy}})
    await declare(world, "billing", PRODUCER)
    world.change_password("pay.billing")
    world.delete_acls("pay.billing")
    await world.wait(35)
    is_repaired = policy == "Repair"
    assert world.user_state("billing")[0] == reason
    assert world.works(world.secret("billing")) == bool(world.authorizer.rights("pay.billing")) == is_repaired
    assert len(world.events("DriftRepaired")) == is_repaired


@with_users
async def test_a_password_that_somebody_keeps_changing_is_contested(world):
    await declare(world, "billing")
    for _ in range(4):
        world.change_password("pay.billing")
        await world.wait(35)
    await reaches(world, "billing", "Contested", "the password of pay.billing")


@with_users
async def test_a_secret_that_is_not_ours_is_never_overwritten(world):
    theirs = put_secret(world, "billing", {names.USER_LABEL: "another"}, password="theirs")
    await declare(world, "billing", PRODUCER, reason="Conflict", saying="spec.secretName")
    assert (world.store.get(SECRETS, "billing"), world.authorizer.passwords) == (theirs, {})


@pytest.mark.parametrize("kind", ["login", "acl"])
@pytest.mark.parametrize("login", ["pay.billing", "pay.billing_alt"])
@with_users
async def test_a_name_that_is_in_use_is_a_conflict(world, kind, login):
    getattr(world, f"add_others_{kind}")(login)
    put_secret(world, "billing", {names.USER_LABEL: "billing"}, username=login, password="theirs")
    status = await declare(world, "billing", PRODUCER, reason="Conflict", saying="that we did not make")
    assert "username" not in status
    assert WRITE not in world.authorizer.rights("pay.billing")


@with_users
async def test_an_adopted_login_works_through_the_overlap(world):
    world.authorizer.passwords["shop"] = "theirs"
    world.authorizer.acls["shop"].add(Acl.of("topic", "pay.invoices", "Write"))
    status = await declare(world, "shop", PRODUCER, {"adopt": True})
    assert (status["username"], world.authorizer.passwords["shop"]) == ("shop_alt", "theirs")
    world.delete_user("shop")
    await world.wait(2)
    assert (world.authorizer.passwords, world.authorizer.rights("shop")) == ({}, set())


@with_users
async def test_a_user_that_becomes_external_keeps_its_login_only_with_adopt(world):
    for name, adopt in (("shop", True), ("till", False)):
        await declare(world, name, PRODUCER)
        await declare(world, name, PRODUCER, external(name), {"adopt": adopt})
    assert (world.works(world.secret("shop")), list(world.authorizer.passwords)) == (True, ["shop"])
    assert await world.stays_quiet()


@with_users
async def test_a_secret_that_is_handed_over_keeps_its_password_and_other_keys(world):
    world.authorizer.passwords["shop"] = "theirs"
    put_secret(world, "shop", {names.USER_LABEL: "shop"}, password="theirs\n", note="kept")
    await declare(world, "shop", {"adopt": True})
    secret = world.secret("shop")
    assert (secret["username"], secret["password"], secret["note"]) == ("shop", "theirs", "kept")
    assert "ownerReferences" not in world.store.get(SECRETS, "shop")["metadata"]
    assert not [write for write in world.journal.writes if write.startswith("password")]


@with_users
async def test_a_lost_ledger_is_rebuilt_and_takes_none_of_others_acls(world):
    world.add_others_acl("CN=shared", "pay.refunds", "Write")
    await declare(world, "billing", PRODUCER)
    await declare(world, "reader", external("CN=shared"), {"produces": ["pay.invoices", "pay.refunds"]})
    secret = world.secret("billing")
    world.store.delete(SECRETS, USER_LEDGER)
    restart(world)
    await world.wait(5)
    assert (world.secret("billing"), world.works(secret)) == (secret, True)
    world.delete_user("billing")
    world.delete_user("reader")
    await world.wait(2)
    assert world.authorizer.passwords == {}
    assert world.authorizer.rights("CN=shared") == {"Write on topic pay.refunds"}


@with_users
async def test_an_invalid_spec_keeps_what_the_user_had(world):
    await declare(world, "billing", PRODUCER)
    await declare(
        world, "billing", {"produces": ["pay.*.eu"]}, reason="InvalidConfig", saying="spec.produces[0]"
    )
    assert (world.works(world.secret("billing")), world.authorizer.rights("pay.billing")) == (True, {WRITE})


@with_users
async def test_a_second_object_for_one_login_waits_until_the_first_login_is_gone(world):
    await declare(world, "shop", PRODUCER)
    first = world.secret("shop")
    await declare(
        world, "twin", {"authentication": {"username": "shop"}}, reason="Conflict", saying="shop/shop"
    )
    world.delete_user("shop")
    await reaches(world, "twin")
    assert (world.works(first), world.works(world.secret("twin"))) == (False, True)
    assert not world.authorizer.rights("shop")


def test_only_the_certificates_of_an_authority_reach_a_secret():
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n"
    assert certificates_in((key + certificate + key).replace("\n", "\r\n").encode()) == certificate


def test_long_names_get_labels_of_their_own():
    one, other = label_of("a" * 100), label_of("a" * 101)
    assert (len(one), one != other) == (63, True)


@with_users
async def test_a_new_object_does_not_revive_the_password_of_a_deleted_one(world):
    await declare(world, "billing")
    revoked = world.secret("billing")
    world.store.delete(BROKER_USERS, "billing")
    await world.wait(1)
    await declare(world, "billing")
    assert (world.works(revoked), world.works(world.secret("billing"))) == (False, True)
    (owner,) = world.store.get(SECRETS, "billing")["metadata"]["ownerReferences"]
    assert owner["uid"] == world.store.get(BROKER_USERS, "billing")["metadata"]["uid"]


@with_users
async def test_a_new_object_inherits_no_password_when_the_operator_has_missed_the_deletion(world):
    await declare(world, "billing")
    revoked = world.secret("billing")
    world.replicas[0].stop()
    world.delete_user("billing")
    world.user("billing", PRODUCER)
    world.start_operator()
    await reaches(world, "billing")
    assert (world.works(revoked), world.works(world.secret("billing"))) == (False, True)


@with_users
async def test_going_back_to_an_earlier_secret_does_not_revive_its_password(world):
    short = {"rotation": {"overlap": "5s"}}
    await declare(world, "shop", short)
    ended = world.secret("shop")
    await world.wait(2)
    await declare(world, "shop", short, {"secretName": "other"})
    await world.wait(10)
    await declare(world, "shop", short)
    assert [world.works(secret) for secret in (ended, world.secret("shop"), world.secret("other"))] == [
        False,
        True,
        True,
    ]


@with_users
async def test_an_edit_of_the_password_in_the_secret_is_not_drift(world):
    world.edit({"drift": {"policy": "Report"}})
    await declare(world, "billing")
    for number in range(5):
        world.access_referee.disturbed_at["pay.billing"] = clock.now()
        password = base64.b64encode(f"chosen-{number}".encode()).decode()
        world.store.patch(SECRETS, "billing", {"data": {"password": password}})
        await world.wait(35)
        assert world.authorizer.passwords["pay.billing"] == f"chosen-{number}"
    assert f"chosen-{number}" in world.secret("billing")["client.properties"]


@with_users
async def test_a_copy_of_others_acl_is_not_put_back(world):
    await declare(world, "shop", {"rotation": {"overlap": "0s"}})
    world.add_others_acl("shop")
    world.rotate("shop")
    await world.wait(2)
    world.authorizer.acls["shop_alt"].clear()
    await reaches(world, "shop", "Drifted", "remove it there too")
    assert not world.authorizer.rights("shop_alt")
    world.authorizer.acls["shop"].clear()
    await reaches(world, "shop")
