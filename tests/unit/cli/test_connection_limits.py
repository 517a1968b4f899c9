"""A limit that would cost Kafka its quorum fails offline, as it stalls in a cluster."""

import pytest

from tests.unit.cli.calling import call_json, cluster, override, said, stream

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
    assert [outlook["live"] for outlook in answer["clusters"]] == [[]]


def test_enough_connections_pass():
    assert call_json("validate", "-", input=stream(cluster({LIMIT: 28})))[0] == 0
