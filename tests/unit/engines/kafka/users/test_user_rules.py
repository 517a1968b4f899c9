import pytest

from brokerconfig.engines import properties
from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, Acl
from brokerconfig.engines.kafka.users.authorizer_keys import OPEN_BY_DEFAULT, AuthorizerKeys, BrokerKeys
from brokerconfig.engines.kafka.users.rules import KafkaUserRules
from brokerconfig.engines.users import ClientSettings

RULES = KafkaUserRules()
SHOWN = {"listeners": "PLAINTEXT://:9092"}


@pytest.mark.parametrize(
    ("objection", "fix"),
    [
        (RULES.check_username("CN=kafka"), "cannot hold '='"),
        (RULES.check_username("ANONYMOUS"), "choose another name"),
        (RULES.check_principal("CN = a b, O = c"), "write CN=a b,O=c"),
        (RULES.check_principal("a\n"), "remove it"),
        (RULES.check_name(TOPIC, "a b", False), "cannot hold ' '"),
        (RULES.check_name(GROUP, "a\0", False), "control character"),
        (RULES.check_name(CLUSTER, "", True), "leave out the name"),
        (RULES.check_host("10.0.0.0/8"), "no name or range"),
        (RULES.check_host("fd00::1"), "write fd00:0:0:0:0:0:0:1"),
    ],
)
def test_what_kafka_would_never_match_is_refused_with_the_fix(objection, fix):
    assert fix in objection


def test_sound_names_pass():
    assert not RULES.check_username("pay.billing")
    assert not RULES.check_principal(r"CN=Doe\, J=1,O=a b")
    assert not RULES.check_name(TOPIC, "__consumer_offsets", False)
    assert not RULES.check_host("10.0.0.1")


@pytest.mark.parametrize("pattern", ["*", "_*", "__*", "__t*", "__transaction_state", "__new"])
def test_no_tenant_reaches_an_internal_topic(pattern):
    assert "internal" in RULES.check_tenant(Acl.of(TOPIC, pattern, "Read"))
    assert not RULES.check_tenant(Acl.of(TOPIC, f"_s{pattern}", "Read"))


@pytest.mark.parametrize(
    ("acls", "operation", "is_allowed"),
    [
        ([("a*", "Read")], "Describe", True),
        ([("a", "Read")], "Read", False),
        ([("ab", "Write")], "Read", False),
        ([("ab", "All"), ("*", "Read", False)], "Read", False),
        ([("ab", "All"), ("*", "Read", False)], "Describe", True),
        ([("ab", "Read"), ("ab", "All", False, "10.0.0.1")], "Read", True),
        ([("ab", "Read", True, "10.0.0.1"), ("ab", "All", False, "10.0.0.1")], "Read", False),
    ],
)
def test_a_deny_wins_and_only_an_allow_implies(acls, operation, is_allowed):
    assert RULES.allows([Acl.of(TOPIC, *acl) for acl in acls], operation, TOPIC, "ab") is is_allowed


def test_client_properties_holds_only_the_certificates_of_a_pem_file():
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
    pem = f"-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n{certificate}\n".replace(
        "\n", "\r\n"
    )
    with_tls, without = (
        properties.parse(
            RULES.client_files(ClientSettings("k:1", "M", tls), "u", "p", pem)["client.properties"]
        )
        for tls in (True, False)
    )
    assert with_tls["ssl.truststore.certificates"] == certificate
    assert without["security.protocol"] == "SASL_PLAINTEXT"
    assert "ssl.truststore.type" not in without


@pytest.mark.parametrize(
    ("broker", "is_open"),
    [
        (BrokerKeys(SHOWN, (), [{OPEN_BY_DEFAULT: True}]), False),
        (BrokerKeys(SHOWN, [OPEN_BY_DEFAULT], [{}]), None),
        (BrokerKeys(SHOWN, [OPEN_BY_DEFAULT], [{OPEN_BY_DEFAULT: "${env:OPEN}"}]), None),
        (BrokerKeys(SHOWN, [OPEN_BY_DEFAULT], [{OPEN_BY_DEFAULT: False}]), False),
        (BrokerKeys(SHOWN, [OPEN_BY_DEFAULT], [{OPEN_BY_DEFAULT: True}, {OPEN_BY_DEFAULT: False}]), True),
        (BrokerKeys({}), None),
    ],
)
def test_a_hidden_value_comes_from_the_spec_or_is_unknown(broker, is_open):
    assert AuthorizerKeys.of([BrokerKeys(SHOWN), broker], []).is_open is is_open


def test_in_a_roll_a_super_user_is_protected_at_once_but_relied_on_only_at_the_end():
    old, new = {"super.users": "User:a; Group:g"}, {"super.users": "User:a;User:CN=b,O=c"}
    keys = AuthorizerKeys.of([BrokerKeys(SHOWN, ["super.users"], [old, new])], [{"super.users": "User:d"}])
    assert (keys.super_users, keys.sure_super_users) == ({"a", "CN=b,O=c", "d"}, {"a"})
