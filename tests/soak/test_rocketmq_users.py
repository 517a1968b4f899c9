"""BrokerUsers on both RocketMQs: all that takes too long for each run. On loopback, with no root."""

# ruff: noqa: F401, F811
import asyncio
import contextlib
import json
import subprocess
from collections import Counter

import pytest

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.users.groups import RocketMQGroupAdmin
from brokerconfig.engines.rocketmq.admin.users.session import RocketMQUserAdmin
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import JAVA as JAVA_FLAVOUR
from brokerconfig.engines.rocketmq.flavours import RUST as RUST_FLAVOUR
from brokerconfig.engines.targets import Credentials, Target
from brokerconfig.engines.users import Login, PrincipalChange
from devtools.waiting import wait_for
from tests.apiserver.conftest import api_server, attached, external_operator
from tests.apiserver.external.attached import TEAM
from tests.apiserver.external.rocketmqs import HOST, JAVA, OWNER, VERSIONS, Site
from tests.apiserver.users.authorized_rocketmq import (
    Client,
    entries,
    groups,
    java,
    may_send,
    put_entry,
    put_user,
    users,
)
from tests.apiserver.users.conftest import operator
from tests.apiserver.users.test_rocketmq_users import (
    ONLY_THE_OTHER_TOPIC_IS_REFUSED,
    TestCore,
    applied,
    rotated,
    site,
)
from tests.certificates import Authority

PUT_GROUPS = 225


@pytest.fixture(scope="module", params=VERSIONS)
def engine(request):
    return request.param


@contextlib.asynccontextmanager
async def reached(kind, site, *brokers):
    """An admin, and the count of its requests by code."""
    calls = Counter()

    class Counting(RocketMQConnection):
        async def call(self, request, body=b"", /, **fields):
            calls[request] += 1
            return await super().call(request, body, **fields)

    admin = kind(JAVA_FLAVOUR if site.engine == JAVA else RUST_FLAVOUR, Counting)
    nodes = (Node(f"n{at}", "", "", at, 0, ("broker",), HOST, f"n{at}") for at in range(len(brokers)))
    targets = [
        Target(node, HOST, broker.port, (), Credentials(login=broker.login))
        for node, broker in zip(nodes, brokers, strict=True)
    ]
    try:
        await admin.reach(targets, None)
        calls.clear()
        yield admin, calls
    finally:
        await admin.close()


async def test_each_change_is_in_force_at_once_though_the_broker_has_caches(site):
    acls, first, second = frozenset([Acl.of("topic", "hot", "Pub")]), "first-password", "second-password"
    steps = [
        (PrincipalChange(first), []),
        (PrincipalChange(grants=acls), [first]),
        (PrincipalChange(second), [second]),
        (PrincipalChange(revokes=acls), []),
        (PrincipalChange(grants=acls), [second]),
        (PrincipalChange(revokes=acls, removes_login=True), []),
    ]

    def working():
        return [
            one for one in (first, second) if may_send(site.a, {"username": "hot", "password": one}, "hot")
        ]

    async with reached(RocketMQUserAdmin, site, site.a) as (admin, _):
        for change, expected in steps:
            assert await admin.apply({"hot": change}) == {}
            assert await asyncio.to_thread(working) == expected


def test_the_second_login_works_for_apaches_client_and_for_mqadmin(attached, site, tmp_path):
    site.create("letters", "diaries")
    site.attach(attached)
    applied(attached, "post", produces=["letters"], consumes=[{"queue": "letters", "group": "post"}])
    secret = rotated(attached, "post")
    with Client(tmp_path / "client", secret, "letters", "post", "diaries") as client:
        client.consumes_more()
        assert client.finish() == ONLY_THE_OTHER_TOPIC_IS_REFUSED

    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/tools.yml").write_text(secret["tools.yml"])
    tool = java(
        tmp_path, f"-Drocketmq.home.dir={tmp_path}", "org.apache.rocketmq.tools.command.MQAdminStartup"
    )

    def send(topic):
        command = [*tool, "sendMessage", "-n", secret["bootstrap"], "-t", topic, "-p", "hello"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return result.stdout[-500:] + result.stderr

    # On a busy machine mqadmin gives up, after three seconds.
    wait_for("mqadmin to send", lambda: "SEND_OK" in send("letters"))
    wait_for("mqadmin to be refused", lambda: "CODE: 16" in send("diaries"))


def test_apaches_client_verifies_the_brokers_with_the_secrets_authority(attached, tmp_path):
    issued = Authority().issue(HOST)
    for name, text in issued.items():
        (tmp_path / name).write_text(text)
    options = [f"-Dtls.server.certPath={tmp_path}/tls.crt", f"-Dtls.server.keyPath={tmp_path}/tls.key"]
    with Site(JAVA, tmp_path, ["-Dtls.test.mode.enable=false", *options]) as own:
        (broker,) = own.registered(own.broker("a", acls=True))
        for topic in ("sealed", "other"):
            broker.create(topic)
        attached.secret(attached.name, **OWNER, **{"ca.crt": issued["ca.crt"]})
        reference = {"name": attached.name}
        own.attach(attached, admin={"auth": {"secretRef": reference}, "tls": {"caSecretRef": reference}})
        secret = applied(
            attached, "sealed", produces=["sealed"], consumes=[{"queue": "sealed", "group": "g"}]
        )
        with Client(tmp_path / "trusting", secret, "sealed", "g", "other") as client:
            client.consumes_more()
            assert client.finish() == ONLY_THE_OTHER_TOPIC_IS_REFUSED
        doubting = secret | {"ca.crt": Authority().issue(HOST)["ca.crt"]}
        with Client(tmp_path / "doubting", doubting, "sealed", "g", "other") as client:
            assert client.finish() == ["failed"]
        assert any("SSLHandshakeException" in log.read_text() for log in tmp_path.glob("doubting/**/*.log"))


def test_an_external_principal_is_a_user_that_somebody_else_made(attached, site):
    site.attach(attached)
    secret = {"username": "legacy", "password": "their-own-password"}
    for broker in (site.a, site.b):
        put_user(broker, "legacy", secret["password"])
    put_entry(site.a, "legacy", "Topic:closed", "Sub", decision="Deny")
    login = {"type": "External", "principal": "legacy"}
    attached.user("legacy", authentication=login, produces=["open"])
    attached.until("Rejected", "brokeruser/legacy", saying="a-1: it has no user legacy")
    put_user(site.slave, "legacy", secret["password"])
    attached.until("Applied", "brokeruser/legacy")
    assert all(may_send(broker, secret, "open") for broker in site.brokers)

    attached.user("legacy", authentication=login, produces=["closed"])
    attached.until("Rejected", "brokeruser/legacy", saying="deny Sub on topic closed")
    attached.kubectl("delete", "brokeruser/legacy")
    wait_for("the revocation", lambda: not entries(site.b, "legacy"))
    assert entries(site.a, "legacy") == {"Topic:closed": ["Sub"]}
    assert users(site.a)["legacy"]["userStatus"] == "enable"


def test_the_operators_user_and_a_super_user_cannot_be_taken_over(attached, site):
    site.attach(attached)
    put_user(site.slave, "root", "the-roots-password", userType="Super")
    for name, why in (("owner", "the operator's own user"), ("root", "a super user")):
        attached.user(name, adopt=True, produces=["any"])
        attached.until("NotPermitted", f"brokeruser/{name}", saying=why)
    assert users(site.a)["owner"]["password"] == OWNER["password"]
    assert "root" not in users(site.a)


def test_a_groups_key_is_unset_on_a_master_that_was_down(attached, site):
    site.attach(attached)
    applied(attached, "sleeper", groups=[{"name": "sleeper", "config": {"retryMaxTimes": 3}}])
    with site.without("b"):
        attached.user("sleeper", groups=[{"name": "sleeper"}])
        attached.until("Applying", "brokeruser/sleeper", saying="the master of group b does not answer")
    attached.until("Applied", "brokeruser/sleeper")
    assert [groups(master)["sleeper"]["retryMaxTimes"] for master in (site.a, site.b)] == [16, 16]


def test_a_tenant_gets_its_login_once_the_password_in_the_brokers_file_is_dead(attached, engine, tmp_path):
    with Site(engine, tmp_path) as own:
        (broker,) = own.registered(own.broker("a", acls=True))
        put_user(broker, "operator", "the-operators-password", userType="Super")
        attached.secret("own-login", username="operator", password="the-operators-password")
        access = [{"namespaceSelector": {}, "queues": ["team-*"]}]
        own.attach(attached, admin={"auth": {"secretRef": {"name": "own-login"}}}, queueAccess=access)
        attached.user("lodger", TEAM, produces=["team-*"])
        attached.until("NotPermitted", "brokeruser/lodger", namespace=TEAM)
        put_user(broker, OWNER["username"], "another-password")
        attached.until("Applied", "brokeruser/lodger", namespace=TEAM)


def test_a_broker_without_acls_says_so(attached, engine, tmp_path):
    with Site(engine, tmp_path) as own:
        own.registered(own.broker("a"))
        own.attach(attached)
        attached.user("hopeful", produces=["any"])
        if engine == JAVA:
            attached.until("Unsupported", "brokeruser/hopeful", saying="nowhere to keep users")
        else:
            attached.until("NotEnforced", "brokeruser/hopeful", saying="authentication is off on a-0")
            assert attached.secret_data("hopeful")["password"]


async def test_a_thousand_users_and_groups_are_read_in_a_few_calls(site):
    names = [f"many-{number}" for number in range(1000)]
    changes = {name: PrincipalChange(name, frozenset([Acl.of("group", name, "Sub")])) for name in names}
    async with reached(RocketMQUserAdmin, site, site.b) as (admin, calls):
        assert await admin.apply(changes) == {}
        calls.clear()
        found = await admin.read({name: name for name in names})
        assert all(
            (found[name].login, found[name].acls) == (Login.MATCHES, changes[name].grants) for name in names
        )
        assert calls.total() == 2

    body = json.dumps({"groupConfigList": [{"groupName": name} for name in names]}).encode()
    await asyncio.to_thread(site.b.ask, PUT_GROUPS, body)
    async with reached(RocketMQGroupAdmin, site, site.b) as (admin, calls):
        found = await admin.read([*names, "absent"], None)
        assert [name for name, group in found.items() if not group.exists] == ["absent"]
        assert len(await admin.activity(["many-*"], names)) == 1000
        assert calls == {
            RequestCode.ALL_GROUPS: 1,
            RequestCode.ALL_PROGRESS: 1,
            RequestCode.CONSUMER_CONNECTIONS: 50,
        }
