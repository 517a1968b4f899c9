"""`auth.enabled` on one broker, and a tenant's application that has nothing but its Secret."""

import pytest

from devtools.waiting import wait_for
from tests.e2e.cluster import fresh_namespace
from tests.e2e.rocketmq.applications import Application, cluster_for_applications
from tests.e2e.users import assert_shown_nowhere, await_secret, await_user, declare_user, example

TENANTS = {"matchLabels": {"kubernetes.io/metadata.name": "signed-pay"}}
ONE_BROKER = {
    "groups": [{"name": "a", "replicas": 1}],
    "drift": {"interval": "2s"},
    "queueAccess": [{"namespaceSelector": TENANTS, "queues": ["pay-*"]}],
    "clients": {"trustTenants": True},
}
REFUSED = "CODE: 16"


@pytest.mark.timeout(600)
def test_a_tenants_application_needs_only_its_secret_and_gets_only_its_topic(sandbox):
    check_a_tenants_application(sandbox, "rocketmq")


def check_a_tenants_application(sandbox, engine):
    values = ONE_BROKER | example("values.yaml")
    with (
        cluster_for_applications(sandbox, "signed", engine, **values) as cluster,
        fresh_namespace(sandbox, "signed-pay") as tenant,
    ):
        brokers, instances = await_secret(cluster.namespace, "orders-auth"), cluster.release.instances()
        for topic in ("pay-invoices", "salaries"):
            cluster.policy(topic, partitions=1)
            cluster.await_applied(f"queuepolicy/{topic}")
        rights = {"produces": ["pay-invoices"], "consumes": [{"queue": "pay-*", "group": "pay-billing"}]}
        login = declare_user(cluster, "billing", tenant, **rights)
        await_user(tenant, "billing")

        billing = Application(cluster, "billing", login)
        assert billing.send("pay-invoices") == ""
        billing.do("consume", topic="pay-invoices", group="pay-billing")
        wait_for("the message", lambda: billing.messages("received") == billing.messages("sent"))
        assert billing.failures() == []
        assert REFUSED in billing.send("salaries")
        assert REFUSED in Application(cluster, "anonymous").send("pay-invoices")

        cluster.kubectl("delete", "secret/orders-auth")
        assert await_secret(cluster.namespace, "orders-auth") == brokers
        tenant.kubectl("delete", "secret/billing")
        new_login = await_secret(tenant, "billing")
        renewed = Application(cluster, "renewed", new_login)
        assert [renewed.send("pay-invoices"), billing.send("pay-invoices")] == ["", ""]
        assert_shown_nowhere(cluster, brokers["password"], login["password"], new_login["password"])

        tenant.kubectl("delete", "brokeruser/billing")
        tenant.kubectl("wait", "secret/billing", "--for=delete", "--timeout=60s")
        wait_for(
            "both logins to be refused",
            lambda: all(REFUSED in application.send("pay-invoices") for application in (billing, renewed)),
            interval=1,
        )
        assert cluster.release.instances() == instances
