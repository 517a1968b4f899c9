"""BrokerUsers on real RocketMQ brokers, through the real operator. A soak runs the same on Java."""

import json

import pytest

from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, TEAM
from tests.apiserver.external.rocketmqs import COMMIT_OFFSET, OWNER, RUST
from tests.apiserver.monitoring.scraping import scrape
from tests.apiserver.users.authorized_rocketmq import (
    AuthorizedSite,
    Client,
    entries,
    groups,
    may_send,
    put_entry,
    put_user,
    users,
)

ONLY_THE_OTHER_TOPIC_IS_REFUSED = ["drained", "denied 310", "failed"]


@pytest.fixture(scope="module")
def engine():
    return RUST


@pytest.fixture(scope="module")
def site(engine, tmp_path_factory):
    with AuthorizedSite(engine, tmp_path_factory.mktemp(engine)) as found:
        yield found.start()


def applied(attached, name, namespace=HOME, **spec):
    attached.user(name, namespace, **spec)
    attached.until("Applied", f"brokeruser/{name}", namespace=namespace)
    return attached.secret_data(name, namespace)


def rotated(attached, name):
    before = attached.secret_data(name)["username"]
    attached.kubectl("annotate", "--overwrite", f"brokeruser/{name}", f"brokerconfig.dev/rotate={before}")
    wait_for("the rotation", lambda: attached.secret_data(name)["username"] != before)
    return attached.secret_data(name)


def assert_told_nobody(attached, operator, *secrets):
    told = [operator.log_file.read_text(), scrape(operator)]
    told.append(attached.kubectl("get", "events,brokerusers,brokerclusters", "--output=json").stdout)
    assert secrets[0]["username"] in told[0]
    for password in (OWNER["password"], *(secret["password"] for secret in secrets)):
        assert not any(password in text for text in told)


class TestCore:
    def test_apaches_client_needs_only_the_secret_and_outlasts_a_rotation(
        self, attached, site, operator, tmp_path
    ):
        site.create("invoices", "salaries")
        site.attach(attached)
        rights = {"produces": ["invoices"], "consumes": [{"queue": "invoices", "group": "billing"}]}
        first = applied(attached, "billing", **rights)
        assert first["bootstrap"] == site.name_server.address
        for broker in site.brokers:
            assert entries(broker, "billing") == {
                "Topic:invoices": ["Get", "Pub", "Sub"],
                "Group:billing": ["Sub"],
            }

        with Client(tmp_path / "first", first, "invoices", "billing", "salaries") as client:
            client.consumes_more()
            second = rotated(attached, "billing")
            assert all(may_send(broker, second, "invoices") for broker in site.brokers)
            client.consumes_more()
            active = [{"name": "billing", "activeQueues": ["invoices"]}]
            wait_for(
                "its group", lambda: attached.get("brokeruser/billing")["status"].get("groups") == active
            )
            assert client.finish() == ONLY_THE_OTHER_TOPIC_IS_REFUSED

        applied(attached, "billing", **rights, rotation={"overlap": "1s"})
        wait_for(
            "the first login to go", lambda: not any("billing" in users(broker) for broker in site.brokers)
        )
        assert not any(may_send(broker, first, "invoices") for broker in site.brokers)
        assert_told_nobody(attached, operator, first, second)

    def test_a_changed_password_and_a_new_volume_are_repaired(self, attached, site, operator):
        site.attach(attached)
        first = applied(attached, "shop", produces=["carts"])
        put_user(site.slave, "shop", "set-by-hand")
        wait_for("the password", lambda: may_send(site.slave, first, "carts"))

        # With its Secret gone, only the other brokers know the password that running clients have.
        attached.kubectl("delete", "secret/shop")
        wait_for("a Secret", lambda: attached.get("brokeruser/shop")["status"].get("username") == "shop_alt")
        second = attached.secret_data("shop")
        with site.without("slave", keeps_volume=False):
            pass
        wait_for(
            "both logins", lambda: all(may_send(site.slave, secret, "carts") for secret in (first, second))
        )
        attached.until("Applied", "brokeruser/shop")
        assert_told_nobody(attached, operator, first, second, {"password": "set-by-hand"})

    def test_changes_wait_for_a_broker_that_is_down_and_then_reach_it(self, attached, site):
        site.attach(attached)
        leaver = applied(attached, "leaver", produces=["parcels"])
        stayer = applied(attached, "stayer", produces=["parcels", "returns"])
        applied(attached, "bystander", produces=["parcels"])

        with site.without("slave"):
            attached.kubectl("delete", "brokeruser/leaver")
            attached.user("stayer", produces=["parcels", "labels"])
            attached.user("newcomer", produces=["parcels"])
            wait_for(
                "the masters", lambda: "leaver" not in users(site.b) and may_send(site.a, stayer, "labels")
            )
            for name in ("stayer", "newcomer"):
                attached.until("Applying", f"brokeruser/{name}", saying="a-1 does not answer")
            wait_for(
                "the cluster to tell",
                lambda: "leaver is not revoked yet" in json.dumps(attached.get()),
            )
            attached.until("Applied", "brokeruser/bystander")
            assert not may_send(site.a, stayer, "returns")
            assert attached.kubectl("get", "secret/newcomer", check=False).returncode

        for name in ("stayer", "newcomer"):
            attached.until("Applied", f"brokeruser/{name}")
        assert entries(site.slave, "stayer") == {"Topic:parcels": ["Pub"], "Topic:labels": ["Pub"]}
        wait_for("the revocation", lambda: "leaver" not in users(site.slave))
        assert not may_send(site.slave, leaver, "parcels")

    def test_what_others_have_granted_stays(self, attached, site):
        site.attach(attached)
        secret = applied(attached, "audit", produces=["trail", "notes"])
        for broker in site.brokers:
            put_entry(broker, "audit", "Topic:trail", "Pub", "Get")
            put_entry(broker, "audit", "*", "List", policy="Default")
        theirs = ["Get on topic trail", "List on default-any *"]
        wait_for(
            "the report", lambda: attached.get("brokeruser/audit")["status"].get("unmanagedAcls") == theirs
        )
        rotated(attached, "audit")
        assert entries(site.b, "audit_alt") == entries(site.b, "audit")

        attached.kubectl("delete", "brokeruser/audit")
        for broker in site.brokers:
            wait_for("the revocation", lambda broker=broker: "audit_alt" not in users(broker))
            wait_for(
                "the login to end", lambda broker=broker: users(broker)["audit"]["userStatus"] == "disable"
            )
            assert entries(broker, "audit") == {"Topic:trail": ["Get"], "*": ["List"]}
            assert users(broker)["audit"]["password"] != secret["password"]

    def test_a_tenant_gets_no_login_that_would_show_it_a_password_or_the_brokers_topics(self, attached, site):
        site.attach(attached, queueAccess=[{"namespaceSelector": {}, "queues": ["*"]}])
        attached.user("guest", TEAM, produces=["visits"])
        attached.until("NotPermitted", "brokeruser/guest", saying="initAuthenticationUser", namespace=TEAM)
        assert f"{TEAM}.guest" not in users(site.a)

        attached.edit(clients={"trustTenants": True})
        secret = applied(attached, "guest", TEAM, produces=["visits"])
        assert may_send(site.a, secret, "visits")
        attached.user("guest", TEAM, produces=["visits", "Default*"])
        attached.until("NotPermitted", "brokeruser/guest", saying="reaches DefaultCluster", namespace=TEAM)
        assert not may_send(site.a, secret, "DefaultCluster")

    def test_a_groups_keys_are_kept_on_every_master_and_its_lag_is_shown(self, attached, site):
        site.create("orders")
        theirs = {"groupName": "packing", "retryQueueNums": 2, "attributes": {"+lite.sub.model": "Exclusive"}}
        site.a.ask(RequestCode.PUT_GROUP, json.dumps(theirs).encode())
        site.attach(attached)
        config = {
            "retryMaxTimes": 3,
            "priority.factor": 50,
            "groupRetryPolicy.exponentialRetryPolicy.max": "1m",
        }
        consumes = [{"queue": "orders", "group": "packing"}]
        applied(attached, "packer", consumes=consumes, groups=[{"name": "packing", "config": config}])

        def runs(master):
            group = groups(master)["packing"]
            longest = (group["groupRetryPolicy"].get("exponentialRetryPolicy") or {}).get("max")
            return group["retryMaxTimes"], group["retryQueueNums"], group["attributes"], longest

        wanted = 3, 2, {"lite.sub.model": "Exclusive", "priority.factor": "50"}, 60_000
        assert runs(site.a) == runs(site.b) == wanted
        site.b.ask(RequestCode.PUT_GROUP, json.dumps({"groupName": "packing", "retryQueueNums": 2}).encode())
        wait_for("the repair", lambda: runs(site.b) == wanted)

        for master, count in ((site.a, 3), (site.b, 2)):
            for _ in range(count):
                master.send("orders")
            master.ask(COMMIT_OFFSET, consumerGroup="packing", topic="orders", queueId=0, commitOffset=1)
        shown = [{"name": "packing", "lag": 3, "unmanagedKeys": ["lite.sub.model", "retryQueueNums"]}]
        wait_for("the lag", lambda: attached.get("brokeruser/packer")["status"].get("groups") == shown)

        attached.kubectl("delete", "brokeruser/packer")
        unset = 16, 2, {"lite.sub.model": "Exclusive", "priority.factor": "100"}, 7_200_000
        wait_for("our keys to go", lambda: runs(site.a) == runs(site.b) == unset)
        assert site.a.ask(RequestCode.CONSUMER_OFFSETS).document()["offsetTable"]["orders@packing"] == {
            "0": 1
        }
