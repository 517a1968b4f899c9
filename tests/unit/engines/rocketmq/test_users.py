import traceback

import pytest
import yaml

from brokerconfig.catalog.reading import read_config
from brokerconfig.engines import properties
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.admin.frames import Reply
from brokerconfig.engines.rocketmq.admin.users import accounts
from brokerconfig.engines.rocketmq.users import entries
from brokerconfig.engines.rocketmq.users.rules import RocketMQUserRules
from brokerconfig.engines.users import ClientSettings

RULES = RocketMQUserRules()


def topic(pattern, operation="Pub", **more):
    return Acl.of("topic", pattern, operation, **more)


@pytest.mark.parametrize(
    "acl",
    [
        *map(
            topic,
            ["*", "T*", "TBW102", "%*", "%DLQ%theirs", "%DLQ%t*", "%LMQ%x", "r*", "RMQ_SYS_TRACE_TOPIC"],
        ),
        *(
            Acl.of("group", name, "Sub")
            for name in ["*", "CID_*", "CID_RMQ_SYS_X", "TOOLS_CONSUMER", "%DLQ%g"]
        ),
        topic("pay", "All"),
        Acl.of("cluster", "*", "Get"),
    ],
    ids=str,
)
def test_no_tenant_reaches_what_the_brokers_keep(acl):
    assert RULES.check_tenant(acl)


@pytest.mark.parametrize(
    "acl", [topic("pay-*"), topic("TBW1020"), topic("r"), Acl.of("group", "CID_pay*", "Sub")]
)
def test_a_tenant_may_have_names_that_are_only_like_the_brokers(acl):
    assert not RULES.check_tenant(acl)


@pytest.mark.parametrize(
    ("objection", "fix"),
    [
        (RULES.check_name("topic", "pay.invoices", False), "cannot hold '.'"),
        (RULES.check_name("topic", "%RETRY%billing", False), "name the group"),
        (RULES.check_name("group", "g" * 121, False), "at most 120"),
        (RULES.check_username("a:b"), "cannot hold ':'"),
        (RULES.check_principal("*"), "one user's access key"),
        (RULES.check_principal("owner "), "outer space"),
        (RULES.check_host("example.com"), "10.0.0.0/8"),
        (RULES.check_host("10.0.0.0/255.0.0.0"), "10.0.0.0/8"),
        (RULES.check_together([topic("t"), topic("t", "Sub", allows=False)]), "cannot both allow and deny"),
        (RULES.check_together([topic("t"), topic("t", "Sub", host="10.0.0.1")]), "the same hosts"),
    ],
)
def test_what_a_broker_cannot_hold_is_refused_with_the_fix(objection, fix):
    assert fix in objection


def test_the_closest_rule_decides():
    acls = [
        topic("p*", "All"),
        topic("pay-*", allows=False),
        topic("pay-in"),
        Acl.of("default-any", "*", "Pub"),
    ]
    verdicts = {name: RULES.allows(acls, "Pub", "topic", name) for name in ("post", "pay-out", "pay-in", "x")}
    assert verdicts == {"post": True, "pay-out": False, "pay-in": True, "x": True}
    assert not RULES.allows(acls, "Sub", "topic", "x")


def test_entries_are_written_as_they_were_read():
    acls = {topic("t*", action, host=host) for action in ("Pub", "Sub") for host in ("10.0.0.1", "::1")}
    acls |= {Acl.of("default-any", "*", "List"), Acl.of("group", "*", "Sub", allows=False)}
    assert set(entries.from_policies(entries.to_policies(entries.by_entry(acls).values()))) == acls


def test_a_grant_leaves_somebody_elses_deny_and_holds_back_no_revocation():
    theirs = topic("t", "Sub", allows=False)
    after, objection = entries.changed({theirs, topic("old")}, {topic("t"), topic("new")}, {topic("old")})
    assert after == {"topic t": {theirs}, "topic new": {topic("new")}}
    assert "deny Sub on topic t" in objection


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ({"retryQueueNums": 0}, "1"),
        ({"lite.bind.topic": "theirs"}, "any topic"),
        ({"attributes": {"lite.sub.client.quota": -1}}, "brokers' limits"),
        ({"consumeFromMinEnable": False}, "consumeFromWhere"),
    ],
)
def test_a_group_key_that_drops_messages_reaches_others_or_does_nothing_is_refused(config, why):
    (fault,) = read_config(RULES.group_catalog("5.5"), config, "config").faults
    assert why in fault.message


def test_any_password_stays_text_in_the_clients_files():
    password = 'no: #"\\\n0é'
    files = RULES.client_files(ClientSettings("a:9876;b:9876", has_tls=True), "007", password, "")
    assert yaml.safe_load(files["tools.yml"]) == {"accessKey": "007", "secretKey": password}
    assert properties.parse(files["client.properties"]) == {
        "AccessKey": "007",
        "SecretKey": password,
        "namesrvAddr": "a:9876;b:9876",
        "useTLS": "true",
        "tls.test.mode.enable": "false",
        "tls.client.authServer": "true",
    }


@pytest.mark.parametrize(
    "reply",
    [Reply(1, remark='JSONException: {"password":"hunter2",'), Reply(0, body=b'[{"password":"hunter2"')],
)
async def test_no_error_quotes_a_reply_about_users(reply):
    class Answering:
        async def call(self, *request, **fields):
            return reply

    with pytest.raises(UnreachableError) as raised:
        await accounts.read_accounts(Answering())
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
