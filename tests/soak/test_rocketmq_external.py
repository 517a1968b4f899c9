"""Attaching to Java brokers that come, go and are elected. On loopback, with no root."""

import pytest

from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from devtools.waiting import wait_for
from tests.apiserver.conftest import (  # noqa: F401
    api_server,
    attached,
    external_operator,
)
from tests.apiserver.external.rocketmqs import HOST, JAVA, VERSIONS, Site
from tests.apiserver.external.test_rocketmq import TestOnBrokersOfTheirOwn, own, states  # noqa: F401
from tests.certificates import Authority


@pytest.fixture
def engine():
    return JAVA


def test_a_broker_keeps_its_name_and_its_override_through_an_election(attached, own):  # noqa: F811
    key, controller = "transactionCheckMax", own.controller()
    led = {"enableControllerMode": True, "controllerAddr": controller.address}
    (first,) = own.registered(own.broker("a", **led))
    (second,) = own.registered(own.broker("a", **led))
    assert own.name_server.registered() == {first.address: 0, second.address: 2}

    def elect_second():
        fields = {"clusterName": "DefaultCluster", "brokerName": "a", "brokerId": 2, "designateElect": True}
        controller.call(RequestCode.ELECT_MASTER, **fields, invokeTime=0)
        return own.name_server.registered() == {second.address: 0, first.address: 1}

    own.attach(attached)
    attached.override("one", {"brokers": ["a-1"]}, {key: 20})
    attached.until("Applied", "brokeroverride/one")
    wait_for("the election", elect_second, interval=1)
    attached.policy("after")
    attached.until("Applied", "queuepolicy/after")

    assert states(attached.until("Applied")) == {"a-1": "Applied", "a-2": "Applied"}
    assert (first.runs(key), second.runs(key)) == ("20", "15")
    assert "after" in second.topics()


@pytest.mark.parametrize("engine", VERSIONS)
def test_one_of_the_clusters_of_a_name_server_is_chosen(attached, own):  # noqa: F811
    blue, green = own.registered(own.broker("a", cluster="blue"), own.broker("b", cluster="green"))
    green.create("shared")
    before = green.writes()
    own.attach(attached)
    attached.until("ClusterMismatch", saying="blue, green; name one in spec.external.clusterId")

    attached.edit(external={"bootstrap": [own.name_server.address], "clusterId": "blue"})
    attached.policy("shared", deletionPolicy="Delete")
    attached.until("Applied", "queuepolicy/shared")
    attached.kubectl("delete", "queuepolicy/shared")
    assert "shared" not in blue.topics()
    assert (own.name_server.routed("shared"), green.writes()) == (["b"], before)


def test_tls_is_verified_with_the_given_authority(attached, tmp_path):  # noqa: F811
    issued = Authority().issue(HOST)
    for name, text in issued.items():
        (tmp_path / name).write_text(text)
    options = [f"-Dtls.server.certPath={tmp_path}/tls.crt", f"-Dtls.server.keyPath={tmp_path}/tls.key"]
    with Site(JAVA, tmp_path, ["-Dtls.test.mode.enable=false", *options]) as site:
        (broker,) = site.registered(site.broker("a"))
        site.attach(attached, admin={"tls": {}})
        attached.until("BrokerUnreachable", saying="give its authority in spec.admin.tls.caSecretRef")

        attached.secret(attached.name, **{"ca.crt": issued["ca.crt"]})
        attached.edit(admin={"tls": {"caSecretRef": {"name": attached.name}}})
        attached.policy("private")
        attached.until("Applied", "queuepolicy/private")
        assert "private" in broker.topics()
