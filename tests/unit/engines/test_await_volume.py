"""The part that RocketMQ's and FluxMQ's start scripts share, in a real shell."""

import shutil
import subprocess

import pytest

from brokerconfig.engines.startup import with_includes
from brokerconfig.engines.volumes import PERMITS_FILE, Volume, read_volume, render_permits

SCRIPT = """set -eu
pod=orders-0 wanted=${0%/*}/orders-0.conf
# @AWAIT_VOLUME@
await_volume "${0%/*}/data"
cat "$wanted"
"""


@pytest.fixture
def pod(tmp_path):
    (tmp_path / "start.sh").write_text(with_includes(SCRIPT))
    (tmp_path / "orders-0.conf").write_text("first")
    (tmp_path / "data" / "lost+found").mkdir(parents=True)
    return tmp_path


def start(pod):
    shell = [busybox, "sh"] if (busybox := shutil.which("busybox")) else ["sh"]
    return subprocess.Popen([*shell, pod / "start.sh"], stdout=subprocess.PIPE, text=True)


def test_a_node_with_data_needs_no_operator(pod):
    (pod / "data" / "log").touch()

    assert start(pod).communicate(timeout=30)[0] == "first"


def test_an_empty_node_waits_for_the_permit_of_this_run_and_then_takes_the_newest_file(pod):
    (pod / PERMITS_FILE).write_text(render_permits(False, {"orders-0": "0a1b"}))
    process = start(pod)
    token = read_volume(process.stdout.readline()).empty_token

    (pod / "orders-0.conf").write_text("second")
    (pod / PERMITS_FILE).write_text(render_permits(False, {"orders-0": token, "orders-1": "2c"}))

    assert process.communicate(timeout=30)[0] == "Starting\nsecond"


def test_a_hold_keeps_a_node_with_data_from_starting(pod):
    (pod / "data" / "log").touch()
    (pod / PERMITS_FILE).write_text(render_permits(True, {}))
    process = start(pod)
    assert read_volume(process.stdout.readline()) == Volume()

    (pod / PERMITS_FILE).unlink()

    assert process.communicate(timeout=30)[0].endswith("first")
