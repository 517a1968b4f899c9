import json
import sys

import pytest

from brokerconfig.manifests.documents import parse_documents
from devtools.commands import run
from tests.unit.cli.calling import call
from tests.unit.importing.importing import CANARY, SAMPLES, SOURCES, of_text, sample


@pytest.mark.parametrize(("engine", "name"), SOURCES)
def test_kubectl_reads_the_yaml_as_the_same_resources_as_the_json(engine, name):
    done = call("import", SAMPLES / name, f"--engine={engine}")

    assert [body for body, _ in parse_documents(done.stdout)] == json.loads(sample(engine, name).text)[
        "items"
    ]
    assert CANARY not in done.stdout + done.stderr
    assert "\x1b" not in done.stderr


def test_the_report_has_each_key_with_its_fate_line_and_reason():
    path = SAMPLES / "server.properties"
    lines = [" ".join(line.split()) for line in call("import", path, "--engine=kafka").stderr.splitlines()]

    assert f"kept num.io.threads {path}:10" in lines
    assert f"derived process.roles {path}:2 became the pool's roles" in lines
    assert "derived min.insync.replicas is not set, so the operator writes 2" in lines
    written = {line.partition("=")[0] for line in path.read_text().splitlines()[1:]}
    assert written <= {line.split()[1] for line in lines}
    assert lines[-1].endswith("8 kept, 2 translated, 5 derived, 1 rejected")


def test_a_rejected_key_fails_only_a_strict_call():
    words = ("import", "-", "--engine=kafka")
    assert call(*words, input="num.io.threads=8\nnum.io.thread=8").exit_code == 0
    assert call(*words, "--strict", input="num.io.threads=8\nnum.io.thread=8").exit_code == 1
    assert call(*words, "--strict", input="num.io.threads=8").exit_code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--engine=kafka"], "one of --bootstrap, --statefulset and files"),
        (["-", "--statefulset=orders", "--engine=kafka"], "one of --bootstrap, --statefulset and files"),
        (["-", "--engine=kafak"], "did you mean kafka"),
        (["-", "--engine=kafka", "--version=3.9"], "use one of 4.0"),
        (["-", "--engine=kafka", "--name=Orders"], "lower-case"),
        (["--statefulset=orders", "--engine=kafka"], "no kubeconfig"),
    ],
)
def test_a_wrong_call_exits_2(words, message):
    done = call("import", *words, input="")
    assert done.exit_code == 2
    assert message in done.stderr


def test_name_namespace_and_version_reach_the_resources():
    result = of_text("kafka", "num.io.threads=8", "--name=orders", "-n", "shop", "--version=4.1")

    assert json.loads(result.text)["items"][0]["metadata"] == {"name": "orders", "namespace": "shop"}
    assert (result.cluster["version"], result.cluster["pools"][0]["statefulSet"]) == ("4.1", "orders")


OFFLINE = """
import json, sys
from brokerconfig.cli.main import app
for engine, path in json.loads(sys.argv[1]):
    assert not app(["import", path, "--engine", engine], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""


def test_files_are_imported_with_no_client_loaded():
    calls = json.dumps([(engine, str(SAMPLES / name)) for engine, name in SOURCES])
    loaded = set(json.loads(run(sys.executable, "-c", OFFLINE, calls).stdout.splitlines()[-1]))

    assert "brokerconfig.importing.files" in loaded
    assert not loaded & {"asyncio", "kubernetes", "kopf", "aiohttp", "kafka", "rich"}
