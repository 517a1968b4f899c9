import pytest

from brokerconfig.api.user import UserManifest
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.acls import fewest
from brokerconfig.resources.users.context import UserContext
from brokerconfig.resources.users.ledger import PASSWORD, Item, UserEntry
from brokerconfig.resources.users.users import read_user
from brokerconfig.state.resource_ledger import Codec
from tests.unit.resources.users.scenarios import external
from tests.unit.specs import cluster

GRANT = {"namespaceSelector": {}, "queues": ["pay.*", "q?"], "consume": ["shop.orders"]}
DENIAL = {"resource": "topic", "name": "a", "operations": ["Read"], "type": "Deny"}
CONTEXT = UserContext.of(read_cluster(cluster(queueAccess=[GRANT])))


def read(namespace="shop", **spec):
    reference = {"name": "orders", "namespace": "shop"}
    body = {"metadata": {"name": "app", "namespace": namespace}, "spec": {"clusterRef": reference, **spec}}
    return read_user(UserManifest.of(body), CONTEXT, {})


def test_intent_becomes_the_fewest_acls():
    user = read(
        produces=["pay.invoices", "pay.*", "pay.in*", "mail"],
        consumes=[{"queue": "pay.invoices", "group": "b"}, {"queue": "mail", "group": "b"}, {"queue": "log"}],
        transactionalIds=["pay-*"],
        acls=[{"resource": "Cluster", "operations": ["DESCRIBE_CONFIGS"]}],
    )
    assert sorted(map(str, fewest(user.acls))) == [
        "DescribeConfigs on cluster kafka-cluster",
        "Read on group b",
        "Read on topic log",
        "Read on topic mail",
        "Read on topic pay.invoices",
        "Write on topic mail",
        "Write on topic pay.*",
        "Write on transactionalId pay-*",
    ]


@pytest.mark.parametrize(
    ("spec", "path", "fix"),
    [
        ({"produces": ["pay.*.eu"]}, "produces[0]", "write pay.*"),
        ({"produces": ["pay "]}, "produces[0]", "remove it"),
        ({"consumes": [{"queue": "a/b"}]}, "consumes[0].queue", "use"),
        (
            {"acls": [{"resource": "topic", "name": "a", "operations": ["Raed"]}]},
            "acls[0].operations[0]",
            "Read?",
        ),
        (
            {"acls": [{"resource": "topics", "name": "a", "operations": ["Read"]}]},
            "acls[0].resource",
            "topic?",
        ),
        ({"acls": [{"resource": "topic", "operations": ["Read"]}]}, "acls[0].name", "is missing"),
        ({"quotas": {"producer_bytes_rate": 1}}, "quotas.producer_bytes_rate", "producer_byte_rate"),
        ({"rotation": {"every": "90"}}, "rotation.every", "a unit"),
        ({"rotation": {"overlap": "999999d"}}, "rotation.overlap", "at most 3650d"),
        ({"rotation": {"every": "1h"}}, "rotation.overlap", "1h or less"),
        ({"authentication": {"type": "External"}}, "authentication.principal", "is missing"),
        ({"authentication": {"principal": "CN=a"}}, "authentication.principal", "External"),
        ({"authentication": {"username": "a_alt"}}, "authentication.username", "choose another"),
        (external("CN=a") | {"secretName": "a"}, "secretName", "remove it"),
        (external("User:*") | {"acls": [DENIAL]}, "acls[0].name", "name one"),
        ({"groups": [{"name": "a*"}]}, "groups[0].name", "one group"),
    ],
)
def test_a_mistake_is_named_with_its_field_and_its_fix(spec, path, fix):
    (fault,) = read(**spec).faults
    assert fault.path == f"spec.{path}"
    assert fix in fault.message


@pytest.mark.parametrize(
    "spec",
    [
        *({"produces": [queue]} for queue in ("*", "pay*", "pay", "PAY.a", "q*", "shop.orders", "xpay.a")),
        {"consumes": [{"queue": "shop.orders*"}]},
        {"consumes": [{"queue": "shop.orders", "group": "shop.orders"}]},
        {"consumes": [{"queue": "pay.a", "group": "*"}]},
        {"transactionalIds": ["p*"]},
        {"groups": [{"name": "shop.app"}]},
        *(external(name) for name in ("admin", "User:admin", "payroll.a", "CN=shop.a", "pay.*", "ANONYMOUS")),
        {"authentication": {"username": "admin"}},
        {"adopt": True},
        {"acls": [{"resource": "topic", "name": "pay.a", "operations": ["Delete"]}]},
    ],
    ids=str,
)
def test_a_tenant_gets_nothing_outside_its_grant(spec):
    assert read("pay", **spec).obstacle


def test_a_tenant_gets_what_is_inside_its_grant():
    consumes = [{"queue": "shop.orders", "group": "pay.a*"}]
    user = read("pay", produces=["pay.*", "q1"], consumes=consumes, transactionalIds=["pay.tx-*"])
    assert (user.obstacle, user.username) == (None, "pay.app")


def test_a_ledger_entry_reads_back_whole():
    (acl,) = read(produces=["pay.*"]).acls
    made = {Item("a", acl): True, Item("a", PASSWORD): None, Item("a_alt", "producer_byte_rate"): 9}
    entries = {"a": UserEntry("shop/a", "a", 7, {"shop/a": frozenset([acl])}, made)}
    assert Codec("users", UserEntry).decode(Codec("users", UserEntry).encode("id", entries)) == (
        "id",
        entries,
    )


def test_names_past_the_limit_of_size_are_refused():
    (fault,) = read(produces=[f"{'x' * 200}{number}" for number in range(100)]).faults
    assert "over 16 KiB" in fault.message


def test_a_likely_mistake_is_a_warning():
    user = read(produces=["pay..*"], consumes=[{"queue": "pay.a"}])
    assert not user.faults
    assert [warning.path for warning in user.warnings] == ["spec.consumes[0].group", "spec.produces[0]"]
    assert "did you mean pay.*?" in user.warnings[1].message


def test_a_super_user_after_a_comma_is_protected_too():
    security = CONTEXT.rules.declared_security([{"super.users": "User:a, User:root;User:CN=b,O=c"}])
    assert {"a", "root", "CN=b,O=c"} <= security.super_users
