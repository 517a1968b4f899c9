"""From ACLs to BrokerUsers, and back through the reconciler's reader."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.api.parsing import parse_spec
from brokerconfig.api.user import UserSpec
from brokerconfig.engines.acls import Acl, fewest
from brokerconfig.engines.importing import Found, FoundUser, Place
from brokerconfig.engines.kafka.users.rules import KafkaUserRules
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.engines.rocketmq.users.rules import RocketMQUserRules
from brokerconfig.engines.user_listing import list_users
from brokerconfig.engines.users import Login, Principal, Security
from brokerconfig.importing.assembling import ImportRequest
from brokerconfig.importing.declared import spare_declared_users
from brokerconfig.importing.users import declare
from brokerconfig.kube.errors import KubeError
from brokerconfig.resources.users.rights import read_acls

KAFKA, ROCKETMQ = KafkaUserRules(), RocketMQUserRules()


def made_from(declared, rules):
    """What the operator would give the principal."""
    made = set()
    for spec in declared.specs:
        acls, faults = read_acls(parse_spec(UserSpec, spec), rules, "")
        assert faults == []
        made |= fewest(acls)
    return made


def acls_of(rules):
    def on(resource):
        operations = st.sampled_from([rules.produce, rules.consume, rules.seek or rules.consume, "Delete"])
        names, rare = st.sampled_from(["", "a", "ab", "b*", "c d"]), st.sampled_from([True] * 5 + [False])
        hosts = rare.map(lambda usual: "*" if usual else "192.0.2.7")
        return st.builds(Acl, st.just(resource), names, st.booleans(), operations, rare, hosts)

    return st.frozensets(st.sampled_from(["topic", "group", "transactionalId"]).flatmap(on), max_size=6)


@pytest.mark.parametrize("rules", [KAFKA, ROCKETMQ], ids=["kafka", "rocketmq"])
@settings(max_examples=25)
@given(data=st.data())
def test_each_acl_is_made_again_or_reported_and_no_other_is_made(rules, data):
    acls = data.draw(acls_of(rules))

    declared = declare("orders", "billing", acls, rules)

    made = made_from(declared, rules)
    assert made <= acls
    if declared.specs:
        assert {str(acl) for acl in acls - made} == set(declared.left_out)
        assert all(acl.allows for acl in acls - made)
    else:
        assert declared.left_out[""]


def test_rights_are_written_as_intent_where_that_says_the_same():
    acls = [
        Acl.of("topic", "pay.*", "Write"),
        Acl.of("topic", "pay.invoices", "Write"),
        Acl.of("topic", "orders", "Read"),
        Acl.of("topic", "returns", "Read"),
        Acl.of("topic", "orders", "Describe"),
        Acl.of("topic", "orders", "DescribeConfigs"),
        Acl.of("topic", "audit", "Read", host="192.0.2.7"),
        Acl.of("group", "billing", "Read"),
        Acl.of("transactionalId", "*", "Write"),
        Acl.of("cluster", "kafka-cluster", "IdempotentWrite"),
    ]

    declared = declare("orders", "billing", acls, KAFKA)

    assert declared.specs == [
        {
            "clusterRef": {"name": "orders"},
            "authentication": {"type": "External", "principal": "billing"},
            "adopt": True,
            "produces": ["pay.*"],
            "consumes": [{"queue": "orders", "group": "billing"}, {"queue": "returns", "group": "billing"}],
            "transactionalIds": ["*"],
            "acls": [
                {"resource": "cluster", "operations": ["IdempotentWrite"]},
                {"resource": "topic", "name": "audit", "operations": ["Read"], "host": "192.0.2.7"},
                {"resource": "topic", "name": "orders", "operations": ["Describe", "DescribeConfigs"]},
            ],
        }
    ]
    assert declared.left_out == {"Write on topic pay.invoices": "is implied by a prefix that is declared"}


def test_more_acls_than_an_object_holds_are_spread_with_the_denials_first():
    acls = {Acl.of("topic", f"t{number}", "Describe") for number in range(300)}
    acls.add(Acl.of("topic", "z", "Read", allows=False))

    declared = declare("orders", "billing", acls, KAFKA)

    assert (len(declared.specs), declared.specs[0]["acls"][0]["type"]) == (2, "Deny")
    assert made_from(declared, KAFKA) == acls


@pytest.mark.parametrize("principal", ["*", "billing_alt", "User:billing", " billing", "x" * 513])
def test_a_principal_that_no_spec_can_name_is_left_out(principal):
    declared = declare("orders", principal, [Acl.of("topic", "a", "Read", allows=False)], KAFKA)

    assert (declared.specs, list(declared.left_out)) == ((), [""])


class Admin:
    def __init__(self, principals, unenforced=""):
        self.principals, self.unenforced, self.calls = principals, unenforced, []

    async def reach(self, targets, cluster_id):
        pass

    async def security(self, spec, nodes):
        return Security("", self.unenforced)

    async def names(self):
        if self.principals is None:
            raise UnsupportedError("the cluster forbids it")
        return set(self.principals)

    async def read(self, passwords):
        self.calls.append(len(passwords))
        return {name: self.principals[name] for name in passwords}

    async def close(self):
        self.calls.append("close")


async def test_only_users_that_a_broker_user_would_leave_as_they_are_get_one():
    acls = frozenset({Acl.of("topic", "a", "Pub")})
    admin = Admin(
        {
            **{f"plain{number}": Principal(Login.DIFFERS, acls) for number in range(600)},
            "root": Principal(Login.DIFFERS, protected="is a super user"),
            "patchy": Principal(Login.DIFFERS, acls, acls),
            "unseen": Principal(Login.DIFFERS, acls, unseen="b-1 does not answer"),
        }
    )

    listing = await list_users(admin, [], None, None, [])

    assert (len(listing.acls), set(listing.left_out)) == (600, {"patchy", "unseen"})
    assert listing.notes == ["no BrokerUser is written for root, which is a super user"]
    assert admin.calls == [500, 103, "close"]


async def test_a_cluster_that_enforces_nothing_gets_no_user_that_would_stall():
    listing = await list_users(Admin({"a": Principal(Login.DIFFERS)}, "no authorizer"), [], None, None, [])

    assert (listing.acls, listing.left_out) == ({}, {"a": "a BrokerUser would be NotEnforced: no authorizer"})


async def test_a_refusal_is_reported_and_not_raised():
    assert "forbids it" in (await list_users(Admin(None), [], None, None, [])).failure


@pytest.mark.parametrize(
    ("may_list", "kept"), [((None,), ["new"]), (("shop",), ["pay.app", "new"]), ((), [])], ids=str
)
async def test_a_user_that_has_a_broker_user_gets_no_second(may_list, kept):
    def user(namespace, name):
        spec = {"clusterRef": {"name": "orders", "namespace": "shop"}}
        return {"metadata": {"namespace": namespace, "name": name}, "spec": spec}

    class Client:
        async def list(self, resource, namespace):
            if namespace not in may_list:
                raise KubeError("forbidden", 403)
            return [user("shop", "billing"), *([] if namespace else [user("pay", "app")])]

    found = Found(users=[FoundUser(name, Place("")) for name in ("billing", "pay.app", "new")])

    request = await spare_declared_users(Client(), ImportRequest(None, "orders", namespace="shop"), found)

    assert [user.principal for user in found.users] == kept
    assert (len(found.others), request.taken_users) == (3 - len(kept), ["billing"] if may_list else [])


def test_a_consumer_that_may_not_seek_gains_no_right():
    acls = {Acl.of("topic", "a", "Sub"), Acl.of("topic", "b", "Sub"), Acl.of("group", "g", "Sub")}
    acls.add(Acl.of("topic", "b", "Get"))

    declared = declare("orders", "billing", acls, ROCKETMQ)

    assert declared.specs[0]["consumes"] == [{"queue": "b", "group": "g"}]
    assert made_from(declared, ROCKETMQ) == acls
