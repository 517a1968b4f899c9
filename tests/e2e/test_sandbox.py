"""What the other end-to-end tests take for granted."""

import json
import signal
import sys
from pathlib import Path

from devtools.sandbox import Sandbox
from devtools.waiting import wait_for


def test_a_command_keeps_its_directory_input_and_exit_status(sandbox: Sandbox) -> None:
    done = sandbox.run("sh", "-c", "pwd -P; cat; exit 3", input="typed", check=False)

    assert (done.stdout, done.returncode) == (f"{Path.cwd()}\ntyped", 3)


def test_a_signal_reaches_the_command_itself(sandbox: Sandbox) -> None:
    with sandbox.popen("sh", "-c", "echo started; exec sleep 60") as command:
        assert command.stdout and command.stdout.readline() == "started\n"
        command.terminate()

    assert command.returncode == -signal.SIGTERM


def test_a_command_reaches_a_service_by_name(sandbox: Sandbox) -> None:
    connect = "import socket; socket.create_connection(('kubernetes.default.svc', 443), 10)"

    sandbox.run(sys.executable, "-c", connect)


def test_a_second_up_replaces_no_pod(sandbox: Sandbox) -> None:
    pods = (
        "kubectl",
        "get",
        "pods",
        "--namespace=brokerconfig",
        "--output=jsonpath={.items[*].metadata.uid}",
    )
    # Another test may have left the tree or the release changed.
    sandbox.up()
    before = sandbox.run(*pods).stdout

    sandbox.up()

    assert sandbox.run(*pods).stdout == before != ""


def test_a_claim_gets_a_directory_that_goes_with_it(sandbox: Sandbox) -> None:
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"generateName": "scratch-"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    }
    name = sandbox.run("kubectl", "create", "-f-", "--output=name", input=json.dumps(claim)).stdout.strip()
    sandbox.run("kubectl", "wait", "--for=jsonpath={.status.phase}=Bound", "--timeout=60s", name)
    volume = sandbox.run("kubectl", "get", name, "--output=jsonpath={.spec.volumeName}").stdout
    directory = sandbox.state.directory / "var/lib/volumes" / volume
    assert directory.is_dir()

    sandbox.run("kubectl", "delete", name)

    wait_for("the volume's directory to go", lambda: not directory.exists())
