"""What holds for both RocketMQ brokers, beyond what holds for every engine."""

import json
import secrets

from devtools.waiting import wait_for
from tests.e2e.contract import Contract
from tests.e2e.rocketmq.cluster import CANARY, EXAMPLES, TRAFFIC

NO_SUCH_TOPIC = 17


class RocketMQContract(Contract):
    typo = ("autoCreateTopicsEnable", "autoCreateTopicEnable")
    number_key = "fileReservedTime"
    live_edit = {"brokerPermission": 7}
    restart_edit = ("flushConsumerOffsetInterval", 4000, "5s -> 4s")

    def before_the_roll(self, cluster):
        masters, failures = cluster.masters(), cluster.drive(do="count")["failures"]

        def slaves_go_first_and_every_send_succeeds(restarted):
            assert sorted(restarted[-len(masters) :]) == masters
            assert {leg["perm"] for leg in cluster.route_of(TRAFFIC).values()} == {6}
            assert cluster.drive(do="count")["failures"][len(failures) :] == []

        return slaves_go_first_and_every_send_succeeds

    def test_a_live_key_changes_what_a_broker_does_with_no_restart_and_outlasts_one(self, cluster):
        def sending_to_a_new_topic():
            return cluster.send(master, f"unheard-of-{secrets.token_hex(4)}")

        master = cluster.masters()[0]
        assert cluster.send(master, "created-by-a-send") == 0
        # Or it would be a topic that only one group has, and no roll could go past.
        cluster.policy("created-by-a-send", deletionPolicy="Delete")
        cluster.await_applied("queuepolicy/created-by-a-send")
        cluster.kubectl("delete", "queuepolicy/created-by-a-send")

        with cluster.watching_restarts() as restarted:
            answer = cluster.configure({"autoCreateTopicEnable": False})
        assert f"live: autoCreateTopicEnable true -> false ({len(cluster.brokers)} brokers)" in answer.stderr
        assert restarted == []
        assert sending_to_a_new_topic() == NO_SUCH_TOPIC

        # Suspended, so that it is the file that brings the value back.
        cluster.patch(suspend=True)
        cluster.restart_by_hand(master)
        wait_for("a master again", lambda: len(cluster.masters()) == 2)
        assert cluster.config_of(master)["autoCreateTopicEnable"] == "false"
        master = cluster.masters()[0]
        assert sending_to_a_new_topic() == NO_SUCH_TOPIC

    def test_drift_is_repaired_and_a_key_that_we_never_set_is_left_alone(self, cluster):
        pod = cluster.brokers[1]
        cluster.patch(drift={"interval": "1s"})

        assert cluster.request(pod, 25, "brokerPermission=7\nautoCreateSubscriptionGroup=false")["code"] == 0

        wait_for("the repair", lambda: cluster.config_of(pod)["brokerPermission"] == "6")
        unmanaged = {"name": pod, "unmanagedKeys": ["autoCreateSubscriptionGroup"]}.items()
        wait_for(
            "the report", lambda: any(unmanaged <= broker.items() for broker in cluster.status()["brokers"])
        )
        assert cluster.config_of(pod)["autoCreateSubscriptionGroup"] == "false"
        cluster.request(pod, 25, "autoCreateSubscriptionGroup=true")

    def test_a_topic_has_its_keys_on_every_master_and_comes_back_to_one_that_lost_it(self, cluster):
        def on_masters():
            topics = (cluster.topic_on(pod, "shipments") or {} for pod in cluster.masters())
            return [(topic.get("perm"), topic.get("order"), topic.get("attributes")) for topic in topics]

        cluster.patch(drift={"interval": "1s"})
        cluster.kubectl("apply", f"--filename={EXAMPLES / 'rocketmq-topic'}")
        cluster.await_applied("queuepolicy/shipments")
        assert on_masters() == [(6, True, {"message.type": "FIFO"})] * 2

        cluster.request(cluster.masters()[1], 215, topic="shipments")
        wait_for("the topic to be back", lambda: on_masters() == [(6, True, {"message.type": "FIFO"})] * 2)

        cluster.policy("shipments", config={"queue.type": "BatchCQ", "message.type": "FIFO"})
        cluster.await_condition("Stalled", "Rejected", "fixed at SimpleCQ", "queuepolicy/shipments")

        cluster.policy("shipments", config={"perm": "R"})
        cluster.await_applied("queuepolicy/shipments")
        assert on_masters() == [(4, False, {})] * 2
        assert {leg["perm"] for leg in cluster.route_of("shipments").values()} == {4}

    def test_a_topic_that_only_one_group_has_stalls_the_restart_of_its_master(self, cluster):
        master = cluster.masters()[0]
        shape = {"readQueueNums": 1, "writeQueueNums": 1, "perm": 6, "topicFilterType": "SINGLE_TAG"}
        cluster.request(master, 17, topic="lonely", defaultTopic="TBW102", order="false", **shape)

        with cluster.watching_restarts() as restarted:
            cluster.override("slower", {"brokers": [master]}, {"registerNameServerPeriod": 20000})
            stalled = cluster.await_condition("Stalled", "WouldInterrupt")
            cluster.kubectl("delete", "brokeroverride/slower")
            cluster.await_applied()

        assert "only its group takes sends to lonely" in stalled["message"]
        assert restarted == []
        cluster.policy("lonely")
        cluster.await_applied("queuepolicy/lonely")
        assert cluster.partitions_of("lonely") == 1


class AclContract:
    def test_a_stranger_is_refused_and_the_password_is_nowhere(self, cluster):
        operator = ("--namespace=brokerconfig", "logs", "--selector=app.kubernetes.io/instance=brokerconfig")
        places = {
            "objects": cluster.kubectl("get", "configmaps,brokerconfig,events,pods", "--output=yaml").stdout,
            "operator": cluster.namespace.sandbox.run("kubectl", *operator, "--tail=-1").stdout,
            **{pod: cluster.kubectl("logs", pod).stdout for pod in cluster.brokers},
        }

        assert cluster.request(cluster.brokers[0], 26, anonymous=True)["code"] == 16
        assert all(places.values())
        assert [place for place, text in places.items() if CANARY in text] == []

    def test_a_wrong_password_is_named_and_restarts_nobody(self, cluster):
        with cluster.watching_restarts() as restarted:
            wrong = json.dumps({"stringData": {"password": "wrong"}})
            cluster.kubectl("patch", "secret/orders-acl", "--patch", wrong)
            cluster.patch(drift={"interval": "1s"})
            cluster.await_condition("Reconciling", "BrokerUnreachable", "check the user in admin.auth")
            cluster.create_login()
            cluster.await_applied()

        assert restarted == []
