import json
import re
import sys

from tests.e2e.cluster import API
from tests.e2e.kafka.with_tls_and_sasl.setting import (
    AUTHORITY,
    BROKERS,
    CANARY,
    HOSTS,
    client_config,
    secret,
)


def served(kafka, pod, port):
    program = (
        f"import ssl; print(ssl.get_server_certificate(({kafka.release.address(pod)!r}, {port})), end='')"
    )
    return kafka.namespace.sandbox.run(sys.executable, "-c", program).stdout


def as_app(kafka, password, tool, arguments):
    kafka.tools.write("/tmp/app.properties", client_config("app", password))
    command = (
        f"/opt/kafka/bin/{tool}.sh --bootstrap-server {kafka.tools.bootstrap} --command-config "
        "/tmp/app.properties"
    )
    return kafka.tools.shell(f"{command} {arguments}", check=False)


def test_a_live_edit_and_a_queue_go_through_tls_and_sasl(kafka):
    policy = {"apiVersion": API, "kind": "QueuePolicy", "metadata": {"name": "audit"}}
    with kafka.watching_restarts() as restarted:
        kafka.configure({"num.io.threads": 12})
        kafka.namespace.apply(
            {**policy, "spec": {"clusterRef": {"name": "orders"}, "retention": {"maxAge": "1d"}}}
        )
        kafka.await_applied("queuepolicy/audit")

    assert restarted == []
    assert kafka.tools.values_of("num.io.threads") == {0: "12", 1: "12", 2: "12"}
    assert kafka.tools.topic_configs("audit")["retention.ms"].value == "86400000"


def test_a_quota_slows_a_producer(kafka):
    kafka.tools.run("kafka-topics", "--create", "--topic=bulk", "--partitions=1")
    kafka.tools.run("kafka-acls", "--add", "--allow-principal=User:app", "--producer", "--topic=bulk")
    kafka.await_applied(kafka.override("app", {"client": {"user": "app"}}, {"producer_byte_rate": 100_000}))

    flags = "--topic bulk --num-records 200 --record-size 10000 --throughput -1"
    summary = as_app(kafka, kafka.app_password, "kafka-producer-perf-test", flags).stdout

    # The quota is ten records a second, after a burst of a hundred. A slow machine cannot fail this.
    assert float(re.search(r"200 records sent, (\S+) records/sec", summary)[1]) < 30


def test_a_renewed_certificate_is_served_with_no_restart(kafka):
    renewed = AUTHORITY.issue(*HOSTS)
    listeners = [*((pod, 9092) for pod in BROKERS), ("orders-controllers-0", 9093)]

    with kafka.watching_restarts() as restarted:
        secret(kafka, "orders-tls", renewed)
        kafka.await_condition("Reconciling", saying="reloading")
        kafka.await_applied()

    assert [served(kafka, *listener) for listener in listeners] == [renewed["tls.crt"]] * 4
    assert restarted == []


def test_wrong_credentials_and_missing_acls_are_named_and_restart_nobody(kafka):
    user, password = "ops=team", f"scram-{CANARY}"
    auth = {"auth": {"mechanism": "SCRAM-SHA-512", "secretRef": {"name": "operator"}}}

    def allow(*resource_and_operations):
        kafka.tools.run("kafka-acls", "--add", f"--allow-principal=User:{user}", *resource_and_operations)

    def patch_brokers(operation):
        kafka.kubectl(
            "patch",
            kafka.reference,
            "--type=json",
            "--patch",
            json.dumps([{"path": "/spec/pools/0/admin", **operation}]),
        )

    kafka.tools.run(
        "kafka-configs", "--alter", f"--user={user}", f"--add-config=SCRAM-SHA-512=[password={password}]"
    )
    with kafka.watching_restarts() as restarted_meanwhile:
        secret(kafka, "operator", {"username": user, "password": f"wrong-{CANARY}"})
        patch_brokers({"op": "add", "value": auth})
        override = kafka.override(
            "idle", {"brokers": ["orders-0"]}, {"connections.max.idle.ms": 700_000, "max.connections": 999}
        )
        kafka.await_condition("Reconciling", saying="refuses the user name or password")
        secret(kafka, "operator", {"username": user, "password": password})
        kafka.await_condition("Reconciling", saying="lacks an ACL")
        allow(
            "--cluster",
            *(
                f"--operation={operation}"
                for operation in ("Describe", "DescribeConfigs", "Alter", "AlterConfigs")
            ),
        )
        kafka.await_condition("Reconciling", saying="lacks the ACL to describe every topic")
    with kafka.watching_restarts(forecast=False) as restarted:
        allow("--topic=*", "--operation=Describe", "--operation=DescribeConfigs")
        kafka.await_applied(override)

    assert (restarted_meanwhile, restarted) == ([], ["orders-0"])
    assert kafka.tools.broker_configs(0)["max.connections"].value == "999"
    assert_the_canary_is_nowhere(kafka)


def assert_the_canary_is_nowhere(kafka):
    in_the_clear = json.dumps({"spec": {"config": {"ssl.key.password": CANARY}}})
    refusal = kafka.kubectl("patch", kafka.reference, "--type=merge", "--patch", in_the_clear, check=False)
    operator = (
        "kubectl",
        "--namespace=brokerconfig",
        "logs",
        "--selector=app.kubernetes.io/instance=brokerconfig",
    )
    places = {
        "refusal": refusal.stderr,
        "objects": kafka.kubectl("get", "configmaps,brokerconfig,events,pods", "--output=yaml").stdout,
        "operator": kafka.namespace.sandbox.run(*operator, "--tail=-1").stdout,
        **{pod: kafka.kubectl("logs", pod).stdout for pod in [*BROKERS, "orders-controllers-0"]},
    }

    assert all(places.values())
    assert [place for place, text in places.items() if CANARY in text] == []
