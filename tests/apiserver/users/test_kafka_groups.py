"""A BrokerUser's groups, through the real operator on real Kafka."""

from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from kafka.protocol.admin import DescribeConfigsRequest, IncrementalAlterConfigsRequest

from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, TEAM

SESSION, BEAT = "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
_GROUP, _OF_GROUP = 32, 8


def keys(kafka, group):
    (result,) = kafka.call(DescribeConfigsRequest, resources=[(_GROUP, group, None)]).results
    return {entry.name: entry.value for entry in result.configs if entry.config_source == _OF_GROUP}


def set_key(kafka, group, key, value):
    reply = kafka.call(IncrementalAlterConfigsRequest, resources=[(_GROUP, group, [(key, 0, value)])])
    assert not reply.responses[0].error_code, reply


def shows(attached, user, groups, namespace=HOME, meanwhile=lambda: None):
    def probe():
        meanwhile()
        return attached.get(user, namespace)["status"].get("groups") == groups

    wait_for(f"{user} to show {groups}", probe, timeout=60)


def test_a_groups_keys_are_set_repaired_refused_and_unset(attached, closed):
    name = group = attached.name
    user = f"brokeruser/{name}"
    set_key(closed, group, BEAT, "6000")
    closed.attach(attached)
    attached.user(name, groups=[{"name": group, "config": {SESSION: "50s"}}])
    assert attached.until("Applied", user)["groups"] == [{"name": group, "unmanagedKeys": [BEAT]}]
    assert keys(closed, group) == {BEAT: "6000", SESSION: "50000"}

    set_key(closed, group, SESSION, "55000")
    events = ("get", "events", f"--field-selector=involvedObject.name={name},reason=DriftRepaired")
    wait_for("the repair", lambda: SESSION in attached.kubectl(*events).stdout)
    assert keys(closed, group)[SESSION] == "50000"

    attached.user(f"{name}-rival", groups=[{"name": group, "config": {SESSION: "46s"}}])
    attached.until("Conflict", f"{user}-rival", saying=f"{HOME}/{name} declares the keys")
    attached.user(f"{name}-rival", groups=[{"name": group}])
    attached.until("Applied", f"{user}-rival")

    # Only the brokers know their bounds.
    attached.user(name, groups=[{"name": group, "config": {SESSION: "10m"}}])
    attached.until("Rejected", user, saying=f"{SESSION} of the group {group}")
    attached.kubectl("delete", user)
    wait_for("our key to go", lambda: keys(closed, group) == {BEAT: "6000"})


def test_a_tenant_sees_its_lag_and_members_and_loses_its_keys_with_its_grant(attached, closed):
    name = attached.name
    user, own, foreign = f"brokeruser/{name}", f"{name}.in", f"hr-{name}"
    billing, live = f"{name}.billing", f"{name}.live"
    for topic in (own, foreign):
        closed.create(topic)
        messages.produce(closed.bootstrap, topic, 10)
        messages.commit(closed.bootstrap, topic, billing, 3)
    grant = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": TEAM}}}
    closed.attach(attached, queueAccess=[{**grant, "queues": [f"{name}.*"]}])
    groups = [{"name": billing, "config": {SESSION: "50s"}}]
    attached.user(name, TEAM, groups=groups, consumes=[{"queue": own, "group": f"{name}.*"}])
    assert attached.until("Applied", user, namespace=TEAM)["groups"] == [{"name": billing, "lag": 7}]

    messages.produce(closed.bootstrap, own, 5)
    idle = {"name": billing, "lag": 12}
    with closing(KafkaConsumer(own, foreign, bootstrap_servers=closed.bootstrap, group_id=live)) as consumer:
        active = {"name": live, "activeQueues": [own]}
        shows(attached, user, [idle, active], TEAM, lambda: consumer.poll(timeout_ms=200))
    shows(attached, user, [idle], TEAM)

    attached.edit(queueAccess=[{**grant, "queues": [f"{name}.*"], "groups": ["other.*"]}])
    wait_for("the keys to go", lambda: keys(closed, billing) == {})
    shows(attached, user, None, TEAM)
    with closing(KafkaConsumer(bootstrap_servers=closed.bootstrap, group_id=billing)) as consumer:
        assert consumer.committed(TopicPartition(own, 0)) == 3
