"""What the start script does with the feature levels. It runs in a real shell."""

import subprocess

import pytest

from brokerconfig.engines.features import FILE
from brokerconfig.engines.kafka.features import FEATURES
from brokerconfig.engines.kafka.logs import read_log
from brokerconfig.engines.startup import with_includes


def run(directory, call, in_force, first=None, jar=None):
    (directory / "bin").mkdir()
    if jar:
        (directory / jar).parent.mkdir(parents=True)
        (directory / jar).touch()
    if text := FEATURES.render(in_force, first or {}):
        (directory / FILE).write_text(text)
    script = f"set -eu\n# @START_CHECKS@\n# @RELEASE@\nserver={directory}/bin/kafka-server-start\n{call}\n"
    (directory / "start.sh").write_text(with_includes(script, "brokerconfig.engines.kafka"))
    return subprocess.run(["sh", directory / "start.sh"], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "jar", ["libs/kafka-server-common-4.2.2.jar", "share/java/kafka/kafka-server-common-8.2.0-ccs.jar"]
)
def test_a_release_that_is_too_old_does_not_start(tmp_path, jar):
    done = run(tmp_path, "check_release", {"metadata.version": 30, "share.version": 1}, jar=jar)
    assert (done.returncode, read_log(done.stderr).error) == (
        1,
        "the image has Kafka 4.2, which cannot run on metadata.version 4.3-IV0; use an image of Kafka 4.3 or "
        "later",
    )


@pytest.mark.parametrize("release", ["4.3.0", "4.10.1", "5.0.0", "8.3.0-ce", "unknown", None])
def test_a_release_that_is_new_enough_or_unknown_starts(tmp_path, release):
    jar = release and f"libs/kafka-server-common-{release}.jar"
    done = run(tmp_path, "check_release", {"metadata.version": 30}, jar=jar)
    assert (done.returncode, done.stderr) == (0, "")


def test_any_release_starts_while_no_level_is_known(tmp_path):
    done = run(tmp_path, "check_release; first_levels", {}, jar="libs/kafka-server-common-4.0.2.jar")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_new_cluster_is_formatted_with_its_levels_but_for_that_of_the_quorum(tmp_path):
    done = run(tmp_path, "first_levels", {}, {"kraft.version": 1, "metadata.version": 27, "share.version": 0})
    assert done.stdout.split() == ["--feature=metadata.version=27", "--feature=share.version=0"]
