import json

import pytest

from tests.unit.importing.importing import CANARY, of_text, refusal

SCRAM = {"type": "scram-sha-512"}
READ = {"resource": {"type": "topic", "name": "orders"}, "operations": ["Read"]}
KAFKA = {
    "apiVersion": "kafka.strimzi.io/v1",
    "kind": "Kafka",
    "metadata": {"name": "shop"},
    "spec": {
        "kafka": {
            "authorization": {"type": "simple"},
            "listeners": [{"name": "apps", "port": 9094, "type": "internal", "authentication": SCRAM}],
        }
    },
}


def user(name, *acls, login=SCRAM, metadata=None, **spec):
    spec |= {"authentication": login, "authorization": {"type": "simple", "acls": acls}}
    metadata = {"name": name, "labels": {"strimzi.io/cluster": "shop"}, **(metadata or {})}
    return {"apiVersion": "kafka.strimzi.io/v1beta2", "kind": "KafkaUser", "metadata": metadata, "spec": spec}


def rule(kind, name, pattern=None, **fields):
    return {"resource": {"type": kind, "name": name, "patternType": pattern}, **fields}


def text_of(*bodies):
    return json.dumps({"kind": "List", "items": bodies}, indent=1)


def test_every_kind_of_login_and_rule_is_kept():
    billing = user(
        "billing",
        rule("topic", "pay.", "prefix", operations=["Write", "Describe"]),
        rule("topic", "orders", "literal", operation="Read", host="*"),
        rule("group", "*", operation="Read"),
        rule("transactionalId", "billing-", "prefix", operations=["Write"], type="allow"),
        rule("topic", "pay.secret", operations=["All"], type="deny", host="192.0.2.7"),
        {"resource": {"type": "cluster"}, "operation": "IdempotentWrite"},
        login=SCRAM | {"password": {"valueFrom": {"secretKeyRef": {"name": CANARY, "key": CANARY}}}},
        quotas={"producerByteRate": 1024, "requestPercentage": 55},
    )
    others = [user(kind, READ, login={"type": kind}) for kind in ("tls", "tls-external")]

    result = of_text(
        "kafka",
        text_of(
            billing, *others, user("oauth", READ, login=None), user("bare", quotas={"consumerByteRate": 1})
        ),
    )

    specs = result.specs("BrokerUser")
    assert specs["billing"] == {
        "clusterRef": {"name": "shop"},
        "authentication": {"type": "External", "principal": "billing"},
        "adopt": True,
        "produces": ["pay.*"],
        "consumes": [{"queue": "orders", "group": "*"}],
        "transactionalIds": ["billing-*"],
        "acls": [
            {
                "resource": "topic",
                "name": "pay.secret",
                "operations": ["All"],
                "type": "Deny",
                "host": "192.0.2.7",
            },
            {"resource": "cluster", "operations": ["IdempotentWrite"]},
            {"resource": "topic", "name": "pay.*", "operations": ["Describe"]},
        ],
        "quotas": {"producer_byte_rate": 1024, "request_percentage": 55},
    }
    principals = [spec["authentication"]["principal"] for spec in specs.values()]
    assert principals == ["billing", "CN=tls", "CN=tls-external", "oauth", "bare"]
    assert [row for row in result.report["keys"] if row["fate"] == "rejected"] == []
    assert list(result.specs("BrokerOverride")) == ["shop-user-bare"]
    assert any("turn off Strimzi's User Operator" in note for note in result.report["notes"])


def test_a_new_cluster_gets_its_own_password_in_a_secret_that_is_not_strimzis():
    result = of_text("kafka", text_of(KAFKA, user("billing", READ)))

    assert result.specs("BrokerUser")["billing"] == {
        "clusterRef": {"name": "shop"},
        "authentication": {"type": "Password", "username": "billing"},
        "consumes": [{"queue": "orders"}],
        "secretName": "billing-login",
    }


def test_a_cluster_that_is_open_by_default_keeps_its_users():
    config = {"config": {"allow.everyone.if.no.acl.found": True}}
    kafka = KAFKA | {"spec": {"kafka": KAFKA["spec"]["kafka"] | config}}

    assert list(of_text("kafka", text_of(kafka, user("billing", READ))).specs("BrokerUser")) == ["billing"]


UNSOUND = {
    "a literal *": rule("group", "pay*", operation="Read"),
    "a prefix *": rule("group", "*", "prefix", operation="Read"),
    "an empty prefix": rule("topic", "", "prefix", operation="Read"),
    "an empty host": rule("topic", "a", operation="Read", host=""),
    "a pattern type": rule("topic", "a", "match", operation="Read"),
    "both fields": rule("topic", "a", operation="Read", operations=["Write"]),
    "no operation": rule("topic", "a"),
    "an operation": rule("topic", "a", operation="Reed"),
    "a resource": rule("queue", "a", operation="Read"),
}


def test_a_rule_that_cannot_be_kept_never_gives_more_rights():
    allowing = [user(f"allows-{at}", READ, bad) for at, bad in enumerate(UNSOUND.values())]
    denying = [user(f"denies-{at}", READ, bad | {"type": "deny"}) for at, bad in enumerate(UNSOUND.values())]
    denying += [
        user("mistyped", READ | {"tpye": "deny"}),
        user("capital", READ | {"type": "Deny"}),
        user("kerberos", READ, login={"type": "gssapi"}),
        user("leaving", READ, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
    ]

    result = of_text("kafka", text_of(*allowing, *denying))

    rights = {name: (spec["consumes"], spec.get("acls")) for name, spec in result.specs("BrokerUser").items()}
    assert rights == {body["metadata"]["name"]: ([{"queue": "orders"}], None) for body in allowing}
    rejected = {row["key"].partition(":")[0] for row in result.report["keys"] if row["fate"] == "rejected"}
    assert rejected == {f"user {body['metadata']['name']}" for body in (*allowing, *denying)}


def test_a_user_that_comes_twice_is_written_once():
    result = of_text("kafka", text_of(user("a", READ), user("a", READ), user("a")))

    assert list(result.specs("BrokerUser")) == ["a"]
    assert "declares it otherwise" in result.fate("user a")


@pytest.mark.parametrize("bad", [READ | {"operations": "Read"}, READ | {"resource": "topic"}])
def test_a_field_of_another_type_is_refused_with_its_line(bad):
    assert "<stdin>:" in refusal("kafka", "-", input=text_of(user("a", bad)))
