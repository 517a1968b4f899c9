"""BrokerUsers in `validate`, `plan --against` and `explain`."""

import pytest

from brokerconfig.engines.acls import Acl
from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.explaining_access import declared_access
from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
from brokerconfig.preview.users import declared_users
from brokerconfig.state.ledger import Ledger
from tests.unit.admission.test_users import AUTHORIZED, OPEN, grants
from tests.unit.cli.calling import call, call_json, cluster, said, stream, user
from tests.unit.specs import NOW

ORDERS = cluster(AUTHORIZED)
PAY = {"namespace": "pay"}


@pytest.fixture
def plan(tmp_path):
    def plan(before, after):
        (tmp_path / "before.yaml").write_text(stream(*before))
        code, answer = call_json("plan", "-", "--against", tmp_path, "--prune", input=stream(*after))
        return code, answer["clusters"][0]

    return plan


def test_validate_tells_faults_from_stalls():
    users = [
        user("wrong", produces=["a*b"]),
        user("first", authentication={"username": "app"}),
        user("a-second", authentication={"username": "app"}),
        user("one", PAY),
        user("another", PAY),
    ]
    orders = cluster(AUTHORIZED, queueAccess=grants(limits={"users": 1}))
    code, answer = call_json("validate", "-", input=stream(orders, *users))
    wrong, second, another = said(answer["faults"])
    assert code == 1 and wrong.startswith("denied BrokerUser/wrong spec.produces[0]: ")
    assert second.startswith("stalls BrokerUser/a-second") and "default/first has the user app" in second
    assert another.startswith("stalls BrokerUser/another") and "at most 1 user" in another


def test_an_unchanged_user_is_no_change(plan):
    both = [
        ORDERS,
        user("billing", produces=["a"], quotas={"producer_byte_rate": 5}, rotation={"every": "1d"}),
    ]
    code, found = plan(both, both)
    assert (code, found["action"], found["changes"]) == (0, "none", [])


def test_a_deleted_user_loses_all_that_it_had(plan):
    billing = user("billing", produces=["a*"], quotas={"producer_byte_rate": 5})
    code, found = plan([ORDERS, billing], [ORDERS])
    assert (code, found["access"]) == (
        0,
        [
            "live: login billing is removed",
            "revoke: Write on topic a* (user billing)",
            "live: Secret default/billing is deleted",
        ],
    )
    acl = {"resource": "topic", "name": "a*", "operation": "Write", "type": "Allow", "host": "*"}
    assert found["changes"][1]["acl"] == acl
    assert found["live"] == [{"key": "producer_byte_rate", "from": 5, "to": None, "on": ["user=billing"]}]


def test_a_renamed_object_gets_the_login_anew(plan):
    old, new = (user(name, authentication={"username": "app"}, produces=["a"]) for name in ("old", "new"))
    assert plan([ORDERS, old], [ORDERS, new])[1]["access"] == [
        "live: login app is removed",
        "live: login app is created",
        "live: Secret default/new is created",
        "live: Secret default/old is deleted",
    ]


def test_a_grant_gives_and_takes_rights_with_no_edit_of_the_user(plan):
    tenant = user("billing", PAY, produces=["pay.in"])
    granting = cluster(AUTHORIZED, queueAccess=grants())
    assert (
        "grant: Write on topic pay.in (user pay.billing)"
        in plan([ORDERS, tenant], [granting, tenant])[1]["access"]
    )
    code, found = plan([granting, tenant], [ORDERS, tenant])
    assert code == 1
    assert [(change["kind"], change["reason"]) for change in found["changes"]] == [
        ("delete", "Edit"),
        ("revoke", "GrantWithdrawn"),
    ]


def test_a_new_rotate_annotation_is_planned(plan):
    rotated = user("billing", {"annotations": {"brokerconfig.dev/rotate": "1"}})
    (change,) = plan([ORDERS, user("billing")], [ORDERS, rotated])[1]["changes"]
    assert (change["targets"], change["reason"]) == (["billing_alt"], "Rotation")


def test_group_keys_are_set_and_unset(plan):
    old, new = (
        user("billing", groups=[{"name": "g", "config": {key: 50_000}}])
        for key in ("consumer.session.timeout.ms", "share.session.timeout.ms")
    )
    assert plan([ORDERS, old], [ORDERS, new])[1]["access"] == [
        "live: consumer.session.timeout.ms 50s -> unset (group g)",
        "live: share.session.timeout.ms unset -> 50s (group g)",
    ]


def test_a_first_acl_has_its_token_in_each_form(plan, tmp_path):
    after = [cluster(OPEN), user("billing", produces=["a"])]
    _, found = plan([cluster(OPEN)], after)
    (approval,) = (change["approval"] for change in found["changes"] if change["acl"])
    for form in ("text", "markdown"):
        shown = call("plan", "-", "--against", tmp_path, "-o", form, input=stream(*after)).stdout
        assert f"brokerconfig.dev/approve={approval['token']}" in shown and "1 ACL granted" in shown


def access_by(*bodies):
    object_set = object_set_of(Object.of(body, "default") for body in bodies)
    (objects,) = objects_by_cluster(object_set, declared_workloads, offline=True).values()
    return declared_access(declared_users(objects, Ledger(), NOW), NOW)


def test_who_may_use_a_queue_counts_the_acls_of_others_and_no_refused_ones():
    denied = {"status": {"username": "writer", "unmanagedAcls": ["deny All on topic pay.*"]}}
    access = access_by(
        ORDERS,
        user("reader", consumes=[{"queue": "pay.*"}, {"queue": "pay.in"}]),
        user("writer", produces=["pay.in"]) | denied,
        user("stranger", PAY, produces=["pay.in"]),
        user("elsewhere", produces=["hr"]),
    )
    assert [(found.username, found.reads, found.writes) for found in access.users_of("pay.in")] == [
        ("pay.stranger", False, False),
        ("reader", True, False),
        ("writer", False, False),
    ]
    assert access.rights["reader"][1].state == "implied by topic pay.*"


def test_a_queue_is_open_with_no_authorizer_or_with_no_acl_where_that_opens_it():
    billing = user("billing", produces=["a"])
    assert "authorizer.class.name" in access_by(cluster(), billing).verdict_on("a")
    assert [bool(access_by(cluster(OPEN), billing).verdict_on(queue)) for queue in "ab"] == [False, True]
    held = billing | {"status": {"username": "billing", "lockOut": {"token": "1", "resources": ["topic a"]}}}
    assert access_by(cluster(OPEN), held).verdict_on("a")


@pytest.mark.parametrize(
    "acl", [Acl("topic", "", True, "Read"), Acl("group", "a on b", False, "All", False, "10.0.0.1")]
)
def test_an_acl_is_read_back_from_a_status(acl):
    assert Acl.parse(str(acl)) == acl


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["explain"], "name a BrokerCluster or brokeruser/NAME"),
        (["explain", "orders"], "add a KEY, --queue or --user"),
        (["explain", "bu/billing", "retention.ms"], "brokeruser/NAME alone"),
        (["explain", "orders", "--bootstrap=127.0.0.1:1", "--queue=a"], "no NAME or KEY"),
        (["explain", "--bootstrap=127.0.0.1:1", "--queue=a", "--engine=fluxmq"], "has no API for users"),
        (["approve", "brokeruser/billing", "--discard"], "leave out --discard"),
        (["rotate", "queuepolicy/billing"], "is not the name of a BrokerUser"),
    ],
)
def test_a_wrong_call_is_told_the_right_one(words, message):
    done = call(*words)
    assert done.exit_code == 2 and message in done.stderr
