"""Apache's own classes read our properties to the values that we meant."""

import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.catalog.reading import read_config
from brokerconfig.catalog.values import same
from brokerconfig.engines.rocketmq import flavours
from brokerconfig.engines.rocketmq.config import java_file, traits
from brokerconfig.engines.rocketmq.config.catalogs import java_catalog
from devtools.catalogs.rocketmq_java import CLASSES, java_command
from tests.apiserver.rocketmq_oracle import samples

CATALOG = java_catalog("5.5")
PREFIXES = {"broker": "", "nameserver": traits.NAME_SERVER_PREFIX, "controller": traits.CONTROLLER_PREFIX}
LISTENER = CLASSES["broker"][-1]


@pytest.fixture(scope="module")
def java_runs(tmp_path_factory):
    command = java_command(Path(__file__).with_name("Oracle.java"), tmp_path_factory.mktemp("rocketmq"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as jvm:

        def ask(role, values):
            question = {"classes": [*CLASSES[role], LISTENER], "file": java_file.render(CATALOG, values)}
            jvm.stdin.write(json.dumps(question).encode() + b"\n")
            jvm.stdin.flush()
            line = jvm.stdout.readline()
            assert line, "the JVM has ended; its stderr says why"
            return java_file.reported(CATALOG, json.loads(line), PREFIXES[role])

        yield ask


@pytest.mark.parametrize("role", PREFIXES)
@settings(max_examples=25)
@given(data=st.data())
def test_what_we_accept_is_read_to_the_same_values(java_runs, role, data):
    heads = [key for key in samples.settable(CATALOG, PREFIXES[role]) if not key.head]
    values = read_config(CATALOG, data.draw(samples.configs(heads, most=400)), "config").values
    values = samples.sound_part(CATALOG, flavours.JAVA.check, values)
    runs = java_runs(role, values)
    elected = traits.ELECTED if values.get("enableControllerMode") else ()
    for name in values.keys() - java_file.unreported(CATALOG) - set(elected):
        assert same(runs.get(name), values[name]), name


@pytest.mark.parametrize("role", PREFIXES)
def test_an_empty_file_leaves_the_defaults_of_the_catalog(java_runs, role):
    runs = java_runs(role, {})
    # Each program sets its own port before it reads the file.
    hidden = java_file.unreported(CATALOG) | {f"{PREFIXES[role]}listenPort"}
    wanted = {
        name: value for name, value in samples.defaults(CATALOG, PREFIXES[role]).items() if name not in hidden
    }
    assert {name: runs.get(name) for name in wanted} == wanted
