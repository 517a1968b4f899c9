"""ready.sh in a real shell, looking once."""

import os
import subprocess
from pathlib import Path

import pytest

from brokerconfig.engines import readiness_probe
from tests.unit.specs import NOW

CATCHING_UP = readiness_probe.catching_up(NOW, 15)


class Probe:
    def __init__(self, root):
        self.script, self.annotation = root / "config" / "ready.sh", root / "config-pod" / "readiness"
        self.state = root / "brokerconfig.readiness"
        for path, text in ((self.script, readiness_probe.script()), (self.annotation, "")):
            path.parent.mkdir()
            path.write_text(text)

    def passes(self, annotation):
        self.annotation.write_text(annotation)
        environment = {"PATH": os.environ["PATH"], "TMPDIR": self.state.parent}
        done = subprocess.run(["sh", self.script, "1"], env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done.returncode == 0

    def let_pass(self, seconds):
        since, said = self.state.read_text().split(" ", 1)
        self.state.write_text(f"{int(since) - seconds} {said}")


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)


def test_it_passes_once_the_operator_says_so(probe):
    said = ("", CATCHING_UP, readiness_probe.caught_up(0))
    assert [probe.passes(annotation) for annotation in said] == [False, False, True]


@pytest.mark.parametrize("last_word", ["", CATCHING_UP])
def test_it_passes_after_a_minute_with_no_news_from_the_operator(probe, last_word):
    assert not probe.passes(last_word)
    probe.let_pass(30)
    assert not probe.passes(last_word)
    probe.let_pass(30)
    assert probe.passes(last_word)


def test_an_operator_that_is_back_holds_it_again(probe):
    probe.passes("")
    probe.let_pass(60)
    assert [probe.passes(""), probe.passes(CATCHING_UP)] == [True, False]


def test_a_restarted_container_does_not_inherit_the_minute_of_the_last_one(probe):
    probe.passes("")
    probe.let_pass(60)
    assert [probe.passes(readiness_probe.caught_up(0)), probe.passes("")] == [True, False]


def test_the_minute_begins_again_after_a_reboot_of_the_node(probe):
    uptime = float(Path("/proc/uptime").read_text().split()[0])
    probe.state.write_text(f"{int(uptime) + 86400} \n")
    assert not probe.passes("")
    probe.let_pass(60)
    assert probe.passes("")
