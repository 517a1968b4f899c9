"""The webhook and the command line on BrokerUsers, held to what the operator then does on real Kafka."""

import json
from contextlib import closing

import pytest
import yaml
from kafka import KafkaConsumer

from brokerconfig.engines.acls import Acl
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, TEAM
from tests.apiserver.external.rocketmqs import OWNER, RUST, Site
from tests.apiserver.users.authorized_rocketmq import put_entry, put_user
from tests.unit.cli.calling import body, call, call_json, stream


@pytest.fixture
def flags(api_server):
    return "--kubeconfig", api_server.kubeconfig, "-n", HOME


def user_of(attached, name, **spec):
    return body("BrokerUser", name, {"clusterRef": {"name": attached.name, "namespace": HOME}, **spec})


def reading(kafka, topic, group):
    consumer = KafkaConsumer(topic, group_id=group, bootstrap_servers=kafka.bootstrap)
    wait_for("the consumer to join", lambda: consumer.poll(100) or consumer.assignment(), timeout=60)
    return closing(consumer)


def acls_in(plan, kind):
    return {
        Acl.of(acl["resource"], acl["name"], acl["operation"])
        for change in plan["clusters"][0]["changes"]
        if change["kind"] == kind and (acl := change["acl"])
    }


def test_the_previews_of_a_users_life_come_true(attached, closed, flags):
    name = attached.name
    user, topic, group = f"brokeruser/{name}", f"{name}.in", f"{name}.group"
    closed.create(topic)
    closed.attach(attached)
    attached.until("Applied")
    denial = attached.user(name, check=False, produces=["a*b"], quotas={"producer_byte_rat": 1})
    assert denial.returncode == 1 and "spec.produces[0]: an ACL matches a name or a prefix" in denial.stderr
    assert "did you mean producer_byte_rate?" in denial.stderr

    spec = {"produces": [f"{name}.out*"], "consumes": [{"queue": topic, "group": group}]}
    new, edited = (stream(user_of(attached, name, **each)) for each in (spec, {"produces": spec["produces"]}))
    by_address = "--bootstrap", closed.bootstrap, "-n", HOME

    planned = acls_in(call_json("plan", "-", *flags, input=new)[1], "grant")
    assert acls_in(call_json("plan", "-", *by_address, input=new)[1], "grant") == planned
    assert not closed.acls(name) and name not in closed.logins()
    assert f"Warning: live: login {name} is created" in attached.user(name, **spec).stderr
    attached.until("Applied", user)
    assert closed.acls(name) == planned and len(planned) == 3
    assert call("plan", "-", *flags, input=new).stdout.endswith("Plan: no changes\n")

    closed.grant(name, by_hand := Acl.of("topic", topic, "Write"))
    with reading(closed, topic, group):
        wait_for("the status", lambda: {"groups", "unmanagedAcls"} <= attached.get(user)["status"].keys())
        code, plan = call_json("plan", "-", *flags, input=edited)
        interruption = f"group {group} is reading {topic} now, which user {name} could no longer do"
        assert (code, plan["clusters"][0]["interrupts"]) == (1, [interruption])
        asked = call("plan", "-", *by_address, input=edited).stdout
        assert f"could not read {topic}, as group {group} does" in asked

        (declared,) = call_json("explain", name, "--queue", topic, *flags)[1]["users"]
        assert (declared["username"], declared["read"], declared["write"]) == (name, True, True)
        assert [acl["madeBy"] for acl in declared["acls"]] == [f"BrokerUser/{HOME}/{name}", "someone else"]
        found = call_json("explain", "--queue", topic, *by_address)[1]["users"]
        assert (name, True, True) in [(one["username"], one["read"], one["write"]) for one in found]
        shown = [call(*words, *flags).stdout for words in (("explain", user), ("status", name))]
        assert "spec.consumes[0].group" in shown[0] and group in shown[1]
        assert attached.secret_data(name)["password"] not in str([plan, asked, found, shown])
        assert interruption in attached.user(name, produces=spec["produces"]).stderr
    attached.until("Applied", user)
    assert closed.acls(name) == planned - acls_in(plan, "revoke") | {by_hand}

    assert call("rotate", name, *flags).exit_code == 0
    wait_for("the rotation", lambda: attached.get(user)["status"].get("previousUsername") == name)
    assert f"waits until {name} is removed" in call("rotate", user, *flags).stdout
    deletion = call_json("plan", "-", "--delete", *flags, input=edited)[1]["clusters"][0]["access"]
    assert {f"live: login {name} is removed", f"live: login {name}_alt is removed"} <= set(deletion)
    assert not any(str(by_hand) in line for line in deletion)


def test_a_tenant_loses_what_the_edit_of_its_grant_warns_of(attached, closed, api_server, tmp_path):
    name = attached.name
    closed.attach(attached, queueAccess=[{"namespaceSelector": {}, "queues": [f"{name}.*"]}])
    attached.until("Applied")
    attached.user(name, TEAM, produces=[f"{name}.a", f"{name}.b"])
    attached.until("Applied", f"brokeruser/{name}", namespace=TEAM)

    said = attached.edit(queueAccess=[{"namespaceSelector": {}, "queues": [f"{name}.a"]}]).stderr
    assert f"revoke: Write on topic {name}.b (user {TEAM}.{name}, no longer in spec.queueAccess)" in said
    attached.until("NotPermitted", f"brokeruser/{name}", namespace=TEAM)
    wait_for(
        "the revocation", lambda: closed.acls(f"{TEAM}.{name}") == {Acl.of("topic", f"{name}.a", "Write")}
    )

    # A tenant that may read only its own users can still have them explained.
    for words in (
        ("serviceaccount", name),
        ("role", name, "--verb=get", "--resource=brokerusers"),
        ("rolebinding", name, f"--role={name}", f"--serviceaccount={TEAM}:{name}"),
    ):
        attached.kubectl("create", *words, namespace=TEAM)
    config = yaml.safe_load(api_server.kubeconfig.read_text())
    config["users"][0]["user"] = {
        "token": attached.kubectl("create", "token", name, namespace=TEAM).stdout.strip()
    }
    (tmp_path / "config").write_text(json.dumps(config))

    def explained():
        return call("explain", f"bu/{name}", "--kubeconfig", tmp_path / "config", "-n", TEAM).stdout

    shown = wait_for("the role to hold", explained)
    assert f"Write on topic {name}.a" in shown and "RBAC does not let you read the BrokerCluster" in shown


def test_one_token_is_in_the_warning_the_plan_and_the_status(attached, open_kafka, flags):
    name, kafka = attached.name, open_kafka
    user = f"brokeruser/{name}"
    kafka.create(name)
    kafka.attach(attached)
    attached.until("Applied")
    manifests = stream(attached.get() | {"status": {}}, user_of(attached, name, produces=[name]))
    with reading(kafka, name, f"old-{name}"):
        code, asked = call_json("plan", "-", "-n", HOME, "--bootstrap", kafka.bootstrap, input=manifests)
        warned = attached.user(name, produces=[name]).stderr
        held = attached.until("WouldLockOut", user)["lockOut"]
        assert f"brokerconfig approve {user} -n {HOME}" in call("status", name, *flags).stdout
        assert call("approve", user, "--token=0", *flags).exit_code == 1
        assert call("approve", user, *flags).exit_code == 0
        attached.until("Applied", user)

    assert kafka.acls(name) == {Acl.of("topic", name, "Write")}
    (plan,) = asked["clusters"]
    (change,) = (change for change in plan["changes"] if change["acl"])
    assert (code, change["reason"]) == (1, "Held")
    assert (change["approval"]["token"], change["approval"]["closes"]) == (held["token"], held["resources"])
    assert any(note.startswith(f"group old-{name} is reading {name} now") for note in plan["notes"])
    assert f"brokerconfig.dev/approve={held['token']}" in warned


def test_rocketmqs_users_are_compared_with_no_write_and_no_password(tmp_path):
    (login := tmp_path / "tools.yml").write_text(
        "accessKey: {username}\nsecretKey: {password}\n".format(**OWNER)
    )
    with Site(RUST, tmp_path / "site") as site:
        (broker,) = site.registered(site.broker("a", acls=True))
        put_user(broker, "old", "the-old-password")
        put_entry(broker, "old", "Topic:pay*", "Pub")
        words = "--bootstrap", site.name_server.address, f"--engine={RUST}", "--command-config", login
        spec = {"clusterRef": {"name": "orders"}, "consumes": [{"queue": "pay", "group": "billing"}]}
        users = stream(
            body("BrokerUser", "billing", spec | {"groups": [{"name": "billing"}]}),
            body(
                "BrokerUser", "old", {"clusterRef": {"name": "orders"}, "produces": ["pay*"], "adopt": True}
            ),
        )
        before = broker.writes()
        code, plan = call_json("plan", "-", *words, input=users)
        explained = call_json("explain", "--queue=pay", *words)[1]
        assert broker.writes() == before

    assert (code, plan["clusters"][0]["access"]) == (
        0,
        [
            "live: login billing is created",
            "live: Secret default/billing is created",
            "grant: Sub on group billing (user billing)",
            "grant: Get on topic pay (user billing)",
            "grant: Sub on topic pay (user billing)",
            "live: login old_alt is created for a rotation; old is removed when the overlap ends",
            "live: Secret default/old is created",
            "live: creates group billing",
        ],
    )
    assert ("old", False, True) in [
        (one["username"], one["read"], one["write"]) for one in explained["users"]
    ]
    assert not any(password in str([plan, explained]) for password in ("the-old-password", OWNER["password"]))
