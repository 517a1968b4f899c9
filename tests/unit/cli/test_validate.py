import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from brokerconfig.api.kinds import KINDS
from brokerconfig.manifests.schemas import TRANSITIONS
from devtools import REPO
from devtools.commands import run
from tests.unit.cli.calling import call, call_json, cluster, override, policy, said, stateful_set, stream

FAULTY = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: other}
---
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: orders}
spec:
  engine: kafka
  version: "4.3"
  pools:
    - name: main
      statefulSet: orders
      config:
        broker.rack: 04
  config:
    num.io.thread: 8
    log:
      cleaner.threads: many
"""


def validate(*objects):
    return call_json("validate", "-", input=stream(*objects))


def test_every_fault_comes_with_its_file_line_and_fix(tmp_path):
    (file := tmp_path / "orders.yaml").write_text(FAULTY)
    done = call("validate", tmp_path)

    assert done.exit_code == 1
    rack, typo, nested, _, summary = done.stdout.splitlines()
    assert rack.startswith(f"{file}:15: error: BrokerCluster/orders: spec.pools[0].config.broker.rack: ")
    assert typo.startswith(f"{file}:17: ") and typo.endswith("did you mean num.io.threads?")
    assert nested.startswith(f"{file}:19: ")
    assert summary == "1 object in 1 file (1 other document skipped): 3 faults"


@pytest.mark.parametrize(("flags", "env"), [(["-o", "github"], {}), ([], {"GITHUB_ACTIONS": "true"})])
def test_faults_become_annotations_on_github(tmp_path, monkeypatch, flags, env):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a,b.yaml").write_text(FAULTY.replace("many", '"5%\\n::stop-commands::x"'))
    lines = call("validate", ".", *flags, env=env).stdout.splitlines()

    assert lines[1].startswith("::error file=a%2Cb.yaml,line=17,title=brokerconfig%3A error::BrokerCluster/")
    assert "5%25" in lines[2]
    assert not any(line.startswith("::stop") for line in lines)


def test_a_duplicate_key_is_a_fault_that_names_both_lines():
    text = stream(cluster({"num.io.threads": 8})) + "    num.io.threads: 9\n"
    code, answer = call_json("validate", "-", input=text)

    (fault,) = answer["faults"]
    assert (code, fault["field"], fault["line"]) == (1, "spec.config.num.io.threads", 13)
    assert "line 12" in fault["message"]


def test_warnings_alone_exit_0_and_three_pods_are_said_to_be_assumed():
    code, answer = validate(
        cluster(version="9.9"), override("far", {"num.io.threads": 4}, {"brokers": ["orders-4"]})
    )

    assert (code, [warning["field"] for warning in answer["warnings"]]) == (
        0,
        ["spec.version", "spec.target.brokers"],
    )
    assert answer["notes"] == ["StatefulSet orders is not in the input, so three pods are assumed"]


def test_an_override_without_its_cluster_passes_with_a_warning():
    code, answer = validate(override("early", {"no.such": 1}))

    assert code == 0
    assert "there is no BrokerCluster orders" in answer["warnings"][0]["message"]


THREADS = {"num.io.threads": 4}
TENANT = policy("pay", {"namespace": "pay"}, clusterRef={"name": "orders", "namespace": "default"})
FOR_PAY = [{"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": ["pay*"]}]


def namespace(team):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pay", "labels": {"team": team}}}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (
            [override("b", THREADS), override("a", {"num.io.threads": 5})],
            "BrokerOverride/b spec.config.num.io",
        ),
        ([stateful_set(), override("far", THREADS, {"brokers": ["orders-4"]})], "has no broker orders-4"),
        (
            [override("clash", {"replica.lag.time.max.ms": 400})],
            "BrokerOverride/clash spec.config.replica",
        ),
        ([policy("one", queue="q"), policy("two", queue="q")], "QueuePolicy/two None: will have no effect"),
        (
            [stateful_set(), policy("wide", replicas=4)],
            "QueuePolicy/wide spec.replicas: the cluster can hold 3",
        ),
        ([TENANT], "does not give pay to the namespace pay"),
        (
            [
                policy("logs"),
                *(
                    policy(name, match="l*", retention={"maxAge": age})
                    for name, age in (("a", "1d"), ("b", "2d"))
                ),
            ],
            "QueuePolicy/b None: QueuePolicy default/a sets retention.ms otherwise",
        ),
    ],
)
def test_siblings_are_judged_together_and_a_stall_exits_1(objects, expected):
    code, answer = validate(cluster(), *objects)

    (fault,) = said(answer["faults"])
    assert code == 1
    assert fault.startswith("stalls") and expected in fault


@pytest.mark.parametrize(
    ("given", "verdict"), [([namespace("pay")], (0, 0)), ([namespace("ops")], (1, 0)), ([], (0, 1))]
)
def test_access_follows_a_namespace_in_the_input_and_is_otherwise_left_open(given, verdict):
    code, answer = validate(cluster(queueAccess=FOR_PAY), TENANT, *given)

    assert (code, len(answer["warnings"])) == verdict


def test_two_changes_that_are_valid_only_together_pass():
    together = (
        cluster({"replica.fetch.wait.max.ms": 400}),
        override("a", {"replica.lag.time.max.ms": 400}),
    )
    assert validate(*together)[0] == 0


def test_a_list_is_opened_and_other_kinds_are_skipped():
    stranger = {"apiVersion": "example.com/v1", "kind": "QueuePolicy", "spec": {"anything": 1}}
    code, answer = validate({"apiVersion": "v1", "kind": "List", "items": [cluster({"nope": 1}), stranger]})

    assert (code, answer["objects"], answer["skipped"], answer["faults"][0]["line"]) == (1, 1, 1, 15)


@pytest.mark.parametrize(
    ("slip", "fix"),
    [
        ({"kind": "BrokerClusters"}, "did you mean BrokerCluster?"),
        ({"apiVersion": "brokerconfig.io/v1alpha1"}, "must be brokerconfig.dev/v1alpha1"),
        ({"kind": None}, "give it apiVersion, kind"),
    ],
)
def test_a_slip_in_the_header_does_not_hide_an_object(slip, fix):
    assert fix in validate(cluster() | slip)[1]["faults"][0]["message"]


def test_a_folder_may_hold_charts_patches_and_files_for_other_tools(tmp_path):
    files = {
        "base/orders.yml": stream(cluster()),
        "chart/Chart.yaml": "name: x",
        "chart/templates/cluster.yaml": "apiVersion: brokerconfig.dev/v1alpha1\n{{ if x }}",
        "prod/kustomization.yaml": "patches: [{path: more.yaml}]",
        "prod/more.yaml": stream(cluster() | {"spec": {"suspend": True}}),
        "playbook.yaml": "a: {{ b }}: c",
        ".cache/old.yaml": FAULTY,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    code, answer = call_json("validate", tmp_path)

    assert (code, answer["objects"], len(answer["notes"])) == (0, 1, 3)
    assert [warning["file"] for warning in answer["warnings"]] == [str(tmp_path / "playbook.yaml")]


@pytest.mark.parametrize("words", [["absent.yaml"], [], ["-", "-o", "xml"], ["-", "-n", "A B"]])
def test_a_wrong_call_exits_2(words):
    assert call("validate", *words).exit_code == 2


def test_a_secret_in_the_clear_is_refused_and_not_repeated():
    done = call("validate", "-", input=stream(cluster({"ssl.key.password": "hunter2"})))

    assert done.exit_code == 1
    assert "hunter2" not in done.output


def test_every_cel_rule_of_the_crds_has_its_counterpart():
    def rules(node):
        if isinstance(node, dict):
            yield from (rule["rule"] for rule in node.get("x-kubernetes-validations", ()))
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from rules(child)

    assert {rule for kind in KINDS for rule in rules(kind.spec.model_json_schema())} == TRANSITIONS.keys()


def test_the_pre_commit_hook_fails_on_a_faulty_repository(tmp_path, monkeypatch):
    (hook,) = yaml.safe_load((REPO / ".pre-commit-hooks.yaml").read_text())
    (tmp_path / "orders.yaml").write_text(FAULTY)
    monkeypatch.chdir(tmp_path)

    assert call(*hook["entry"].split()[1:], *hook["args"]).exit_code == 1


OFFLINE = """
import json, sys
from brokerconfig.cli.main import app
for words in (["validate"], ["render", "--pod=orders-0"], ["plan", "--against", sys.argv[1]]):
    assert not app([*words, sys.argv[1]], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""


def test_offline_commands_load_no_client(tmp_path):
    (tmp_path / "orders.yaml").write_text(stream(cluster(), policy("audit"), override("more", THREADS)))
    loaded = set(json.loads(run(sys.executable, "-c", OFFLINE, tmp_path).stdout.splitlines()[-1]))

    assert "brokerconfig.brokers.plan" in loaded
    assert [name for name in loaded if name.endswith(".engine")] == ["brokerconfig.engines.kafka.engine"]
    assert not loaded & {
        "kubernetes",
        "kopf",
        "aiohttp",
        "kafka",
        "cryptography",
        "prometheus_client",
        "rich",
    }


def test_the_shell_completes_commands():
    env = {"_BROKERCONFIG_COMPLETE": "complete_bash", "COMP_WORDS": "brokerconfig re", "COMP_CWORD": "1"}
    done = run(Path(sys.executable).with_name("brokerconfig"), env=os.environ | env)

    assert done.stdout.split() == ["render", "restart", "rebalance", "retry"]


def test_ids_that_clash_only_if_three_pods_are_assumed_are_a_warning():
    def pools(first_id):
        more = {"name": "more", "statefulSet": "more", "firstId": first_id, "roles": ["broker"]}
        return cluster(pools=[{"name": "main", "statefulSet": "orders", "firstId": 0}, more])

    code, answer = validate(pools(1))
    assert code == 0
    assert "leaves room for only 1 pod" in str(answer["warnings"])
    assert validate(pools(0))[0] == 1
    assert "would both have the id" in str(validate(pools(1), stateful_set())[1]["faults"])
