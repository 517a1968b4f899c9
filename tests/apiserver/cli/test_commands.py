"""The commands against a real API server. The test stands in for the operator, and writes what it would."""

import base64
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from brokerconfig.manifests.objects import Object
from brokerconfig.plans.dry_run import boot
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
from brokerconfig.state.ledger import encode
from tests.unit.cli.calling import call, call_json, cluster, override, policy, stateful_set, stream

NAMESPACE = "commands"
PODS = ["orders-0", "orders-1", "orders-2"]
OBJECTS = [
    cluster({"log.retention.hours": 72}, rollout={"approval": "Manual"}),
    override("short", {"log.retention.minutes": 60}, {"brokers": ["orders-1"]}, priority=5),
    override("etl", {"producer_byte_rate": "1Mi"}, {"client": {"user": "etl"}}),
    policy("audit", retention={"maxAge": "1d"}),
    stateful_set(),
]


def conditions_for(reason, holding, generation):
    return [
        {"type": kind, "status": str(kind in holding), "reason": reason, "message": f"because {reason}"}
        | {"observedGeneration": generation, "lastTransitionTime": "2027-01-01T00:00:00Z"}
        for kind in ("Ready", "Stalled", "RestartPending")
    ]


class Shop:
    def __init__(self, api_server):
        self.api_server = api_server
        self.flags = ["--kubeconfig", api_server.kubeconfig, "-n", NAMESPACE]

    def kubectl(self, *words, input=None):
        return self.api_server.kubectl(f"--namespace={NAMESPACE}", *words, input=input).stdout

    def report(self, reason="Applied", states=("Applied",) * 3, holding=(), generation=1, **more):
        brokers = [
            {"name": pod, "state": state, "pendingKeys": [] if state == "Applied" else ["num.partitions"]}
            for pod, state in zip(PODS, states, strict=True)
        ]
        status = {
            "observedGeneration": generation,
            "revision": "abc123",
            "conditions": conditions_for(reason, holding, generation),
            "brokers": brokers,
            **more,
        }
        self.kubectl(
            "patch", "bc/orders", "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        )

    def annotations(self):
        return json.loads(self.kubectl("get", "bc/orders", "--output=json"))["metadata"]["annotations"]


@pytest.fixture(scope="module")
def shop(api_server):
    shop = Shop(api_server)
    (cluster_objects,) = objects_by_cluster(
        object_set_of(Object.of(obj, NAMESPACE) for obj in OBJECTS), DeclaredStatefulSets, offline=True
    ).values()
    ledger = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "orders-state", "labels": {"brokerconfig.dev/cluster": "orders"}},
        "data": {
            "ledger.json.gz": base64.b64encode(
                encode(boot(cluster_objects.specs, datetime.now(UTC)).ledger)
            ).decode()
        },
    }
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    shop.kubectl("apply", "--filename=-", input=stream(namespace, *OBJECTS, ledger))
    shop.report()
    yield shop
    shop.kubectl("delete", "brokerconfig", "--all")


def restarted(answer):
    return [(restart["pod"], *restart["keys"]) for restart in answer["restarts"]]


def test_plan_takes_one_edited_object_and_the_rest_from_the_cluster(shop):
    def plan(reference, patch):
        edited = shop.kubectl(
            "patch", reference, "--type=merge", "-p", json.dumps(patch), "--dry-run=client", "-ojson"
        )
        return call_json("plan", "-", *shop.flags[:2], input=edited)

    code, answer = plan("bo/short", {"spec": {"config": {"num.partitions": 3}}})
    assert (code, restarted(answer)) == (1, [("orders-1", "num.partitions")])
    assert answer["restarts"][0]["namespace"] == NAMESPACE
    assert answer["clusters"][0]["revision"] in answer["clusters"][0]["waits"][0]["message"]

    code, answer = plan("bc/orders", {"spec": {"config": {"log.retention.hours": 9600}}})
    assert (code, answer["clusters"][0]["live"][0]["on"]) == (0, ["orders-0", "orders-2"])

    answer = plan("bc/orders", {"metadata": {"annotations": {"brokerconfig.dev/restart": "now"}}})[1]
    assert restarted(answer) == [(pod, "(restart request)") for pod in PODS]


def test_plan_of_the_files_that_were_applied_is_empty_and_a_new_image_is_not(shop):
    assert call("plan", "-", *shop.flags, input=stream(*OBJECTS)).stdout.endswith("Plan: no changes\n")
    answer = call_json("plan", "-", *shop.flags, input=stream(stateful_set(image="kafka:2")))[1]
    assert restarted(answer) == [(pod, "(pod template)") for pod in PODS]


def test_explain_shows_each_layer_the_winner_and_what_runs(shop):
    code, answer = call_json("explain", "orders", "log.retention.hours", *shop.flags)

    assert (code, answer["key"], answer["mode"]) == (0, "log.retention.ms", "live")
    assert answer["meaning"]
    assert [
        (layer["resource"], layer["field"], layer["value"], layer["winsOn"]) for layer in answer["layers"]
    ] == [
        ("BrokerOverride/short", "spec.config.log.retention.minutes", 3600000, ["orders-1"]),
        ("BrokerCluster/orders", "spec.config.log.retention.hours", 259200000, ["orders-0", "orders-2"]),
        ("the engine's default", None, 604800000, []),
    ]
    assert [broker["running"] for broker in answer["brokers"]] == [259200000, 3600000, 259200000]


@pytest.mark.parametrize(
    ("key", "code", "said"),
    [
        ("retention.ms", 0, "QueuePolicy/commands/audit"),
        ("producer_byte_rate", 0, "user=etl"),
        ("min.insync.replicas", 0, "brokerconfig's default"),
        ("node.id", 0, "its pool"),
        ("num.io.thread", 2, "did you mean num.io.threads?"),
    ],
)
def test_explain_knows_every_kind_of_key(shop, key, code, said):
    done = call("explain", "orders", key, *shop.flags)
    assert (done.exit_code, said in done.output) == (code, True), done.output


@pytest.fixture(scope="module")
def contexts(shop, tmp_path_factory):
    """Two kubeconfigs, of which the second adds a user who may read neither Secrets nor pods."""
    shop.kubectl("create", "serviceaccount", "viewer")
    readable = "brokerclusters,brokeroverrides,queuepolicies,statefulsets"
    shop.kubectl("create", "role", "viewer", "--verb=get,list", f"--resource={readable}")
    shop.kubectl("create", "rolebinding", "viewer", "--role=viewer", f"--serviceaccount={NAMESPACE}:viewer")
    server = yaml.safe_load(shop.api_server.kubeconfig.read_text())["clusters"][0]["name"]
    second = {
        "current-context": "viewer",
        "users": [{"name": "viewer", "user": {"token": shop.kubectl("create", "token", "viewer").strip()}}],
        "contexts": [
            {"name": "viewer", "context": {"cluster": server, "user": "viewer", "namespace": NAMESPACE}}
        ],
    }
    (path := tmp_path_factory.mktemp("contexts") / "config").write_text(json.dumps(second))
    return {"KUBECONFIG": f"{shop.api_server.kubeconfig}:{path}.absent:{path}"}


def test_the_context_and_its_namespace_are_chosen_as_by_kubectl(contexts):
    assert "no BrokerCluster orders in the namespace default" in call("status", "orders", env=contexts).stderr
    assert call("--context=viewer", "status", "bc/orders", env=contexts).exit_code == 0
    assert "did you mean orders?" in call("status", "order", "--context=viewer", env=contexts).stderr
    assert "did you mean viewer?" in call("status", "orders", "--context=view", env=contexts).stderr


@pytest.mark.parametrize(("namespace", "is_noted"), [("default", True), (NAMESPACE, False)])
def test_plan_notes_a_new_cluster_outside_the_chosen_namespace(shop, namespace, is_noted):
    given = cluster()
    given["metadata"]["namespace"] = namespace

    done = call("plan", "-", *shop.flags, input=stream(given))

    assert f"BrokerCluster {namespace}/orders" in done.stdout
    assert (f"helm template, give that -n {NAMESPACE} too" in done.stdout) == is_noted


def test_what_rbac_forbids_is_said(contexts):
    edited = stream(override("more", {"num.partitions": 3}))
    done = call("plan", "-", "--context=viewer", input=edited, env=contexts)
    assert "3 restarts" in done.stdout
    assert "RBAC does not let you read the Secret orders-state" in done.stdout

    done = call("restart", "orders", "--context=viewer", env=contexts)
    assert (done.exit_code, "cannot patch" in done.stderr) == (2, True)


def test_a_credential_plugin_is_asked_again_for_a_token(shop, contexts, tmp_path, monkeypatch):
    def credential(token):
        return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})

    version, config = (
        "client.authentication.k8s.io/v1",
        yaml.safe_load(shop.api_server.kubeconfig.read_text()),
    )
    (tmp_path / "now").write_text(credential("expired"))
    (tmp_path / "next").write_text(credential(shop.kubectl("create", "token", "viewer").strip()))
    script = f"cd {tmp_path}; cat now; cp next now"
    config["users"][0]["user"] = {"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script]}}
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setattr("brokerconfig.cli.connection._RENEW_SECONDS", 0)

    done = call("status", "orders", "-n", NAMESPACE, "--kubeconfig", tmp_path / "config")
    assert done.exit_code == 0, done.output


def test_approve_names_the_revision_that_waits_and_no_other(shop):
    shop.report()
    assert "nothing to approve" in call("approve", "orders", *shop.flags).stdout
    shop.report("AwaitingApproval", holding=["RestartPending"], generation=0)
    assert call("approve", "orders", *shop.flags).exit_code == 1
    shop.report("AwaitingApproval", holding=["RestartPending"])
    assert call("approve", "orders", "--revision=other", *shop.flags).exit_code == 1
    assert "brokerconfig.dev/approve" not in shop.annotations()

    assert call("approve", "orders", "--revision=abc123", *shop.flags).exit_code == 0
    assert shop.annotations()["brokerconfig.dev/approve"] == "abc123"


def test_approve_does_not_deny_a_hold_whose_token_is_on_another_object(shop):
    shop.report("WouldDiscard", holding=["Stalled"])
    done = call("approve", "--discard", "orders", *shop.flags)
    assert (done.exit_code, "see `brokerconfig status orders`" in done.stderr) == (1, True)
    assert "brokerconfig.dev/discard" not in shop.annotations()


@pytest.mark.parametrize("command", ["restart", "retry"])
def test_each_request_has_a_new_value(shop, command):
    first, second = (call_json(command, "orders", *shop.flags)[1]["value"] for _ in range(2))
    assert first != second == shop.annotations()[f"brokerconfig.dev/{command}"]


def test_status_exits_1_when_stalled(shop):
    shop.report("RolledBack", ["Applied", "RestartPending", "Applied"], ["Stalled"])
    done = call("status", "orders", *shop.flags)

    assert done.exit_code == 1
    assert "Stalled, RolledBack: because RolledBack" in done.stdout
    assert "orders-1   RestartPending   num.partitions" in done.stdout


DISCARD = {"token": "5f3a9c1e", "messages": 9, "unread": 9, "groups": ["billing"], "queues": ["pay"]}


@pytest.fixture
def sibling(shop):
    """Creates an override or a policy that has this reason, beside a cluster that is Applied."""
    created = []

    def create(body, reason, namespace=NAMESPACE):
        run, reference = shop.api_server.kubectl, f"{body['kind']}/{body['metadata']['name']}"
        if namespace != NAMESPACE:
            body["spec"]["clusterRef"]["namespace"] = NAMESPACE
            run(
                "apply",
                "-f-",
                input=stream({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            )
        run("create", "-n", namespace, "-f-", input=stream(body))
        created.append((reference, "-n", namespace))
        holding = "Ready" if reason == "Expired" else "Stalled"
        status = {"observedGeneration": 1, "conditions": conditions_for(reason, [holding], 1)}
        status |= {"discard": DISCARD} if reason == "WouldDiscard" else {}
        run(
            "patch",
            *created[-1],
            "--subresource=status",
            "--type=merge",
            "-p",
            json.dumps({"status": status}),
        )

    access = {"queueAccess": [{"namespaceSelector": {}, "queues": ["pay*"]}]}
    shop.kubectl("patch", "bc/orders", "--type=merge", "-p", json.dumps({"spec": access}))
    shop.report(holding=["Ready"], generation=2)
    yield create
    for place in created:
        shop.api_server.kubectl("delete", *place)
    # Anew, since the other tests count on its first generation.
    shop.kubectl("delete", "bc/orders")
    shop.kubectl("apply", "--filename=-", input=stream(OBJECTS[0]))
    shop.report()


@pytest.mark.parametrize(
    ("body", "namespace"),
    [(policy("pay"), NAMESPACE), (policy("pay"), "commands-team"), (override("pay", {}), NAMESPACE)],
)
def test_a_held_policy_or_override_fails_status_and_is_named_by_approve(shop, sibling, body, namespace):
    sibling(body, "WouldDiscard", namespace)
    command = f"brokerconfig approve --discard {body['kind'].lower()}/pay -n {namespace}"

    done = call("status", "orders", *shop.flags)
    assert (done.exit_code, command in done.stdout) == (1, True)
    assert done.stdout.splitlines()[1].startswith(f"Stalled, WouldDiscard: {body['kind']}/pay")
    state = call_json("status", "orders", *shop.flags)[1]
    assert (state["ready"], state["stalled"], state["clusterReason"]) == (False, True, "Applied")

    done = call("approve", "--discard", "orders", *shop.flags)
    assert (done.exit_code, command in done.stderr) == (1, True)
    assert "brokerconfig.dev/discard" not in shop.annotations()
    assert "5f3a9c1e is approved" in call(*command.split()[1:], *shop.flags[:2]).stdout


def test_neither_an_expired_override_nor_a_strangers_policy_fails_status(shop, sibling):
    sibling(override("incident", {}), "Expired")
    sibling(policy("salaries"), "NotPermitted", "commands-team")

    code, state = call_json("status", "orders", *shop.flags)
    assert (code, state["expired"]) == (0, ["BrokerOverride/incident"])
    listed = [found["object"] for found in state["notApplied"]]
    assert ("QueuePolicy/salaries" in listed, "BrokerOverride/incident" in listed) == (True, False)


def test_status_says_which_policies_rbac_hides(contexts, sibling):
    sibling(policy("pay"), "Rejected")
    done = call("status", "orders", "--context=viewer", env=contexts)
    assert (done.exit_code, "list queuepolicies in other namespaces" in done.stdout) == (1, True)


def test_a_watch_follows_a_roll_broker_by_broker(shop):
    shop.report("Restarting", ["Restarting", "RestartPending", "Applied"])
    command = [Path(sys.executable).with_name("brokerconfig"), "status", "orders", "--watch", *shop.flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            next(line for line in watch.stdout if line.startswith("QueuePolicy/audit"))
            shop.report("Restarting", ["Applied", "Restarting", "Applied"])
            seen = [watch.stdout.readline(), watch.stdout.readline()]
            shop.report()
            seen += [watch.stdout.readline(), watch.stdout.readline()]
        finally:
            watch.terminate()

    assert [line.split(maxsplit=1)[1].strip() for line in seen] == [
        "orders-0  Applied",
        "orders-1  Restarting (num.partitions)",
        "orders-1  Applied",
        "Applied: because Applied",
    ]


@pytest.mark.parametrize(("age", "is_running"), [(5, True), (600, False), (None, False)])
def test_a_status_whose_operator_has_stopped_is_called_out_of_date(shop, contexts, age, is_running):
    shop.kubectl("delete", "leases", "--all")
    if age:
        renewed = f"{datetime.now(UTC) - timedelta(seconds=age):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {"leaseDurationSeconds": 15, "renewTime": renewed}
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "blue"}}
        shop.kubectl("create", "--filename=-", input=stream({**lease, "spec": spec}))
    shop.report(shard="blue", lease=f"{NAMESPACE}/blue")
    try:
        shown, (header, row) = (
            call("status", *name, *shop.flags).stdout.splitlines() for name in (["orders"], [])
        )
        hidden = call("status", "orders", "--context=viewer", env=contexts).stdout
    finally:
        shop.report(shard=None, lease=None)

    assert shown[1].startswith("Applied" if is_running else "Out of date: the operator is down")
    assert "Shard: blue; by its label it falls to the main Deployment, which has not taken it over" in shown
    assert (header.split()[3], row.split()[4], "Unknown" in row) == ("SHARD", "blue", not is_running)
    assert f"RBAC hides the Lease {NAMESPACE}/blue" in hidden


def test_the_fleet_lists_an_object_whose_cluster_does_not_exist(shop):
    shop.kubectl("create", "--filename=-", input=stream(policy("lost", clusterRef={"name": "ordres"})))
    try:
        fleet = call_json("status", "-A", *shop.flags)[1]
        shown = call("status", *shop.flags).stdout.splitlines()
    finally:
        shop.kubectl("delete", "queuepolicy/lost")

    assert (NAMESPACE, "orders") in [(each["namespace"], each["cluster"]) for each in fleet["clusters"]]
    assert shown[-2].startswith("WITHOUT A CLUSTER")
    assert shown[-1].startswith(f"QueuePolicy/lost in {NAMESPACE}")
    assert "give its NAME" in call("status", "-A", "--watch", *shop.flags).stderr
    assert "no BrokerCluster ordres in any namespace" in call("status", "ordres", "-A", *shop.flags).stderr
