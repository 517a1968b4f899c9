"""What start.sh needs of an image, and what it gives the JVM. Kafka's commands only say how they were run."""

import shutil
from pathlib import Path

import pytest

from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.nodes import Bootstrap
from devtools.commands import run
from devtools.toolchain import java_bin

TOOLS = ("cat", "grep", "head", "mkdir", "od", "sed", "sleep", "tr")


@pytest.fixture
def root(tmp_path):
    """A pod with a new data directory to format, and an image with Java and the tools but no Kafka."""
    for directory in ("bin", "data", "tmp"):
        (tmp_path / directory).mkdir()
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    (tmp_path / "bin/java").symlink_to(java_bin() / "java")
    (tmp_path / "data/meta.properties").write_text("cluster.id=the-id\n")
    values = {"log.dirs": (str(tmp_path / "data"), str(tmp_path / "new"))}
    (tmp_path / "orders-0.properties").write_text(
        Kafka().render(values, "marker", Bootstrap("the-id", (), {}))
    )
    (tmp_path / "start.sh").write_text(Kafka().start_script())
    return tmp_path


def add_kafka(directory, suffix=".sh", server='echo "$0"', interpreter="/bin/sh"):
    directory.mkdir(parents=True, exist_ok=True)
    for name, body in (("kafka-storage", 'echo "$0"'), ("kafka-server-start", server)):
        (directory / f"{name}{suffix}").write_text(f"#!{interpreter}\n{body}\n")
        (directory / f"{name}{suffix}").chmod(0o755)


def start(root, shell="sh", **variables):
    defaults = {"PATH": root / "bin", "TMPDIR": root / "tmp", "POD_NAME": "orders-0"}
    environment = {name: str(value) for name, value in (defaults | variables).items()}
    return run(shutil.which(shell), root / "start.sh", env=environment, check=False, timeout=30)


def error_of(done):
    assert done.returncode == 1
    return Kafka().read_log(done.stdout + done.stderr).error


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("suffix", [".sh", ""], ids=["bitnami", "confluent"])
def test_kafkas_commands_are_found_on_the_path(root, suffix, shell):
    add_kafka(root / "bin", suffix)

    ran = start(root, shell).stdout.split()

    assert ran == [f"{root}/bin/kafka-storage{suffix}", f"{root}/bin/kafka-server-start{suffix}"]


@pytest.mark.parametrize("suffix", [".sh", ""])
def test_kafka_home_beats_the_path(root, suffix):
    add_kafka(root / "bin")
    add_kafka(root / "home/bin", suffix)

    ran = start(root, KAFKA_HOME=root / "home").stdout.split()

    assert ran == [f"{root}/home/bin/kafka-storage{suffix}", f"{root}/home/bin/kafka-server-start{suffix}"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("missing", [*TOOLS, "java", "kafka-storage.sh", "kafka-server-start.sh"])
def test_a_missing_program_is_named_with_a_fix(root, missing, shell):
    add_kafka(root / "bin")
    (root / "bin" / missing).unlink()

    error = error_of(start(root, shell))

    assert error.startswith(f"the image has no {missing}")
    assert {"java": "JAVA_HOME", "kafk": "KAFKA_HOME"}.get(missing[:4], "set the container's image") in error


@pytest.mark.parametrize(
    ("variable", "complaint"),
    [
        ("KAFKA_HOME", "the image has no kafka-server-start.sh in {}/bin that"),
        ("JAVA_HOME", "the image has no {}/bin/java;"),
    ],
)
def test_a_variable_that_leads_nowhere_is_named(root, variable, complaint):
    add_kafka(root / "bin")

    error = error_of(start(root, **{variable: root / "nowhere"}))

    assert error.startswith(complaint.format(root / "nowhere"))
    assert variable in error


@pytest.mark.parametrize(("line", "missing"), [("/no/bash -e", "/no/bash"), ("/usr/bin/env bash", "bash")])
def test_the_missing_shell_of_kafkas_commands_is_named(root, line, missing):
    add_kafka(root / "bin", interpreter=line)

    assert error_of(start(root)).startswith(f"the image has no {missing} ")


def test_logging_options_of_the_users_own_are_left_alone(root):
    add_kafka(root / "bin", server='echo "$KAFKA_LOG4J_OPTS|$KAFKA_GC_LOG_OPTS|$LOG_DIR"')

    done = start(root, KAFKA_LOG4J_OPTS="-Dlog4j2.configurationFile=/own", KAFKA_GC_LOG_OPTS="-Xlog:gc")

    assert done.stdout.splitlines()[-1] == "-Dlog4j2.configurationFile=/own|-Xlog:gc|"


@pytest.fixture(scope="module")
def dns_cache_command(tmp_path_factory):
    classes, exports = tmp_path_factory.mktemp("dns"), "--add-exports=java.base/sun.net=ALL-UNNAMED"
    run(java_bin() / "javac", exports, "-d", classes, Path(__file__).with_name("DnsCache.java"))
    return f"exec java {exports} -cp {classes} $KAFKA_OPTS DnsCache"


@pytest.mark.parametrize(
    ("variables", "seconds"),
    [
        ({}, "1 1"),
        ({"KAFKA_OPTS": "-Dsun.net.inetaddr.ttl=20"}, "20 1"),
        ({"JAVA_TOOL_OPTIONS": "-Dsun.net.inetaddr.negative.ttl=5"}, "1 5"),
        ({"KAFKA_OPTS": "-Djava.security.properties={}/own.security"}, "7 8"),
    ],
)
def test_the_jvm_caches_names_for_a_second_unless_told_otherwise(root, dns_cache_command, variables, seconds):
    add_kafka(root / "bin", server=dns_cache_command)
    (root / "own.security").write_text("networkaddress.cache.ttl=7\nnetworkaddress.cache.negative.ttl=8\n")

    done = start(root, **{name: value.format(root) for name, value in variables.items()})

    assert done.stdout.splitlines()[-1] == seconds


def test_the_servers_own_options_reach_no_tool(root):
    add_kafka(root / "bin", server='echo "$KAFKA_OPTS"')
    shutil.copy(root / "bin/kafka-server-start.sh", root / "bin/kafka-storage.sh")

    done = start(root, KAFKA_OPTS="-Dall", KAFKA_SERVER_OPTS="-javaagent:a.jar")

    assert done.stdout.splitlines() == ["-Dall", "-Dall -javaagent:a.jar"]
