"""A demo that cannot go on says so in words."""

import os
import subprocess
from unittest.mock import Mock

import pytest

from devtools import demo
from devtools.commands import CommandFailed

JAVA_TRACE = "TimeoutException: no node\n" + "\tat org.apache.kafka.Tool.main\n" * 40


@pytest.mark.parametrize("load", [0.0, 1000.0])
@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (TimeoutError("waited 120 s for the edit to be held"), "for the edit to be held"),
        (subprocess.TimeoutExpired(["helm"], 600), "waited 600 s"),
        (CommandFailed(1, ["kubectl", "exec"], "", JAVA_TRACE), "no node"),
    ],
)
def test_a_step_that_fails_ends_it_with_a_sentence(monkeypatch, error, cause, load):
    monkeypatch.setattr(demo, "Sandbox", lambda: Mock(run=Mock(side_effect=error)))
    monkeypatch.setattr(os, "getloadavg", lambda: (load, load, load))
    with pytest.raises(SystemExit) as stop:
        demo.main()
    *before, last = stop.value.code.splitlines()

    assert cause in before[-1]
    assert last.startswith("The demo stopped early.") and last.endswith(".")
    assert ("overloaded" in last) == bool(load)


def test_an_api_server_that_times_out_is_not_taken_for_a_refused_mistake():
    answer = subprocess.CompletedProcess(["kubectl"], 1, "", "Error from server (Timeout)")

    with pytest.raises(CommandFailed):
        demo.Demo(Mock(run=Mock(return_value=answer))).make_mistakes()
