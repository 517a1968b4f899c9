"""The real operator, attached to real RocketMQ brokers that have none of our files."""

import contextlib
import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from devtools.waiting import wait_for
from tests.apiserver.external import rocketmqs
from tests.apiserver.external.attached import HOME, TEAM, condition
from tests.apiserver.external.rocketmqs import JAVA, RUST, VERSIONS, Site
from tests.unit.cli.calling import call, stream

HOURS = "fileReservedTime"
java_only = pytest.mark.parametrize("site", [JAVA], indirect=True)


@pytest.fixture(scope="session")
def sites(tmp_path_factory):
    """By engine: two masters, started on first use."""
    started = {}

    def start(engine):
        if engine not in started:
            site = running.enter_context(Site(engine, tmp_path_factory.mktemp(engine)))
            masters = (site.broker(group, fileReservedTime=48) for group in ("broker-a", "broker-b"))
            site.a, site.b = site.registered(*masters)
            started[engine] = site
        return started[engine]

    with contextlib.ExitStack() as running:
        yield start


@pytest.fixture(params=VERSIONS)
def site(request, sites):
    return sites(request.param)


@pytest.fixture
def engine():
    """For the tests that start brokers of their own. A soak runs them on Java, which takes longer."""
    return RUST


@pytest.fixture
def own(engine, tmp_path):
    with Site(engine, tmp_path / "own") as site:
        yield site


def states(status):
    return {broker["name"]: broker["state"] for broker in status["brokers"]}


@java_only
def test_a_restart_key_that_java_only_shows_is_not_applied(attached, site):
    """The first test on these brokers, since it needs processes that nobody has updated."""
    key = "flushConsumerOffsetInterval"
    site.attach(attached, config={key: 5000, "transactionCheckMax": 20})
    attached.until("Applied")
    assert site.a.runs("transactionCheckMax") == "20"

    site.a.update(key, 7000)
    attached.edit(config={key: 7000})
    status = attached.until("AwaitingRestart", condition="Ready")
    assert site.a.runs(key) == "7000"
    assert [broker["pendingKeys"] for broker in status["brokers"]] == [[key], [key]]
    assert site.a.runs("transactionCheckMax") == "15"


def test_only_what_is_declared_is_written(attached, site):
    site.a.create("theirs")
    before = site.a.writes(), site.b.writes()
    site.attach(attached)
    assert states(attached.until("Applied")) == {"broker-a-0": "Applied", "broker-b-0": "Applied"}
    shown = [(broker["group"], broker["master"]) for broker in attached.get()["status"]["brokers"]]
    assert shown == [("broker-a", True), ("broker-b", True)]
    attached.policy("as-it-is", match="their*", config={"perm": "RW"})
    attached.until("Applied", "queuepolicy/as-it-is")
    assert (site.a.writes(), site.b.writes()) == before

    key = "autoCreateSubscriptionGroup"
    said = attached.override("one", {"brokers": ["broker-b-0"]}, {key: False}).stderr
    assert f"live: {key} true -> false (1 broker)" in said
    attached.until("Applied", "brokeroverride/one")
    assert (site.a.writes(), site.b.runs(key)) == (before[0], "false")
    site.b.update(key, "true")
    wait_for("the repair", lambda: site.b.runs(key) == "false")
    attached.kubectl("delete", "brokeroverride/one")
    wait_for("the earlier value", lambda: site.b.runs(key) == "true")

    words = ("explain", attached.name, key, "-n", HOME, "--kubeconfig", attached.api_server.kubeconfig)
    assert "broker-b-0" in call(*words).stdout

    said = attached.edit(config={"flushDiskType": "SYNC_FLUSH"}).stderr
    assert "not applied, since it takes a restart: flushDiskType" in said
    assert condition(attached.until("AwaitingRestart", condition="Ready"), "Ready")["status"] == "True"
    assert site.a.writes() == before[0]


def test_a_tenants_topic_reaches_every_master(attached, site):
    site.attach(attached, queueAccess=[{"namespaceSelector": {}, "queues": ["pay-*"]}])
    attached.policy("pay-invoices", TEAM, partitions=3)
    attached.until("Applied", "queuepolicy/pay-invoices", namespace=TEAM)
    assert [broker.topics()["pay-invoices"]["writeQueueNums"] for broker in (site.a, site.b)] == [3, 3]
    assert site.name_server.routed("pay-invoices") == ["broker-a", "broker-b"]


@java_only
def test_a_risky_value_is_tried_first_and_its_removal_brings_back_the_owners(attached, site):
    for broker in (site.a, site.b):
        broker.update("slaveTimeout", 5000)
    site.attach(attached, config={"slaveTimeout": 9000, "namesrvAddr": "elsewhere.example.com:9876"})
    attached.until("RolledBack", saying="elsewhere.example.com")
    wait_for("the revert", lambda: site.a.runs("namesrvAddr") == site.name_server.address)
    assert (site.a.runs("slaveTimeout"), site.b.runs("namesrvAddr")) == ("9000", site.name_server.address)

    seen = set()
    attached.edit(config={})
    wait_for("the owner's value", lambda: seen.add(site.a.runs("slaveTimeout")) or "5000" in seen)
    assert seen <= {"9000", "5000"}


@java_only
def test_removing_a_declared_retention_is_held_like_a_shorter_one(attached, site):
    site.b.update(HOURS, 0)
    site.attach(attached, config={HOURS: 72})
    attached.until("Applied")
    site.b.create("ledger")
    site.b.ask(rocketmqs.PUT_GROUP, json.dumps({"groupName": "billing"}).encode())
    site.b.ask(rocketmqs.COMMIT_OFFSET, consumerGroup="billing", topic="ledger", queueId=0, commitOffset=0)
    for _ in range(3):
        site.b.send("ledger", 3_500_000)

    attached.edit(config={})
    discard = attached.until("WouldDiscard", saying=f"{HOURS} 3d -> 0")["discard"]
    assert (discard["unread"], discard["groups"], site.b.runs(HOURS)) == (2, ["billing"], "72")
    attached.kubectl("annotate", attached.cluster, f"brokerconfig.dev/discard={discard['token']}")
    attached.until("Applied")
    assert (site.a.runs(HOURS), site.b.runs(HOURS)) == ("48", "0")


def test_an_import_has_only_the_users_topics_and_applying_it_writes_nothing(attached, site):
    for broker in (site.a, site.b):
        broker.create("audit", 3, perm=4, attributes="+message.type=FIFO")
        for internal in ("%RETRY%billing", "%DLQ%billing"):
            broker.create(internal, 1)
    wait_for("its route", lambda: len(site.name_server.routed("audit")) == 2)
    before, at = (site.a.writes(), site.b.writes()), ("--bootstrap", site.name_server.address)

    done = call("import", *at, "--engine", site.engine, "--name", attached.name)
    cluster, *policies = yaml.safe_load_all(done.stdout)
    specs = {body["metadata"]["name"]: body["spec"] for body in policies}
    assert specs.keys() <= {"audit", "pay-invoices"}, done.output
    assert (specs["audit"]["partitions"], specs["audit"]["config"].keys()) == (3, {"perm", "message.type"})
    assert cluster["spec"]["external"]["clusterId"] == "DefaultCluster"
    assert "no changes" in call("plan", "-", *at, input=done.stdout).stdout

    attached.edit(**cluster["spec"])
    attached.policy("audit", **{field: specs["audit"][field] for field in ("partitions", "config")})
    attached.until("Applied", "queuepolicy/audit")
    cluster["spec"]["config"] = {"autoCreateSubscriptionGroup": False}
    assert "true -> false" in call("plan", "-", *at, input=stream(cluster)).stdout
    assert (site.a.writes(), site.b.writes()) == before


@pytest.mark.parametrize(("before", "during"), [("RW", "R"), ("R", "RW")])
def test_an_override_of_a_topic_gives_back_what_it_had(attached, site, before, during):
    topic, bits = f"stock-{before}", {"RW": 6, "R": 4}

    def perms():
        return [broker.topics()[topic]["perm"] for broker in (site.a, site.b)]

    for broker in (site.a, site.b):
        broker.create(topic, 3, perm=bits[before])
    site.attach(attached)
    attached.override("night", {"queues": [topic]}, {"perm": during}, expiresAfter="1h")
    attached.until("Applied", "brokeroverride/night")
    assert perms() == [bits[during]] * 2

    attached.override("night", {"queues": [topic]}, {"perm": during}, expiresAfter="1s")
    attached.until("Expired", "brokeroverride/night")
    assert perms() == [bits[before]] * 2


def test_each_wrong_address_gets_its_own_fix(attached, site):
    site.attach(attached)
    for address, saying in (
        (site.a.address, "not a name server; give a name server's address, whose usual port is 9876"),
        ("mq.test.invalid:9876", "does not resolve"),
    ):
        attached.edit(external={"bootstrap": [address]})
        attached.until("BrokerUnreachable", saying=saying)
    attached.edit(external={"bootstrap": [site.name_server.address]}, admin={"tls": {}})
    attached.until("BrokerUnreachable", saying="remove spec.admin.tls")


class TestOnBrokersOfTheirOwn:
    def test_a_group_that_is_down_is_waited_for_until_it_is_forgotten(self, attached, own):
        a, slave, b = own.registered(own.broker("a"), own.broker("a", 1), own.broker("b"))
        a.send("a")
        # A value that a restart has lost is set again even so.
        drift = {"policy": "Report", "interval": "1s"}
        own.attach(attached, config={"autoCreateSubscriptionGroup": False}, drift=drift)
        attached.policy("first", deletionPolicy="Delete")
        attached.until("Applied", "queuepolicy/first")

        own.stop(b)
        assert states(attached.until("BrokerUnreachable", saying="b-0 is not registered"))["a-1"] == "Applied"
        attached.policy("second")
        attached.until("BrokerUnreachable", "queuepolicy/second", "the master of group b")
        attached.kubectl("delete", "queuepolicy/first", "--wait=false")
        attached.until("Applying", "queuepolicy/first", "the master of group b")
        assert "first" in a.topics()

        (b,) = own.registered(own.broker("b", home=b.home))
        attached.until("Applied", "queuepolicy/second")
        attached.kubectl("wait", "--for=delete", "queuepolicy/first")
        assert {"first", "second"} & b.topics().keys() == {"second"}
        assert own.name_server.routed("first") == []
        assert list(states(attached.until("Applied"))) == ["a-0", "a-1", "b-0"]
        assert [broker.runs("autoCreateSubscriptionGroup") for broker in (a, slave, b)] == ["false"] * 3

        own.stop(b)
        attached.kubectl("annotate", attached.cluster, "brokerconfig.dev/forget=b")
        attached.policy("third")
        attached.until("Applied", "queuepolicy/third")
        assert list(states(attached.until("Applied"))) == ["a-0", "a-1"]

    @pytest.mark.parametrize("sign", ["holds other messages", "still runs at"])
    def test_another_cluster_with_the_same_names_gets_no_write(self, attached, own, tmp_path, sign):
        with Site(own.engine, tmp_path / "twin") as other:
            ours, twin = own.broker("broker-a"), other.broker("broker-a")
            for site, broker in ((own, ours), (other, twin)):
                site.registered(broker)
                if "messages" in sign:
                    broker.send("broker-a")
            own.attach(attached, config={"autoCreateSubscriptionGroup": False})
            attached.policy("orders")
            attached.until("Applied", "queuepolicy/orders")
            before = twin.writes()

            other.attach(attached)
            said = condition(attached.until("ClusterMismatch", saying=sign), "Stalled")["message"]
            attached.until("ClusterMismatch", "queuepolicy/orders")
            assert twin.writes() == before

            meant = next(word for word in said.split() if "@" in word)
            attached.edit(external={"bootstrap": [other.name_server.address], "clusterId": meant})
            attached.until("Applied")
            wait_for("the topic", lambda: "orders" in twin.topics())

    def test_acls_limit_only_what_they_deny(self, attached, own):
        (broker,) = own.registered(own.broker("a", acls=True))
        user = {"username": "topics", "password": "the-users-password"}
        broker.ask(
            rocketmqs.CREATE_USER, json.dumps(user | {"userType": "Normal"}).encode(), username="topics"
        )
        entry = {"resource": "Topic:pay*", "actions": ["Create", "Update", "Get"], "decision": "Allow"}
        acl = {"subject": "User:topics", "policies": [{"policyType": "Custom", "entries": [entry]}]}
        broker.ask(rocketmqs.CREATE_ACL, json.dumps(acl).encode(), subject="User:topics")
        updates = int(broker.writes()[0])
        login = {"auth": {"secretRef": {"name": attached.name}}}

        own.attach(attached)
        attached.until("BrokerUnreachable", saying="set spec.admin.auth")
        attached.secret(attached.name, **user | {"password": "a-wrong-one"})
        attached.edit(admin=login)
        attached.until("BrokerUnreachable", saying="check the user name and the password")

        attached.secret(attached.name, **user)
        attached.policy("pay", partitions=2)
        attached.policy("hr", partitions=2)
        attached.until("Rejected", "queuepolicy/hr", "its ACLs deny")
        attached.until("Applied", "queuepolicy/pay")
        attached.edit(config={"autoCreateSubscriptionGroup": False})
        if own.engine == RUST:  # Java lets every user update its keys
            status = attached.until("Unsupported", saying="autoCreateSubscriptionGroup")
            assert "broker keys: its ACLs deny" in condition(status, "Limited")["message"]

        attached.secret(attached.name, **rocketmqs.OWNER)
        attached.until("Applied")
        assert broker.runs("autoCreateSubscriptionGroup") == "false"
        assert int(broker.writes()[0]) == updates + 1
        assert (
            "s-password"
            not in attached.kubectl("get", "events,brokerclusters", "--output=json", namespace=HOME).stdout
        )


def test_an_advertised_address_that_is_not_allowed_gets_no_connection(attached, own):
    unlisted = "127.0.0.2"
    broker = own.broker("a", advertised=unlisted)
    with socket.create_server((unlisted, broker.port)) as listener:
        wait_for("its registration", own.name_server.registered)
        own.attach(attached)
        attached.policy("never")
        attached.until("NotPermitted", saying="a-0 advertises an address that the operator may not dial")
        attached.until("NotPermitted", "queuepolicy/never")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_rusts_log_filter_is_set_for_a_while(attached, own):
    (broker,) = own.registered(own.broker("a", acls=True))
    attached.secret(attached.name, **rocketmqs.OWNER)
    own.attach(attached, admin={"auth": {"secretRef": {"name": attached.name}}})
    wanted, until = "info,rocketmq_store=debug", datetime.now(UTC) + timedelta(hours=1)

    def running():
        return broker.ask(RequestCode.RUNTIME_INFO).document()["table"]["sreLogFilterEffective"]

    attached.override("debug", {"all": True}, {"logFilter": wanted}, expiresAt=until.isoformat())
    attached.until("Applied", "brokeroverride/debug")
    assert running() == wanted
    attached.kubectl("delete", "brokeroverride/debug")
    wait_for("the earlier filter", lambda: running() != wanted)
