"""A running RocketMQ cluster gets logins and ACLs, under producers and consumers that fail no request."""

import time

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.applications import ENGINES, Application, cluster_for_applications
from tests.e2e.rocketmq.test_auth import check_a_tenants_application
from tests.e2e.users import await_user, declare_user, example

TOPIC, GROUP = "payments", "billing"


def await_traffic(application):
    for which in ("sent", "received"):
        before = application.messages(which)
        wait_for(f"messages to be {which}", lambda: application.messages(which) > before, interval=1)  # noqa: B023


def running(cluster, name, login=None):
    application = Application(cluster, name, login)
    application.do("keep-sending", topic=TOPIC)
    application.do("consume", topic=TOPIC, group=GROUP)
    await_traffic(application)
    return application


@pytest.mark.timeout(600)
def test_a_tenants_application_on_the_rust_broker(sandbox):  # noqa: F811
    check_a_tenants_application(sandbox, "rocketmq-rust")


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("engine", ENGINES)
def test_logins_are_refused_in_one_step_and_fail_no_request_in_two(sandbox, engine):  # noqa: F811
    def upgrade(stage, check=True):
        return cluster.release.helm(
            {**cluster.values, "auth": {"enabled": True, "stage": stage}}, check=check
        )

    def roll(stage):
        began = time.monotonic()
        with cluster.watching_restarts() as restarted:
            upgrade(stage)
            cluster.await_applied(timeout=900)
        print(f"the stage {stage!r} took {time.monotonic() - began:.0f} s")
        assert sorted(restarted) == cluster.brokers

    with cluster_for_applications(sandbox, f"to-auth-{engine}", engine) as cluster:
        cluster.policy(TOPIC, partitions=2)
        cluster.await_applied(f"queuepolicy/{TOPIC}")
        anonymous = running(cluster, "anonymous")

        assert "set auth.stage to open" in upgrade("", check=False).stderr
        roll("open")
        login = declare_user(cluster, "billing", **example("user.yaml")["spec"])
        cluster.await_condition("Stalled", "NotEnforced", reference="brokeruser/billing")
        moved = running(cluster, "moved", login)
        await_traffic(anonymous)
        anonymous.do("disconnect")
        roll("")

        await_user(cluster.namespace, "billing")
        await_traffic(moved)
        sent = anonymous.messages("sent") | moved.messages("sent")
        wait_for(
            "every message to be read",
            lambda: sent <= anonymous.messages("received") | moved.messages("received"),
            interval=1,
        )
        print(f"{len(sent)} messages")
        assert [*anonymous.failures(), *moved.failures()] == []
        assert cluster.event_messages("RollingBack") == []
        assert {cluster.request(pod, 26, anonymous=True)["code"] for pod in cluster.brokers} == {16}
        cluster.await_names()
        assert "CODE: 16" in Application(cluster, "late").send(TOPIC)
