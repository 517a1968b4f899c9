"""A limit that would cost Kafka its quorum fails offline, as it stalls in a cluster."""

import re

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from tests.unit import specs
from tests.unit.cli.calling import call_json, cluster, override, said, stream
from tests.unit.specs import siblings_of

LIMIT = "max.connections"


@pytest.mark.parametrize(
    ("key", "value"), [(LIMIT, 12), (LIMIT, 27), (f"listener.name.controller.{LIMIT}", 27)]
)
@pytest.mark.parametrize("by_override", [False, True])
def test_validate_and_plan_fail_on_too_few_connections_for_three_voters(tmp_path, key, value, by_override):
    files = stream(cluster(), override("few", {key: value})) if by_override else stream(cluster({key: value}))
    (before := tmp_path / "before.yaml").write_text(stream(cluster()))

    for command in (["validate", "-"], ["plan", "-", "--against", before]):
        code, answer = call_json(*command, input=files)
        (fault,) = said(answer["faults"])
        assert (code, "it limits the controller listener too" in fault) == (1, True)
    assert [preview["live"] for preview in answer["clusters"]] == [[]]


def test_before_the_first_boot_an_override_is_not_denied_for_the_number_of_pods():
    judgement = judge_override(specs.override("few", {LIMIT: 20}), siblings_of(specs.cluster()))
    assert judgement.faults == []
    assert "will be left out: spec.config.max.connections: 20 cannot work" in str(judgement.warnings[0])


@pytest.mark.parametrize(
    ("key", "old", "new", "where"),
    [
        (LIMIT, 900, 500, ["one broker at a time"]),
        (LIMIT, 500, 900, []),
        (LIMIT, 500, 20, []),
        ("message.max.bytes", 90_000, 50_000, ["one broker first"]),
        ("num.io.threads", 8, 9, []),
    ],
)
def test_plan_and_admission_name_a_value_that_is_tried_first(tmp_path, key, old, new, where):
    (before := tmp_path / "before.yaml").write_text(stream(cluster({key: old})))
    answer = call_json("plan", "-", "--against", before, input=stream(cluster({key: new})))[1]
    warnings = judge_cluster(specs.cluster({key: new}), specs.cluster({key: old}), siblings_of()).warnings

    for lines in (answer["clusters"][0]["notes"], warnings):
        assert re.findall(rf"{key} is tried on ([a-z ]+),", " ".join(map(str, lines))) == where


@pytest.mark.parametrize(("sessions", "code"), [(1, 1), (2, 0)])
def test_a_limit_on_sessions_that_could_never_pass_its_trial_is_refused(sessions, code):
    files = stream(cluster({"session.max_sessions": sessions}, engine="fluxmq", version="0.52"))
    assert call_json("validate", "-", input=files)[0] == code


def test_enough_connections_pass():
    assert call_json("validate", "-", input=stream(cluster({LIMIT: 28})))[0] == 0
