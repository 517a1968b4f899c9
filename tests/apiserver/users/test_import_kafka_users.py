"""Users that somebody made by hand on a real Kafka, imported and applied through the real operator."""

import asyncio
import contextlib
import json
import secrets

import pytest
from kafka.protocol.admin import AlterClientQuotasRequest

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.targets import Credentials
from devtools.waiting import wait_for
from tests.apiserver.external.plain_kafka import FIRST, HOST
from tests.apiserver.external.request_log import request_log
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.users.authorized_kafka import AUTHORITY, OPERATOR, SUPER_USERS
from tests.apiserver.users.imported import apply_import, from_pods, run_import, users_in
from tests.unit.importing.importing import of_text
from tests.unit.importing.test_kafkausers import rule, text_of, user
from tests.unit.importing.test_running import Pod

PASSWORD = "kept-by-its-owner"
LOGIN = {"ca.crt": AUTHORITY.certificate, "username": OPERATOR.username, "password": OPERATOR.password}
RIGHTS = {
    Acl.of("topic", "imported.*", "Write"),
    Acl.of("topic", "imported.orders", "Read"),
    Acl.of("topic", "imported.orders", "DescribeConfigs"),
    Acl.of("group", "imported", "Read"),
    Acl.of("transactionalId", "imported-*", "Write"),
    Acl.of("topic", "imported.secret", "Read", host="192.0.2.7"),
    Acl.of("cluster", "kafka-cluster", "IdempotentWrite"),
}
IMPLIED, UNSAYABLE = Acl.of("topic", "imported.in", "Write"), Acl("group", "a*", False, "Read")
DENIED = {Acl.of("topic", "*", "Read"), Acl.of("topic", "imported.secret", "All", allows=False)}


def client_file(kafka, folder, username=OPERATOR.username):
    (folder / "ca.pem").write_text(AUTHORITY.certificate)
    login = f'required username="{username}" password="{OPERATOR.password}";'
    (file := folder / "client.properties").write_text(
        f"bootstrap.servers={kafka.address}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={folder}/ca.pem\n"
        f"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule {login}\n"
    )
    return f"--command-config={file}"


@pytest.fixture
def tag(closed):
    """In the name of each user of this test, since other tests have theirs on the same broker."""
    tag = f"imp{secrets.token_hex(2)}"
    closed.set_password(tag, PASSWORD)
    closed.grant(tag, *RIGHTS, IMPLIED, UNSAYABLE)
    return tag


def only(tag, bodies):
    return [body for body in bodies if body["kind"] == "BrokerCluster" or tag in body["metadata"]["name"]]


@contextlib.contextmanager
def watching_writes(kafka):
    with asyncio.Runner() as runner:
        stack, log = contextlib.AsyncExitStack(), [kafka.directory / f"{FIRST}.log"]
        writes = runner.run(stack.enter_async_context(request_log(HOST, {FIRST: kafka.ports[FIRST]}, log)))
        try:
            yield lambda: runner.run(writes()) - {"SASL_HANDSHAKE", "SASL_AUTHENTICATE"}
        finally:
            runner.run(stack.aclose())


def test_an_applied_import_writes_nothing_and_its_login_can_become_a_password(
    closed, attached, operator, tag, tmp_path
):
    subject = f"CN={tag},O=Shop"
    closed.grant(subject, *DENIED)
    closed.grant(OPERATOR.username, own := Acl.of("topic", tag, "Read"))

    with watching_writes(closed) as writes:
        bodies, report, output = run_import(attached, client_file(closed, tmp_path))
        events = apply_import(attached, only(tag, bodies), report, **LOGIN)
        assert (writes(), events) == (set(), set())

        closed.revoke(OPERATOR.username, own)
        users = users_in(bodies)
        assert OPERATOR.username not in users and users_in(only(tag, bodies)).keys() == {tag, subject}
        assert any("operator, which is the operator's own user" in note for note in report["notes"])
        assert OPERATOR.password not in output
        left_out = {row["key"] for row in report["leftOut"] if f"user {tag}" in row["of"]}
        assert left_out == {str(IMPLIED), str(UNSAYABLE)}
        assert set(attached.get(f"brokeruser/{tag}")["status"]["unmanagedAcls"]) == left_out

        moved = users[tag]["spec"] | {"authentication": {"type": "Password", "username": tag}}
        attached.apply("BrokerUser", tag, moved)
        attached.until("Applied", f"brokeruser/{tag}")
        assert {"ALTER_USER_SCRAM_CREDENTIALS", "CREATE_ACLS"} <= writes()

    secret = attached.secret_data(tag)
    assert closed.accepts(tag, PASSWORD) and closed.accepts(f"{tag}_alt", secret["password"])
    assert closed.acls(f"{tag}_alt") >= RIGHTS
    wait_for(
        "its age",
        lambda: metric(operator, "brokerconfig_oldest_password_age_seconds", broker_cluster=attached.name),
    )

    attached.kubectl("delete", f"brokeruser/{users[subject]['metadata']['name']}")
    wait_for("the adopted ACLs to go", lambda: not closed.acls(subject))


def test_a_labelled_secret_keeps_the_password_and_so_does_another_import(closed, attached, tag, tmp_path):
    bodies, report, _ = run_import(attached, client_file(closed, tmp_path))
    apply_import(attached, only(tag, bodies), report, **LOGIN)
    attached.kubectl("create", "secret", "generic", tag, f"--from-literal=password={PASSWORD}")
    attached.kubectl("label", "secret", tag, f"brokerconfig.dev/user={tag}")
    spec = users_in(bodies)[tag]["spec"]

    attached.apply("BrokerUser", tag, spec | {"authentication": {"type": "Password", "username": tag}})

    assert attached.until("Applied", f"brokeruser/{tag}")["username"] == tag
    assert PASSWORD in attached.secret_data(tag)["client.properties"] and closed.accepts(tag, PASSWORD)

    attached.apply("BrokerUser", tag, spec)

    attached.until("Applied", f"brokeruser/{tag}")
    assert closed.accepts(tag, PASSWORD) and closed.acls(tag) >= RIGHTS


def test_a_kafka_user_is_handed_over_with_no_write(closed, attached, tag):
    entries = [([("user", tag)], [("producer_byte_rate", 1024.0, False)])]
    assert not closed.call(AlterClientQuotasRequest, entries=entries).entries[0].error_code
    closed.grant(tag, Acl.of("topic", f"{tag}-last", "Read"))  # once the broker shows this, it has the quota
    rules = (
        rule("topic", "imported.", "prefix", operation="Write"),
        rule("topic", "imported.orders", operations=["Read", "DescribeConfigs"]),
        rule("topic", "imported.secret", operation="Read", host="192.0.2.7"),
        {"resource": {"type": "cluster"}, "operation": "IdempotentWrite"},
    )
    text = text_of(user(tag, *rules, quotas={"producerByteRate": 1024}))
    bodies = json.loads(of_text("kafka", text, f"--name={attached.name}").text)["items"]

    with watching_writes(closed) as writes:
        closed.attach(attached)
        assert (apply_import(attached, bodies, {"secrets": []}), writes()) == (set(), set())

    assert list(users_in(bodies)) == [tag] and closed.accepts(tag, PASSWORD)


def test_a_login_that_may_not_list_users_imports_the_rest(closed, attached, tag, tmp_path):
    closed.create(tag, {})
    closed.grant("limited", *(rights := [Acl.of("topic", tag, "All")]))

    bodies, report, _ = run_import(attached, client_file(closed, tmp_path, "limited"))

    closed.revoke("limited", *rights)
    assert [body["kind"] for body in bodies] == ["BrokerCluster", "QueuePolicy"]
    assert any(row["of"] == ["users and ACLs"] and "Describe" in row["reason"] for row in report["leftOut"])


def test_running_pods_give_their_users_but_for_the_super_users_in_their_file(closed, tag):
    closed.grant("root", own := Acl.of("topic", tag, "Read"))
    pod = Pod(closed.ports[FIRST], f"super.users={SUPER_USERS}\n", credentials=Credentials())

    users, notes = from_pods("kafka", closed.version, pod)

    closed.revoke("root", own)
    assert users[tag] == {*RIGHTS, IMPLIED, UNSAYABLE} and "root" not in users
    assert any("root, which is a super user" in note for note in notes)
