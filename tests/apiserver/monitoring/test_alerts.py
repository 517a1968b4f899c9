"""The rules as the chart renders them, under promtool."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from devtools import REPO
from devtools.clients import prometheus_bin
from devtools.commands import CommandFailed, run
from tests.apiserver.operator_process import CHART, render

CASES = sorted(Path(__file__).with_name("alert_cases").iterdir())
EVERYTHING = {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}


def rendered(monitoring, name="brokerconfig"):
    text = render({"crds": {"install": False}, "monitoring": monitoring}, name)
    return {(body["kind"], body["metadata"]["name"]): body for body in yaml.safe_load_all(text) if body}


def alerts_in(spec):
    return {rule["alert"]: rule for group in spec["groups"] for rule in group["rules"]}


def test_each_alert_fires_when_it_should_and_not_before(tmp_path):
    spec = rendered(EVERYTHING)["PrometheusRule", "brokerconfig"]["spec"]
    assert spec == yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    (tmp_path / "alerts.yaml").write_text(json.dumps(spec))
    cases = [shutil.copy(file, tmp_path) for file in CASES]

    run(prometheus_bin() / "promtool", "check", "rules", "alerts.yaml", cwd=tmp_path)
    run(prometheus_bin() / "promtool", "test", "rules", *cases, cwd=tmp_path)

    tests = [test for file in CASES for test in yaml.safe_load(file.read_text())["tests"]]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    manual = (REPO / "docs" / "monitoring.md").read_text()
    for name in alerts_in(spec):
        assert {"exp_alerts" in check for check in checks if check["alertname"] == name} == {True, False}, (
            name
        )
        assert f"`{name}`" in manual


def test_the_monitor_finds_the_pods_port_under_the_job_that_the_alerts_name():
    alerts = {"enabled": True, "disabled": ["BrokerConfigDrifted"], "labels": {"release": "prometheus"}}
    objects = rendered({**EVERYTHING, "alerts": alerts}, "second")
    name = "second-brokerconfig"
    monitor, pod = objects["ServiceMonitor", name]["spec"], objects["Deployment", name]["spec"]["template"]

    (service,) = (
        body
        for (kind, _), body in objects.items()
        if kind == "Service"
        and monitor["selector"]["matchLabels"].items() <= body["metadata"]["labels"].items()
    )
    (port,) = service["spec"]["ports"]
    assert monitor["endpoints"] == [{"port": port["name"], "honorLabels": True}]
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert {"name": port["targetPort"], "containerPort": 8081} in pod["spec"]["containers"][0]["ports"]

    rule = objects["PrometheusRule", name]
    kept = alerts_in(rule["spec"])
    assert rule["metadata"]["labels"]["release"] == "prometheus"
    assert "BrokerConfigStalled" in kept and "BrokerConfigDrifted" not in kept
    for body in kept.values():
        assert body["expr"].count("{") == body["expr"].count(f'{{job="{service["metadata"]["name"]}"')

    dashboard = objects["ConfigMap", f"{name}-dashboard"]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert dashboard["data"]["brokerconfig.json"] == (CHART / "files" / "dashboard.json").read_text()


def test_a_mistyped_alert_cannot_be_disabled():
    with pytest.raises(CommandFailed, match="there is no alert Drifted; choose among BrokerConfigNoLeader"):
        rendered({"alerts": {"enabled": True, "disabled": ["Drifted"]}})
