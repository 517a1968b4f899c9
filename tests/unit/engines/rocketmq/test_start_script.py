"""start.sh under busybox, with programs that only say how they were started."""

import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from brokerconfig.engines import properties
from brokerconfig.engines.nodes import Bootstrap
from brokerconfig.engines.registry import find_engine

SECRET = "a'$(x)`y`\\n\"=&/ \t\n${z}é€😀\n"
TOOLS = ("awk", "bash", "cat", "chmod", "cp", "mkdir", "od", "rm", "sed", "sleep", "tail", "timeout", "tr")
FAKE = '#!/bin/sh\nfor file; do :; done\necho "${0##*/} $*"\ncp "$file" "$TMPDIR/started-on"\n'


@pytest.fixture
def name_server():
    with socket.create_server(("127.0.0.2", 0)) as listening:
        yield "{}:{}".format(*listening.getsockname())


def start(pod, name, role="broker", *, lacking=(), pod_ip="10.0.0.7", **values):
    engine = find_engine(name)
    values = {"brokerconfig.role": role, "brokerconfig.pod": "a-0.a.shop.svc", **values}
    (pod / "start.sh").write_text(engine.start_script())
    (pod / engine.file_name("a-0")).write_text(engine.render(values, "marker", Bootstrap("orders", (), {})))
    (pod / "lib").mkdir()
    for program in {"java", "rocketmq-broker-rust", "rocketmq-namesrv-rust", "lib/a.jar"} - {*lacking}:
        (pod / program).write_text(FAKE)
        (pod / program).chmod(0o755)
    for tool in TOOLS:
        (pod / tool).symlink_to(shutil.which(tool))
    folders = dict.fromkeys(("PATH", "TMPDIR", "BROKERCONFIG_SECRETS", "ROCKETMQ_HOME"), str(pod))
    environment = {"POD_NAME": "a-0", "POD_IP": pod_ip, **folders}
    shell = [busybox, "sh"] if (busybox := shutil.which("busybox")) else [shutil.which("sh")]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*shell, pod / "start.sh"], env=environment, **output)


@pytest.mark.parametrize(
    ("engine", "read"),
    [("rocketmq", properties.parse), ("rocketmq-rust", lambda text: tomllib.loads(text)["broker"])],
)
def test_a_secret_stays_one_value_whatever_it_holds_in_a_file_that_cannot_be_written(
    tmp_path, name_server, engine, read
):
    (tmp_path / "0a1b").write_text(SECRET)
    reference = find_engine(engine).secret_reference("0a1b")

    start(tmp_path, engine, namesrvAddr=name_server, initAuthenticationUser=reference).communicate(timeout=30)

    assert read((tmp_path / "started-on").read_text())["initAuthenticationUser"] == SECRET
    assert (tmp_path / "started-on").stat().st_mode & 0o777 == 0o400


@pytest.mark.parametrize(
    ("engine", "role", "program"),
    [
        ("rocketmq", "nameserver", "NamesrvStartup"),
        ("rocketmq-rust", "nameserver", "rocketmq-namesrv-rust"),
        ("rocketmq", "broker", "BrokerStartup"),
    ],
)
def test_each_role_starts_its_own_program(tmp_path, engine, role, program):
    assert program in start(tmp_path, engine, role).communicate(timeout=30)[0]


def test_java_forgets_a_failed_lookup_whatever_its_jdk_says(tmp_path):
    words = start(tmp_path, "rocketmq").communicate(timeout=30)[0].split()
    flags = dict(word.removeprefix("-D").split("=", 1) for word in words if word.startswith("-D"))

    assert flags["sun.net.inetaddr.negative.ttl"] == "0"
    assert Path(flags["java.security.properties"]).read_text() == "networkaddress.cache.negative.ttl=\n"


def test_the_rust_broker_waits_for_a_name_server_and_is_not_blamed_meanwhile(tmp_path):
    read_log = find_engine("rocketmq-rust").read_log
    with socket.socket() as server:
        server.bind(("127.0.0.2", 0))
        address = "{}:{}".format(*server.getsockname())
        with start(tmp_path, "rocketmq-rust", namesrvAddr=address) as script:
            log = script.stdout.readline()
            assert read_log(log).awaits == f"a name server, at {address}"
            server.listen()
            log += script.stdout.read()

    assert "rocketmq-broker-rust -c" in log
    assert not read_log(log).is_excused


@pytest.mark.parametrize(
    ("engine", "role", "lacking", "said"),
    [
        ("rocketmq", "broker", "java", "the image has no java on its PATH; set the container's image"),
        ("rocketmq", "nameserver", "lib/a.jar", "or its variable ROCKETMQ_HOME"),
        ("rocketmq-rust", "broker", "rocketmq-broker-rust", "has no rocketmq-broker-rust"),
        ("rocketmq-rust", "nameserver", "rocketmq-namesrv-rust", "has no rocketmq-namesrv-rust"),
    ],
)
def test_an_image_that_lacks_something_says_what_to_set(tmp_path, engine, role, lacking, said):
    log = start(tmp_path, engine, role, lacking=[lacking]).communicate(timeout=30)[0]

    assert said in find_engine(engine).read_log(log).error


def first_wait(script):
    with script:
        log = script.stdout.readline()
        script.terminate()
    return find_engine("rocketmq").read_log(log)


def test_a_broker_whose_image_cannot_be_its_own_name_server_asks_for_a_pool(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*closed.getsockname())
        script = start(tmp_path, "rocketmq-rust", lacking=["rocketmq-namesrv-rust"], namesrvAddr=address)

        assert "add a pool with the role nameserver" in first_wait(script).awaits


@pytest.mark.parametrize(
    ("name", "advice"), [("a-0.a.shop.svc", "unready addresses"), ("mq.example.test", "correct brokerIP1")]
)
def test_java_waits_while_one_dns_replica_lacks_its_name(tmp_path, name, advice):
    # It answers the first lookup alone.
    (tmp_path / "getent").write_text('#!/bin/sh\nmkdir "$TMPDIR/asked" 2>/dev/null\n')
    (tmp_path / "getent").chmod(0o755)

    reading = first_wait(start(tmp_path, "rocketmq", brokerIP1=name))

    assert (advice in reading.awaits, reading.sought_by) == (True, ("brokerIP1",))


@pytest.mark.parametrize(
    ("pod_ip", "declared", "listeners"),
    [
        ("10.0.0.7", {}, (None, None)),
        ("fd00::7", {}, ("::", "::")),
        ("fd00::7", {"listenPort": 10921, "tls.server.mode": "disabled"}, ("::", "::")),
        ("fd00::7", {"bindAddress": "::1"}, ("::1", "::")),
        ("fd00::7", {"haListenAddress": "::1"}, ("::", "::1")),
    ],
)
def test_rust_listens_on_ipv6_in_a_pod_that_is_dialled_there(
    tmp_path, name_server, pod_ip, declared, listeners
):
    start(tmp_path, "rocketmq-rust", pod_ip=pod_ip, namesrvAddr=name_server, **declared).communicate(
        timeout=30
    )

    file = tomllib.loads((tmp_path / "started-on").read_text())
    server = file["broker"].get("brokerServerConfig", {})
    assert (server.get("bindAddress"), file["store"].get("haListenAddress")) == listeners


def test_so_does_its_name_server(tmp_path):
    start(tmp_path, "rocketmq-rust", "nameserver", pod_ip="fd00::7").communicate(timeout=30)

    assert tomllib.loads((tmp_path / "started-on").read_text())["bindAddress"] == "::"
