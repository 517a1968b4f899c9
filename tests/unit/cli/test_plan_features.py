import json

import pytest

from tests.unit.cli.calling import call, call_json

FINAL = "this cannot be undone: it changes the format of the cluster's metadata"


def manifest(level=None):
    spec = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": ["kafka.example.com:9092"]}}
    spec |= {"features": {"metadata.version": level}} if level else {}
    metadata = {"name": "orders", "namespace": "shop"}
    return {
        "apiVersion": "brokerconfig.dev/v1alpha1",
        "kind": "BrokerCluster",
        "metadata": metadata,
        "spec": spec,
    }


def words(directory, before, after):
    for name, body in (("before", before), ("after", after)):
        (directory / f"{name}.yaml").write_text(json.dumps(body))
    return "plan", str(directory / "after.yaml"), "--against", str(directory / "before.yaml")


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_step_that_cannot_be_undone_is_named_as_such(tmp_path, form):
    done = call(*words(tmp_path, manifest("4.2"), manifest("4.3")), "--output", form)
    assert done.exit_code == 1
    assert f"4.2-IV1 -> 4.3-IV0; {FINAL}" in done.stdout
    assert "1 feature level raised (1 for good)" in done.stdout


def test_json_tells_a_step_that_can_be_undone(tmp_path):
    _, report = call_json(*words(tmp_path, manifest("4.0"), manifest("4.2")))
    (step,) = report["clusters"][0]["upgrades"]
    assert (step["from"], step["to"], step["irreversible"]) == ("4.0-IV3", "4.2-IV1", False)


def test_a_lowered_level_fails_the_plan_and_a_removed_one_changes_nothing(tmp_path):
    assert "a level is never lowered" in call(*words(tmp_path, manifest("4.3"), manifest("4.2"))).stdout
    assert call(*words(tmp_path, manifest("4.3"), manifest())).exit_code == 0


def test_attaching_with_a_level_may_raise_it(tmp_path):
    other = manifest() | {"metadata": {"name": "other", "namespace": "shop"}}
    assert f"metadata.version to 4.3-IV0; {FINAL}" in call(*words(tmp_path, other, manifest("4.3"))).stdout


def test_a_release_without_quotes_is_refused_with_the_fix(tmp_path):
    done = call(*words(tmp_path, manifest("4.2"), manifest(4.3)))
    assert "spec.features[metadata.version]: is a number" in done.stdout and "in quotes" in done.stdout
