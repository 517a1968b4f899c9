"""The script runs in a real shell. Kafka's two commands are stand-ins that echo how they were called."""

import os
import signal
import subprocess

import pytest

from brokerconfig.engines import properties
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.nodes import Bootstrap
from brokerconfig.engines.volumes import PERMITS_FILE, Volume, read_volume, render_options, render_permits

STATIC = (
    '{"clusterId":"","leaderId":1,"leaderEpoch":4,"votedId":-1,"appliedOffset":0,'
    '"currentVoters":[{"voterId":0},{"voterId":1},{"voterId":12}],"data_version":0}'
)
DYNAMIC = '{"leaderId":1,"leaderEpoch":4,"votedId":-1,"data_version":1}'
HOSTILE = "a\nlog.dirs=/evil\\ \"'$(touch pwned)`touch pwned` ${HOME} é☃\n# cluster-id=evil"


@pytest.fixture
def pod(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("kafka-storage.sh", "kafka-server-start.sh", "java"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "start.sh").write_text(Kafka().start_script())
    return tmp_path


def start(pod):
    environment = {"PATH": os.environ["PATH"], "KAFKA_HOME": pod, "TMPDIR": pod, "POD_NAME": "orders-0"}
    return subprocess.Popen(
        ["sh", pod / "start.sh"],
        env=environment | {"JAVA_HOME": pod},
        cwd=pod,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def write_file(pod, **extra):
    values = {
        "log.dirs": (str(pod / "a"), str(pod / "b")),
        "controller.quorum.voters": ("0@x:9093",),
        **extra,
    }
    (pod / "next").write_text(Kafka().render(values, "marker", Bootstrap("the-id", (), {})))
    (pod / "next").rename(pod / "orders-0.properties")


def format_volume(pod, directories="ab", cluster="the-id", quorum_state=None):
    for name in directories:
        (pod / name).mkdir()
        (pod / name / "meta.properties").write_text(f"#\ncluster.id={cluster}\nnode.id=0\n")
    if quorum_state:
        (pod / "a" / "__cluster_metadata-0").mkdir()
        (pod / "a" / "__cluster_metadata-0" / "quorum-state").write_text(quorum_state)


def permit(pod, token="", hold=False):
    (pod / PERMITS_FILE).write_text(render_permits(hold, {"orders-0": token}))


def next_volume(process):
    return read_volume(process.stdout.readline())


def commands(process):
    lines = process.communicate()[0].splitlines()
    return [line.split()[0] for line in lines if line.startswith("kafka-")]


def commands_until_stopped(process):
    process.terminate()
    return commands(process)


def test_it_waits_for_its_file_and_its_permit_then_formats_and_starts(pod):
    process = start(pod)
    assert process.stdout.readline().startswith("Waiting for")

    write_file(pod)
    permit(pod, next_volume(process).empty_token)

    assert next_volume(process) is None
    assert commands(process) == ["kafka-storage.sh", "kafka-server-start.sh"]


def test_it_stops_at_once_when_told_to_while_waiting(pod):
    process = start(pod)
    process.stdout.readline()

    assert (commands_until_stopped(process), process.returncode) == ([], 143)


def test_a_permit_serves_one_run(pod):
    write_file(pod)
    first = start(pod)
    token = next_volume(first).empty_token
    commands_until_stopped(first)
    permit(pod, token)

    second = start(pod)

    assert next_volume(second).empty_token not in ("", token)
    assert commands_until_stopped(second) == []


@pytest.mark.parametrize(("formatted", "formats"), [("a", True), ("ab", False)])
def test_with_its_metadata_it_needs_no_permit_and_formats_only_a_new_directory(pod, formatted, formats):
    format_volume(pod, formatted)
    write_file(pod)

    assert commands(start(pod)) == ["kafka-storage.sh"] * formats + ["kafka-server-start.sh"]


def test_without_its_metadata_it_is_empty_whatever_else_it_has(pod):
    format_volume(pod)
    write_file(pod, **{"metadata.log.dir": str(pod / "new")})
    process = start(pod)

    volume = next_volume(process)

    assert (volume.cluster_id, bool(volume.empty_token)) == ("the-id", True)
    assert commands_until_stopped(process) == []


@pytest.mark.parametrize(
    ("quorum_state", "voters"),
    [(STATIC, {0, 1, 12}), (DYNAMIC, set()), (None, None)],
    ids=["static", "dynamic", "new"],
)
def test_it_tells_whose_volume_it_has_and_does_not_start_on_that_of_another(pod, quorum_state, voters):
    format_volume(pod, cluster="an-other_id", quorum_state=quorum_state)
    write_file(pod)
    process = start(pod)

    assert next_volume(process) == Volume("an-other_id", voters)
    assert commands_until_stopped(process) == []


def test_a_hold_keeps_it_from_starting_on_its_own_volume(pod):
    format_volume(pod)
    write_file(pod)
    permit(pod, hold=True)
    process = start(pod)
    assert next_volume(process) == Volume("the-id")

    (pod / PERMITS_FILE).unlink()

    assert commands(process) == ["kafka-server-start.sh"]


def test_a_hostile_value_stays_one_value(pod):
    format_volume(pod, "a")
    write_file(pod, **{"broker.rack": HOSTILE})

    output = start(pod).communicate()[0]

    assert output.splitlines()[0].endswith("--cluster-id the-id")
    assert properties.parse((pod / "brokerconfig.properties").read_text())["broker.rack"] == HOSTILE
    assert not (pod / "pwned").exists()


def test_a_new_pod_waits_for_dns_caches_and_a_restarted_container_does_not(pod):
    format_volume(pod)
    write_file(pod)
    (pod / "start-delays").write_text("orders-0 600\norders-01 0\n")
    process = start(pod)
    assert Kafka().read_log(process.stdout.readline()).awaits.startswith("DNS caches")
    os.killpg(process.pid, signal.SIGTERM)
    assert (commands(process), process.returncode) == ([], 143)

    (pod / "start-delays").write_text("orders-0 0\n")
    log = start(pod).communicate()[0]
    assert "DNS caches" in log and not Kafka().read_log(log).awaits

    (pod / "start-delays").write_text("orders-0 600\n")
    assert commands(start(pod)) == ["kafka-server-start.sh"]


def test_a_wait_that_a_liveness_probe_cuts_short_is_not_begun_anew(pod, monkeypatch):
    format_volume(pod)
    write_file(pod)
    (pod / "start-delays").write_text("orders-0 58\n")
    # It ends the container in its 40th second.
    (pod / "bin" / "sleep").write_text(
        '#!/bin/sh\nseq "$1" >>slept\n[ "$(wc -l <slept)" -lt 40 ] || { rm slept; kill "$PPID"; }\n'
    )
    (pod / "bin" / "sleep").chmod(0o755)
    monkeypatch.setenv("PATH", str(pod / "bin"), prepend=os.pathsep)

    assert commands(start(pod)) == []
    log = start(pod).communicate()[0].splitlines()

    assert log[0] == "Waiting for DNS caches to forget its last address (19 s)"
    assert log[-1].startswith("kafka-server-start.sh")


def start_empty_in_a_dynamic_quorum(pod, for_run=None, **options):
    """Returns the command that formats the volume."""
    quorum = {"controller.quorum.voters": (), "controller.quorum.bootstrap.servers": ("a:9093", "b:9093")}
    write_file(pod, **quorum, **{"node.id": 7})
    process = start(pod)
    token = next_volume(process).empty_token
    permits = render_permits(False, {"orders-0": token}) + render_options(
        "orders-0", for_run or token, **options
    )
    (pod / "next").write_text(permits)
    (pod / "next").rename(pod / PERMITS_FILE)
    return next(line for line in process.communicate()[0].splitlines() if line.startswith("kafka-storage"))


def test_a_founder_gets_the_first_voters_from_its_permit(pod):
    assert start_empty_in_a_dynamic_quorum(pod, founders="7@a:9093:d").endswith(
        " --initial-controllers 7@a:9093:d"
    )


def test_the_founders_permit_of_an_earlier_run_founds_nothing(pod):
    formatted = start_empty_in_a_dynamic_quorum(pod, "0abc", founders="7@a:9093:d", directory="d")

    assert formatted.endswith(" --no-initial-controllers")
    assert not (pod / "a" / "meta.properties").exists()


def test_after_a_lost_majority_it_takes_its_old_directory_id_and_no_voters(pod):
    assert start_empty_in_a_dynamic_quorum(pod, directory="old").endswith(" --no-initial-controllers")

    written = properties.parse((pod / "a" / "meta.properties").read_text())
    assert written == {"version": "1", "cluster.id": "the-id", "node.id": "7", "directory.id": "old"}

    permit(pod, hold=True)
    process = start(pod)
    assert next_volume(process) == Volume("the-id", frozenset(), "", "orders-0", {"a", "b"})
    assert commands_until_stopped(process) == []
