import re
import time

from devtools.waiting import wait_for

_REQUESTS = re.compile(r'^apiserver_request_total\{.*resource="(\w+)".*verb="(\w+)".*\} (\d+)$', re.MULTILINE)
_OURS = {"brokerclusters", "brokeroverrides", "queuepolicies", "configmaps", "secrets", "pods"}


def requests(kafka, resources, verbs):
    """Counted by the API server, so that a write that changes nothing counts too."""
    counters = _REQUESTS.findall(kafka.kubectl("get", "--raw=/metrics").stdout)
    return sum(int(count) for resource, verb, count in counters if resource in resources and verb in verbs)


def writes(kafka):
    # A node logs every config record that it is sent, changed or not.
    log = kafka.kubectl("logs", "orders-0").stdout
    events = kafka.namespace.get("events", "--field-selector=source=brokerconfig")["items"]
    return {
        "kubernetes": requests(kafka, _OURS, {"POST", "PUT", "PATCH", "APPLY", "DELETE"}),
        "events": len(events),
        "kafka": len(re.findall(r"Updating (?:broker|cluster|topic)", log)),
    }


def test_a_minute_of_steady_state_writes_nothing(kafka):
    kafka.patch(drift={"interval": "2s"}, config={"log.cleaner.io.buffer.load.factor": 0.8})
    kafka.await_applied(kafka.override("steady", {"brokers": ["orders-0"]}, {"max.connections.per.ip": 5000}))
    kafka.await_applied()
    policy = {"clusterRef": {"name": "orders"}, "config": {"retention.ms": "1d"}}
    kafka.namespace.apply(
        {
            "apiVersion": "brokerconfig.dev/v1alpha1",
            "kind": "QueuePolicy",
            "metadata": {"name": "steady"},
            "spec": policy,
        }
    )
    kafka.await_applied("queuepolicy/steady")
    # The Events of the last change follow its status.
    passes = requests(kafka, {"secrets"}, {"GET"})
    wait_for("another pass", lambda: requests(kafka, {"secrets"}, {"GET"}) > passes + 2)
    before, started = writes(kafka), time.monotonic()

    def a_minute_of_passes():
        return time.monotonic() - started > 60 and requests(kafka, {"secrets"}, {"GET"}) > passes + 20

    wait_for("a minute of passes", a_minute_of_passes, interval=2)

    assert before["kafka"] > 0
    assert writes(kafka) == before
