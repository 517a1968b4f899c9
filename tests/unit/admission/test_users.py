import pytest

from brokerconfig.admission.users import UserSiblings, judge_user, withdrawals
from brokerconfig.api.user import UserManifest
from brokerconfig.kube.user_index import UserIndex
from tests.unit.specs import cluster, external, override, siblings_of

AUTHORIZED = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
OPEN = {**AUTHORIZED, "allow.everyone.if.no.acl.found": True}
READS = [{"queue": "pay.in", "group": "pay.billing"}]
ACTIVE = {"groups": [{"name": "pay.billing", "activeQueues": ["pay.in"]}]}


def grants(**grant):
    return [{"namespaceSelector": {}, "queues": ["pay.*"], **grant}]


def user(name="billing", namespace="shop", annotations=None, to="orders", **spec):
    spec = {"clusterRef": {"name": to, "namespace": "shop"}, **spec}
    return UserManifest(namespace, name, spec, annotations=annotations or {})


def running(name="billing", namespace="shop", status=None, **spec):
    new = user(name, namespace, **spec)
    status = {"conditions": [{}], "username": new.username, "secretName": new.secret_name, **(status or {})}
    return UserManifest(namespace, name, new.spec, uid=name, created="2027-01-01T00:00:00Z", status=status)


def judge(new, old=None, others=(), on=None, overrides=(), **spec):
    index = UserIndex()
    for other in (*others, *filter(None, [old])):
        index.put(other)
    peers = UserSiblings(index.related_to(new, *filter(None, [old])), index.in_namespace_of(new), {})
    judgement = judge_user(new, old, siblings_of(on or cluster(AUTHORIZED, **spec), overrides), peers)
    return list(map(str, judgement.faults)), list(map(str, judgement.warnings))


def test_every_fault_comes_at_once_with_its_field():
    new = user(
        produces=["a*b", "c d"],
        quotas={"producer_byte_rat": 1},
        rotation={"every": "soon"},
        acls=[{"resource": "topic", "name": "a", "operations": ["Reed"]}],
    )
    faults, _ = judge(new)
    assert sorted(fault.partition(":")[0] for fault in faults) == [
        "spec.acls[0].operations[0]",
        "spec.produces[0]",
        "spec.produces[1]",
        "spec.quotas.producer_byte_rat",
        "spec.rotation.every",
    ]


def test_a_user_may_come_before_its_cluster_unless_its_shape_is_wrong():
    def judged(new):
        return judge_user(new, None, siblings_of(), UserSiblings())

    assert not judged(user(produces=["a"])).faults
    assert [fault.path for fault in judged(user(namespace="pay", adopt=True)).faults] == ["spec.adopt"]


def test_fluxmq_is_refused():
    (fault,), _ = judge(user(), on=cluster(engine="fluxmq", version="0.51"))
    assert fault.startswith("spec.clusterRef: fluxmq has no API for users")


def test_a_new_user_is_told_its_fewest_acls_its_login_and_its_secret():
    assert judge(user(produces=["pay.*", "pay.in"], quotas={"producer_byte_rate": "1Ki"})) == (
        [],
        [
            "grant: Write on topic pay.* (user billing)",
            "live: login billing is created",
            "live: Secret shop/billing is created",
            "live: producer_byte_rate unset -> 1Ki (user=billing)",
        ],
    )


def test_a_revocation_names_the_group_that_is_reading():
    old = running(consumes=READS, produces=["pay.out"], status=ACTIVE)
    assert judge(user(consumes=READS), old)[1] == ["revoke: Write on topic pay.out (user billing)"]
    assert judge(user(produces=["pay.out"]), old)[1] == [
        "interrupts: group pay.billing is reading pay.in now, which user billing could no longer do",
        "revoke: Read on group pay.billing, Read on topic pay.in (user billing)",
    ]


def test_a_wider_right_interrupts_nobody_and_a_deny_does():
    old = running(consumes=READS, status=ACTIVE)
    assert "interrupts" not in str(judge(user(consumes=[{"queue": "pay.*", "group": "pay.*"}]), old))
    deny = {"resource": "topic", "name": "pay.*", "operations": ["All"], "type": "Deny"}
    assert judge(user(consumes=READS, acls=[deny]), old)[1][0].startswith("interrupts: group pay.billing")


def test_an_acl_of_another_object_or_person_is_not_revoked():
    spec = {"authentication": {"type": "External", "principal": "CN=app"}}
    old = running(produces=["a", "b", "c"], status={"unmanagedAcls": ["Write on topic b"]}, **spec)
    other = running("other", produces=["a"], **spec)
    assert judge(user(**spec), old, [other])[1] == ["revoke: Write on topic c (user CN=app)"]


def test_a_new_secret_name_is_a_rotation_and_a_new_username_a_new_login():
    old = running()
    assert judge(user(secretName="other"), old)[1] == [
        "live: login billing_alt is created for a rotation; billing is removed when the overlap ends",
        "live: Secret shop/other is created",
    ]
    assert judge(user(authentication={"username": "bills"}), old)[1][:2] == [
        "live: login billing is removed",
        "live: login bills is created",
    ]


def test_an_edit_after_a_rotation_changes_only_what_it_says():
    old = running(produces=["a"], status={"username": "billing_alt"})
    new = running(produces=["a", "b"], status={"username": "billing_alt"})
    assert judge(new, old)[1] == ["grant: Write on topic b (user billing)"]


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (
            user("copy", authentication={"username": "billing"}),
            "BrokerUser shop/billing has the user billing",
        ),
        (user("copy", secretName="billing"), "BrokerUser shop/billing has the Secret billing"),
    ],
)
def test_a_rival_only_warns(new, words):
    faults, (warning,) = judge(new, others=[running()])
    assert not faults and warning.startswith(f"will stall: Conflict: {words}")


def test_a_secret_is_contested_across_clusters():
    _, (warning,) = judge(user(), others=[running("logs", to="logs", secretName="billing")])
    assert "BrokerUser shop/logs has the Secret billing" in warning


def test_beyond_a_grant_warns_and_beyond_any_grant_is_denied():
    faults, (warning,) = judge(user(namespace="pay", produces=["hr.files"]), queueAccess=grants())
    assert not faults and warning.startswith("will stall: spec.produces[0]: NotPermitted: ")
    (fault,), _ = judge(user(namespace="pay", produces=["__consumer_offsets"]), queueAccess=grants())
    assert fault.startswith("spec.produces[0]: NotPermitted: ")


def test_the_limit_counts_the_users_that_have_access_or_are_about_to():
    access, new = grants(limits={"users": 2}), user(namespace="pay")
    refused = running("refused", "pay", {"username": None})
    assert "stall" not in str(judge(new, others=[running("a", "pay"), refused], queueAccess=access))
    _, (warning,) = judge(new, others=[running("a", "pay"), user("b", "pay")], queueAccess=access)
    assert "at most 2 users" in warning


def test_a_tenant_cannot_raise_its_quota_past_the_default():
    default = override("all", {"producer_byte_rate": 1024}, {"client": {"defaultUser": True}})
    new = user(namespace="pay", quotas={"producer_byte_rate": 2048})
    _, warnings = judge(new, overrides=[default], queueAccess=grants())
    assert "will stall: NotPermitted: spec.quotas.producer_byte_rate: is above" in warnings[0]
    assert not any("-> 2048" in warning for warning in warnings)


def test_the_token_of_a_lock_out_can_go_with_the_edit():
    _, warnings = judge(user(produces=["a"]), on=cluster(OPEN))
    token = warnings[0].rpartition("brokerconfig.dev/approve=")[2]
    _, warnings = judge(
        user(produces=["a"], annotations={"brokerconfig.dev/approve": token}), on=cluster(OPEN)
    )
    assert warnings[0].endswith("so nothing holds it")


def test_only_a_cluster_that_we_run_is_known_to_lack_an_authorizer():
    assert judge(user(produces=["a"]), on=cluster())[1][0].startswith("will stall: NotEnforced: ")
    assert "stall" not in str(judge(user(produces=["a"]), on=external()))
    _, warnings = judge(user(produces=["a"]), on=external({"allow.everyone.if.no.acl.found": True}))
    assert warnings[0].startswith("lock-out: ")


def test_a_withdrawn_grant_names_what_it_revokes():
    old, new = (
        cluster(AUTHORIZED, queueAccess=grants(queues=[glob], groups=["*"])) for glob in ("pay.*", "pay.out")
    )
    tenant = running(namespace="pay", consumes=READS, produces=["pay.out"], status=ACTIVE)
    warnings = list(map(str, withdrawals(new, old, siblings_of(old), [tenant], {"pay": {}})))
    assert warnings[:2] == [
        "interrupts: group pay.billing is reading pay.in now, which user pay.billing could no longer do",
        "revoke: Read on topic pay.in (user pay.billing, no longer in spec.queueAccess)",
    ]
    assert warnings[2].startswith("BrokerUser pay/billing will stall: spec.consumes[0].queue: NotPermitted")
    assert withdrawals(old, old, siblings_of(old), [tenant], {"pay": {}}) == []


def test_the_index_finds_only_rivals_and_forgets_an_earlier_version():
    index = UserIndex()
    for known in (running("a"), running("b", groups=[{"name": "g"}]), running("c")):
        index.put(known)
    new = user(secretName="a", groups=[{"name": "g"}])
    assert [found.name for found in index.related_to(new)] == ["a", "b"]
    index.put(running("b"))
    index.remove("shop/a")
    assert index.related_to(new) == []
