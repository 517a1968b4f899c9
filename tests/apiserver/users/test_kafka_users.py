"""BrokerUsers on a real Kafka, through the real operator and API server."""

from brokerconfig.engines.acls import TOPIC, Acl
from devtools.driving import messages
from tests.apiserver.users.kafka_applications import Applications


class TestApplications(Applications):
    pass


def test_a_first_acl_on_a_topic_in_use_waits_for_approval(attached, open_kafka):
    name, user = attached.name, f"brokeruser/{attached.name}"
    used, unused = (Acl.of(TOPIC, f"{name}.{topic}", "Write") for topic in ("used", "unused"))
    open_kafka.create(used.name)
    messages.produce(open_kafka.bootstrap, used.name, 1)
    open_kafka.attach(attached)

    attached.user(name, produces=[used.name, unused.name])
    lock_out = attached.until("WouldLockOut", user, saying=f"topic {used.name}")["lockOut"]
    assert lock_out["resources"] == [used.target]
    assert used not in open_kafka.acls(name)

    attached.kubectl("annotate", user, f"brokerconfig.dev/approve={lock_out['token']}")
    attached.until("Applied", user)
    assert open_kafka.acls(name) == {used, unused}


def test_a_super_user_that_the_brokers_hide_gets_no_login(attached, closed):
    closed.attach(attached, declares=False)

    attached.user(attached.name, authentication={"username": "root"})

    attached.until("NotPermitted", f"brokeruser/{attached.name}", saying="root is a super user")
    assert "root" not in closed.logins()
    assert attached.kubectl("get", f"secret/{attached.name}", check=False).returncode
