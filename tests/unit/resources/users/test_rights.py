from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.engines.users import FirstAcl
from brokerconfig.kube.resources import EVENTS, SECRETS
from tests.simulation.access.histories import WIDE
from tests.unit.resources.users.scenarios import (
    PRODUCER,
    WRITE,
    declare,
    external,
    reaches,
    with_users,
)


def open_by_default(world, *in_use):
    world.authorizer.security = replace(world.authorizer.security, is_open_by_default=True)
    world.authorizer.topics_in_use.update(in_use)


@with_users
async def test_two_objects_that_need_one_acl_do_not_take_it_from_each_other(world):
    await declare(world, "reader", external("CN=shared"), PRODUCER)
    await declare(world, "writer", external("User:CN=shared"), {"produces": ["pay.invoices", "pay.refunds"]})
    world.delete_user("writer")
    await world.wait(2)
    assert world.authorizer.rights("CN=shared") == {WRITE}
    assert world.store.get(SECRETS, "reader") is None


@with_users
async def test_a_narrower_grant_revokes_what_it_no_longer_covers(world):
    consumer = {"consumes": [{"queue": "shop.orders", "group": "pay.billing"}]}
    await declare(world, "billing", {"produces": ["pay.*", "pay.invoices"]}, consumer)
    assert "Write on topic pay.*" in world.authorizer.rights("pay.billing")
    world.grant({"queues": ["pay.invoices"], "groups": ["pay.*"]})
    await reaches(world, "billing", "NotPermitted", "spec.produces[0]")
    assert world.authorizer.rights("pay.billing") == {WRITE, "Read on group pay.billing"}


@with_users
async def test_a_namespace_that_loses_its_label_loses_its_logins_and_gets_them_back_with_it(world):
    await declare(world, "billing", PRODUCER)
    secret = world.secret("billing")
    world.label_tenant("other")
    await reaches(world, "billing", "NotPermitted")
    assert (world.authorizer.passwords, world.authorizer.rights("pay.billing")) == ({}, set())
    world.label_tenant("pay")
    await reaches(world, "billing")
    assert world.works(secret)


@with_users
async def test_a_broken_selector_revokes_nothing(world):
    await declare(world, "billing", PRODUCER)
    broken = {"matchLabels": {"team": "pay"}, "matchExpressions": [{"key": "team", "operator": "In"}]}
    world.edit({"queueAccess": [WIDE | {"namespaceSelector": broken}]})
    await world.wait(65)
    assert (world.works(world.secret("billing")), world.authorizer.rights("pay.billing")) == (True, {WRITE})


@with_users
async def test_the_limit_on_users_holds_when_they_arrive_at_once(world):
    world.grant(WIDE | {"limits": {"users": 2}})
    for name in ("billing", "refunds", "audit"):
        world.user(name, PRODUCER)
    await reaches(world, "refunds", "NotPermitted", "at most 2 users")
    assert world.authorizer.passwords.keys() == {"pay.audit", "pay.billing"}
    world.delete_user("audit")
    await reaches(world, "refunds")


@with_users
async def test_a_tenant_cannot_join_a_principal_that_others_use(world):
    world.add_others_acl("CN=pay.web")
    await declare(world, "billing", external("CN=pay.web"), PRODUCER, reason="Conflict")
    await declare(world, "reader", external("CN=pay.api"), PRODUCER)
    await declare(
        world, "audit", external("CN=pay.api"), {"quotas": {"producer_byte_rate": 1}}, reason="Conflict"
    )
    assert world.quotas == {}
    world.grant(WIDE | {"principals": ["CN=pay.web"]})
    await reaches(world, "billing")


@with_users
async def test_a_super_user_gets_no_password_and_loses_nothing(world):
    await declare(world, "admin", reason="NotPermitted", saying="admin is a super user")
    await declare(world, "shop", PRODUCER)
    world.authorizer.super_users.add("shop")
    secret = world.secret("shop")
    world.rotate("shop")
    await reaches(world, "shop", "NotPermitted")
    world.delete_user("shop")
    await world.wait(35)
    assert (world.works(secret), world.authorizer.rights("shop")) == (True, {WRITE})
    world.authorizer.super_users.remove("shop")
    await world.wait(35)
    assert world.authorizer.passwords == {}


@with_users
async def test_without_an_authorizer_the_login_is_made_and_the_user_is_not_applied(world):
    enforcing = world.authorizer.security
    world.authorizer.security = replace(enforcing, unenforced="there is no authorizer", stores_acls=False)
    await declare(world, "billing", PRODUCER, reason="NotEnforced", saying="there is no authorizer")
    assert world.works(world.secret("billing"))
    world.authorizer.security = enforcing
    await reaches(world, "billing")
    assert world.authorizer.rights("pay.billing") == {WRITE}


@with_users
async def test_a_first_acl_on_a_topic_in_use_waits_for_its_approval(world):
    open_by_default(world, "pay.invoices")
    await declare(world, "billing", {"produces": ["pay.new"]})
    status = await declare(world, "billing", {"produces": ["pay.new", "pay.*"]}, reason="WouldLockOut")
    assert status["lockOut"]["resources"] == ["topic pay.invoices"]
    world.annotate_user("billing", names.APPROVE_ANNOTATION, "another")
    await world.wait(2)
    assert world.authorizer.rights("pay.billing") == {"Write on topic pay.new"}
    world.annotate_user("billing", names.APPROVE_ANNOTATION, status["lockOut"]["token"])
    assert "lockOut" not in await reaches(world, "billing")
    assert world.authorizer.rights("pay.billing") == {"Write on topic pay.*"}


@with_users
async def test_a_tenant_cannot_close_a_queue_that_it_may_only_read(world):
    open_by_default(world)
    consumer = {"consumes": [{"queue": "shop.orders", "group": "pay.billing"}]}
    assert "lockOut" not in await declare(
        world, "billing", consumer, reason="WouldLockOut", saying="only read"
    )
    await declare(world, "shop", {"produces": ["shop.orders"]})
    await reaches(world, "billing")


@with_users
async def test_nothing_approves_shutting_out_the_operator(world):
    open_by_default(world)
    world.authorizer.first_acls = lambda acls: dict.fromkeys(
        acls, FirstAcl(["topic a"], "the operator needs it")
    )
    assert "lockOut" not in await declare(
        world, "shop", PRODUCER, reason="WouldLockOut", saying="the operator"
    )
    assert not world.authorizer.rights("shop")


@with_users
async def test_an_object_that_is_refused_a_name_learns_nothing_of_its_rights(world):
    await declare(world, "shop", {"produces": ["shop.secret"]})
    await declare(world, "billing", external("shop"), reason="NotPermitted")
    world.delete_user("shop")
    await world.wait(2)
    assert not world.authorizer.rights("shop")
    assert "shop.secret" not in str([world.store.list(EVENTS), world.user_status("billing")])


@with_users
async def test_an_entry_with_only_limits_gives_no_login(world):
    await declare(world, "billing")
    world.edit({"queueAccess": [{"namespaceSelector": {"matchLabels": {}}, "limits": {"users": 5}}]})
    await reaches(world, "billing", "NotPermitted")
    assert world.authorizer.passwords == {}


@with_users
async def test_a_user_past_a_limit_still_loses_what_its_spec_gives_up(world):
    await declare(world, "billing", {"produces": ["pay.invoices", "pay.cards"]})
    world.grant(WIDE | {"limits": {"users": 0}})
    await declare(world, "billing", {"produces": ["pay.invoices", "pay.new"]}, reason="NotPermitted")
    assert world.authorizer.rights("pay.billing") == {WRITE}


@with_users
async def test_no_tenant_can_fill_the_ledger(world, monkeypatch):
    monkeypatch.setattr("brokerconfig.resources.users.user_set.MOST_BYTES", 400)
    await declare(world, "billing", PRODUCER)
    large = {"produces": [f"pay.{'x' * 200}{number}" for number in range(2)]}
    await declare(world, "refunds", large, reason="NotPermitted", saying="use prefixes")
    await declare(
        world, "billing", PRODUCER, {"produces": ["pay.invoices", *large["produces"]]}, reason="NotPermitted"
    )
    assert (world.authorizer.passwords.keys(), world.authorizer.rights("pay.billing")) == (
        {"pay.billing"},
        {WRITE},
    )
