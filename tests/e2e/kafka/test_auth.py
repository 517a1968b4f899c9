"""`auth.enabled` on one node with TLS, and a tenant's application that has nothing but its Secret."""

import pytest

from devtools.waiting import wait_for
from tests.certificates import Authority
from tests.e2e.cluster import fresh_namespace
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.with_tls_and_sasl.setting import secret
from tests.e2e.users import assert_shown_nowhere, await_secret, await_user, declare_user, example

GRANT = {
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "auth-pay"}},
    "queues": ["pay.*"],
}
WITH_AUTH = {
    **VALUES,
    **example("values.yaml"),
    "tls": {"secretName": "orders-tls"},
    "main": {"replicas": 1},
    "drift": {"interval": "2s"},
    "queueAccess": [GRANT],
}
QUICK = "--command-property=max.block.ms={0} --command-property=retry.backoff.ms=1000"


def console(kafka, tool, properties, bootstrap, arguments, input=""):
    kafka.tools.write("/tmp/own.properties", properties)
    command = f"/opt/kafka/bin/kafka-console-{tool}.sh --bootstrap-server {bootstrap} {arguments}"
    return kafka.tools.shell(f"echo {input} | {command} --command-config /tmp/own.properties", check=False)


def produce(kafka, login, topic, message, patience=30_000):
    """What the tool has complained of."""
    arguments = f"--topic {topic} --sync {QUICK.format(patience)}"
    done = console(kafka, "producer", login["client.properties"], login["bootstrap"], arguments, message)
    return done.stderr + done.stdout if done.returncode else ""


@pytest.mark.timeout(600)
def test_a_tenants_application_needs_only_its_secret_and_gets_only_its_topic(sandbox):
    with kafka_namespace(sandbox, "auth") as kafka, fresh_namespace(sandbox, "auth-pay") as tenant:
        secret(kafka, "orders-tls", Authority().issue("orders.auth.svc", "*.orders.auth.svc"))
        kafka.release.helm(WITH_AUTH)
        kafka.tools.start()
        kafka.await_applied()
        nodes, instances = await_secret(kafka.namespace, "orders-auth"), kafka.release.instances()
        kafka.policy("pay.invoices", namespace=tenant, partitions=1)
        kafka.policy("salaries", partitions=1)
        rights = {"produces": ["pay.invoices"], "consumes": [{"queue": "pay.*", "group": "pay.billing"}]}
        login = declare_user(kafka, "billing", tenant, **rights)
        await_user(tenant, "billing")

        assert login["bootstrap"] == "orders.auth.svc:9096"
        assert produce(kafka, login, "pay.invoices", "first") == ""
        reading = (
            "--topic pay.invoices --group pay.billing --from-beginning --max-messages 1 --timeout-ms 60000"
        )
        read = console(kafka, "consumer", login["client.properties"], login["bootstrap"], reading)
        assert read.stdout.split() == ["first"], read.stderr
        assert "TopicAuthorizationException" in produce(kafka, login, "salaries", "stray")
        trust = [line for line in login["client.properties"].splitlines() if line.startswith("ssl.")]
        anonymous = {**login, "client.properties": "\n".join(["security.protocol=SSL", *trust])}
        assert "disconnected" in produce(kafka, anonymous, "pay.invoices", "stray", patience=3000)

        kafka.kubectl("delete", "secret/orders-auth")
        assert await_secret(kafka.namespace, "orders-auth") == nodes
        tenant.kubectl("delete", "secret/billing")
        renewed = await_secret(tenant, "billing")
        assert produce(kafka, renewed, "pay.invoices", "second") == ""
        assert_shown_nowhere(kafka, nodes["password"], login["password"], renewed["password"])

        tenant.kubectl("delete", "brokeruser/billing")
        tenant.kubectl("wait", "secret/billing", "--for=delete", "--timeout=60s")
        for revoked in (renewed, login):
            wait_for(
                "the login to be refused",
                lambda: "SaslAuthenticationException" in produce(kafka, revoked, "pay.invoices", "late"),  # noqa: B023
            )
        assert kafka.release.instances() == instances
