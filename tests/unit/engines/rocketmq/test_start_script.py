"""start.sh under busybox, with programs that only say how they were started."""

import os
import shutil
import socket
import subprocess
import tomllib

import pytest

from brokerconfig.engines import properties
from brokerconfig.engines.nodes import Founding
from brokerconfig.engines.registry import find_engine

SECRET = "a'$(x)`y`\\n\"=&/ \t\n${z}é€😀\n"
FAKE = '#!/bin/sh\nfor file; do :; done\necho "${0##*/} $*"\ncp "$file" "$TMPDIR/started-on"\n'


@pytest.fixture
def name_server():
    with socket.create_server(("127.0.0.2", 0)) as listening:
        yield "{}:{}".format(*listening.getsockname())


def start(pod, name, role="broker", **values):
    engine = find_engine(name)
    values = {"brokerconfig.role": role, "brokerconfig.pod": "a-0.a.shop.svc", **values}
    (pod / "start.sh").write_text(engine.start_script())
    (pod / engine.file_name("a-0")).write_text(engine.render(values, "marker", Founding("orders", (), {})))
    for program in ("java", "rocketmq-broker-rust", "rocketmq-namesrv-rust"):
        (pod / program).write_text(FAKE)
        (pod / program).chmod(0o755)
    folders = dict.fromkeys(("TMPDIR", "BROKERCONFIG_SECRETS"), str(pod))
    environment = {"PATH": f"{pod}:{os.environ['PATH']}", "POD_NAME": "a-0", **folders}
    shell = [busybox, "sh"] if (busybox := shutil.which("busybox")) else ["sh"]
    return subprocess.Popen([*shell, pod / "start.sh"], env=environment, stdout=subprocess.PIPE, text=True)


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
