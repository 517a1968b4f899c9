"""The script runs in a real shell. Kafka's two commands are stand-ins that echo how they were called."""

import os
import subprocess

import pytest

from brokerconfig.engines.kafka.config import properties
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.nodes import Founding

HOSTILE = "a\nlog.dirs=/evil\\ \"'$(touch pwned)`touch pwned` ${HOME} é☃\n# cluster-id=evil"


@pytest.fixture
def pod(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("kafka-storage.sh", "kafka-server-start.sh"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "start.sh").write_text(Kafka().start_script())
    return tmp_path


def start(pod):
    environment = {"PATH": os.environ["PATH"], "KAFKA_HOME": pod, "TMPDIR": pod, "POD_NAME": "orders-0"}
    return subprocess.Popen(
        ["sh", pod / "start.sh"], env=environment, cwd=pod, stdout=subprocess.PIPE, text=True
    )


def write_file(pod, **extra):
    values = {
        "log.dirs": (str(pod / "a"), str(pod / "b")),
        "controller.quorum.voters": ("0@x:9093",),
        **extra,
    }
    (pod / "next").write_text(Kafka().render(values, "marker", Founding("the-id", (), {})))
    (pod / "next").rename(pod / "orders-0.properties")


def commands(process):
    return [line.split()[0] for line in process.communicate()[0].splitlines()]


def test_it_waits_for_its_file_then_formats_and_starts(pod):
    process = start(pod)
    assert process.stdout.readline().startswith("Waiting for")

    write_file(pod)

    assert commands(process) == ["kafka-storage.sh", "kafka-server-start.sh"]


def test_it_stops_at_once_when_told_to_while_waiting(pod):
    process = start(pod)
    process.stdout.readline()

    process.terminate()

    assert (commands(process), process.returncode) == ([], 143)


@pytest.mark.parametrize(("formatted", "formats"), [("a", True), ("ab", False)])
def test_it_formats_only_while_a_directory_is_new(pod, formatted, formats):
    for name in formatted:
        (pod / name).mkdir()
        (pod / name / "meta.properties").touch()
    write_file(pod)

    assert ("kafka-storage.sh" in commands(start(pod))) is formats


def test_a_hostile_value_stays_one_value(pod):
    write_file(pod, **{"broker.rack": HOSTILE})

    output = start(pod).communicate()[0]

    assert output.splitlines()[0].endswith("--cluster-id the-id")
    assert properties.parse((pod / "brokerconfig.properties").read_text())["broker.rack"] == HOSTILE
    assert not (pod / "pwned").exists()
