import json

from tests.e2e.kafka.with_tls_and_sasl.setting import CANARY


def test_brokers_and_controllers_are_imported_through_tls_and_a_login_and_no_password_shows(kafka):
    done = kafka.namespace.sandbox.run(
        *("brokerconfig", "import", "--engine=kafka", f"--namespace={kafka.namespace.name}", "--output=json"),
        *("--statefulset=orders", "--statefulset=orders-controllers"),
    )
    cluster, *others = json.loads(done.stdout)["items"]
    report = json.loads(done.stderr)

    assert CANARY not in done.stdout + done.stderr
    assert [(pool["name"], pool["roles"], pool.get("firstId")) for pool in cluster["spec"]["pools"]] == [
        ("main", ["broker"], None),
        ("controllers", ["controller"], 1000),
    ]
    assert cluster["spec"]["config"]["super.users"] == "User:admin"
    assert {"secretKeyRef": {"name": "orders-users", "key": "jaas.conf"}} in cluster["spec"][
        "config"
    ].values()
    assert "payments" in [body["metadata"]["name"] for body in others]
    assert [key for key in report["keys"] if key["fate"] == "rejected"] == []
    planned = kafka.namespace.sandbox.run("brokerconfig", "plan", "-", input=json.dumps(cluster))
    assert "0 live changes, 0 restarts" in planned.stdout or "no changes" in planned.stdout
