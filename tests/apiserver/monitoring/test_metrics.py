"""Two real replicas under a real Prometheus. No broker runs."""

import base64
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
import yaml

from brokerconfig.api.status import STALLING
from devtools.apiserver import ApiServer
from devtools.clients import prometheus_bin
from devtools.commands import run
from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import JOB, Query, metric, prometheus, scrape
from tests.apiserver.operator_process import CHART, Replica
from tests.apiserver.runtime.scene import Scene, new_scene

PASSWORD = "hunter2-of-the-key-store"
DASHBOARD = json.loads((CHART / "files" / "dashboard.json").read_text())
ALERTS = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
VARIABLES = {"$job": JOB, "$namespace": ".*", "$cluster": ".*", "$__rate_interval": "1m"}


@dataclass
class Watched:
    scene: Scene
    leader: Replica
    standby: Replica
    query: Query


def manifest(kind, name, **spec):
    return {"apiVersion": "brokerconfig.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def cluster(name, **config):
    pools = [{"name": "main", "statefulSet": name}]
    return manifest("BrokerCluster", name, engine="kafka", version="4.3", pools=pools, config=config)


@pytest.fixture(scope="module")
def watched(api_server: ApiServer, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Watched]:
    with (
        new_scene(api_server, shards=["absent"]) as scene,
        scene.release.start("--log-level=debug") as first,
        scene.release.start("--log-level=debug", webhook_port=free_ports(1)[0]) as second,
        prometheus(tmp_path_factory.mktemp("prometheus"), [first, second]) as query,
    ):
        first.wait_until_ready()
        second.wait_until_ready()
        scene.release.wait_until_called()
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "tls", "labels": {"brokerconfig.dev/readable": "true"}},
            "stringData": {"password": PASSWORD},
        }
        # A Secret that has the ledger's name and is not ours stalls a cluster.
        squatter = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "blocked-state"}}
        items = [
            secret,
            squatter,
            cluster("orders", **{"ssl.key.password": {"secretKeyRef": {"name": "tls", "key": "password"}}}),
            cluster("blocked"),
            manifest("QueuePolicy", "lost", clusterRef={"name": "mistyped"}),
        ]
        scene.apply({"apiVersion": "v1", "kind": "List", "items": items})
        scene.kubectl("wait", "brokercluster/blocked", "--for=condition=Stalled", "--timeout=60s")
        pair = (first, second) if metric(first, "brokerconfig_leader") else (second, first)
        yield Watched(scene, *pair, query)


def test_the_standby_reports_the_same_states_and_no_work(watched):
    def agrees(replica):
        def objects(**labels):
            return metric(replica, "brokerconfig_objects", **labels)

        return (
            objects(broker_cluster="blocked", state="Stalled", reason="Conflict") == 1
            and objects(namespace=watched.scene.namespace, reason="WaitingForStatefulSet") == 1
            and objects(broker_cluster="", kind="QueuePolicy", reason="ClusterNotFound") == 1
            and objects() == 3
        )

    wait_for("both replicas' counts", lambda: agrees(watched.leader) and agrees(watched.standby), timeout=30)
    assert [metric(replica, "brokerconfig_leader") for replica in (watched.leader, watched.standby)] == [1, 0]
    passes = {"name": "brokerconfig_reconciles_total", "broker_cluster": "blocked", "result": "success"}
    assert metric(watched.leader, **passes) > 0
    assert metric(watched.standby, **passes) == 0


def test_a_denial_is_counted_and_no_value_or_stray_name_shows(watched):
    denied = watched.scene.apply(cluster("typo", **{"ssl.key.pasword": PASSWORD}), check=False)

    assert denied.returncode
    reviews = {"name": "brokerconfig_admission_reviews_total", "kind": "BrokerCluster", "result": "denied"}
    assert metric(watched.leader, **reviews) + metric(watched.standby, **reviews) == 1
    for replica in (watched.leader, watched.standby):
        assert not re.search("typo|mistyped|lost|ssl", scrape(replica))
        for value in (PASSWORD, base64.b64encode(PASSWORD.encode()).decode()):
            assert value not in scrape(replica) + replica.log_file.read_text()


def test_the_certificates_expiry_is_a_year_away(watched):
    expiry = metric(watched.standby, "brokerconfig_webhook_certificate_expiry_timestamp_seconds")
    assert round((expiry - time.time()) / 86400) == 365


def test_every_log_line_is_json_and_an_event_has_fields_to_filter_by(watched):
    line = wait_for(
        "the stall in the log",
        lambda: [line for line in watched.leader.log() if line.get("reason") == "Conflict"],
    )[0]

    id = f"{watched.scene.namespace}/blocked"
    assert (line["level"], line["kind"], line["object"], line["cluster"]) == (
        "warning",
        "BrokerCluster",
        id,
        id,
    )


def test_promtool_finds_no_fault_in_the_metrics_and_the_manual_lists_each(watched):
    text = scrape(watched.leader)

    run(prometheus_bin() / "promtool", "check", "metrics", input=text)
    manual = (CHART.parents[1] / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"# TYPE (brokerconfig_\w+)", text)) == set(
        re.findall(r"`(brokerconfig_\w+)`", manual)
    )


def test_every_panel_has_data_and_counts_two_replicas_as_one(watched):
    answers = {}
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            expression = _filled(target["expr"])
            answers[panel["title"]] = wait_for(expression, lambda e=expression: watched.query(e), timeout=30)
            legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            assert any(legend <= answer["metric"].keys() for answer in answers[panel["title"]]), panel[
                "title"
            ]

    shown = {panel["title"]: _filled(panel["targets"][0]["expr"]) for panel in DASHBOARD["panels"]}
    for title, count in {"Leaders": 1, "Clusters": 2, "Stalled": 1}.items():
        wait_for(
            f"{title} to be {count}", lambda e=f"({shown[title]}) == {count}": watched.query(e), timeout=30
        )


def test_a_shard_with_no_pod_shows_no_leader_and_alerts(watched):
    def by_shard(expression):
        return {
            series["metric"]["operator_shard"]: series["value"][1]
            for series in watched.query(_filled(expression))
        }

    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == "Leaders")
    (rule,) = (
        rule for rule in ALERTS["groups"][0]["rules"] if rule["alert"] == "BrokerConfigShardHasNoLeader"
    )
    wait_for("the panel", lambda: by_shard(panel["targets"][0]["expr"]) == {"(main)": "1", "absent": "0"})
    assert by_shard(rule["expr"]) == {"absent": "0"}


def test_alerts_panels_and_variables_name_only_series_and_labels_that_exist(watched):
    rules = [rule for group in ALERTS["groups"] for rule in group["rules"]]
    texts = [f"{rule['expr']} {rule['annotations']}" for rule in rules]
    texts += [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    texts += [
        variable["query"] for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"
    ]
    for text in map(_filled, texts):
        # Only a broker can hold a discard, so the scene's own stall stands in for each reason that exists.
        assert set(re.findall(r'\breason="(\w+)"', text)) <= STALLING, text
        in_scene = re.sub(r'\breason="\w+"', 'reason="Conflict"', text)
        selectors = re.findall(r"\b(?:brokerconfig|process)_\w+(?:{[^}]*})?", in_scene)
        assert selectors, text
        labels = set()
        for selector in selectors:
            series = wait_for(selector, lambda selector=selector: watched.query(selector), timeout=30)
            labels.update(*(sample["metric"] for sample in series))
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \(([^)]*)\)", text)))
        assert {*grouped, *re.findall(r"\$labels\.(\w+)", text)} <= labels, text


def test_a_deleted_cluster_leaves_no_series_on_either_replica(watched):
    def shown():
        return ['"passing"' in scrape(replica) for replica in (watched.leader, watched.standby)]

    policy = manifest("QueuePolicy", "staying", clusterRef={"name": "passing"})
    watched.scene.apply({"apiVersion": "v1", "kind": "List", "items": [cluster("passing"), policy]})
    wait_for("its series", lambda: all(shown()))

    watched.scene.kubectl("delete", "brokercluster/passing")

    orphans = {"name": "brokerconfig_objects", "reason": "ClusterNotFound"}
    wait_for("the policy's status", lambda: metric(watched.leader, **orphans) == 2)
    wait_for("its series to go", lambda: not any(shown()), timeout=30)
    watched.scene.kubectl("delete", "queuepolicy/staying")


def _filled(expression):
    for variable, value in VARIABLES.items():
        expression = expression.replace(variable, value)
    return expression
