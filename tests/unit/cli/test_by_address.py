"""What --bootstrap refuses before it dials, and how the other commands speak of an external cluster."""

import pytest

from brokerconfig.cli.dialling import client_of
from brokerconfig.engines.registry import find_engine
from tests.unit.cli.calling import body, call, cluster, override, policy, stream

# Nothing listens here, and a test that dialled it would fail on its message.
NOWHERE = "--bootstrap=127.0.0.1:1"


def external(name="orders", address="kafka.test.invalid:9092", **spec):
    spec = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": [address]}, **spec}
    return body("BrokerCluster", name, spec)


def test_a_missing_port_is_the_usual_one():
    client = client_of(find_engine("kafka"), "a.test.invalid, b:1,[::1],[::1]:2", None)
    assert list(map(str, client.addresses)) == ["a.test.invalid:9092", "b:1", "[::1]:9092", "[::1]:2"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--bootstrap="], "--bootstrap: is empty"),
        (["--bootstrap=SASL_SSL://kafka:9092"], "write only HOST:PORT"),
        (["--bootstrap=me:hunter2@kafka"], "has a login in it"),
        ([NOWHERE, "--engine=fluxmq"], "cannot be attached to"),
        ([NOWHERE, "--auth-secret=login"], "in --command-config"),
        ([NOWHERE, "-"], "one of --bootstrap"),
        ([NOWHERE, f"--name={'x' * 64}"], "at most 63"),
        (["-"], "--engine"),
        ([NOWHERE], "127.0.0.1:1 refuses connections"),
    ],
)
def test_a_wrong_import_prints_no_resources(words, message):
    done = call("import", *words, input="")
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("objects", "words", "message"),
    [
        ([], [], "the input has no BrokerCluster"),
        ([cluster()], [], "plan it without --bootstrap"),
        ([external()], ["--delete"], "leave out --against, --prune and --delete"),
        ([external()], ["--engine=rocketmq"], "the engine of orders is kafka"),
        ([external(), external("logs")], [], "name one with --cluster"),
        ([external(), external("logs")], ["--cluster=pay"], "nothing for the cluster pay"),
        ([cluster(), external("logs", "127.0.0.1:1")], [], "refuses connections"),
    ],
)
def test_a_plan_says_which_cluster_it_cannot_compare(objects, words, message):
    done = call("plan", "-", NOWHERE, *words, input=stream(*objects))
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_brokers_are_not_asked_about_a_cluster_that_would_be_denied():
    done = call("plan", "-", NOWHERE, input=stream(external(config={"num.io.thread": 4})))
    assert done.exit_code == 1
    assert "did you mean num.io.threads?" in done.stdout and "were not asked" in done.stdout
    assert "no changes" not in done.stdout


def test_a_restart_key_of_an_external_cluster_is_not_planned_as_a_restart(tmp_path):
    (tmp_path / "old.yaml").write_text(stream(external()))
    edited = stream(external(), override("one", {"num.partitions": 3}, {"brokers": [1]}))
    done = call("plan", "-", "--against", tmp_path, input=edited)
    assert done.exit_code == 0
    assert "  not applied: num.partitions 1 -> 3 (broker 1)\n" in done.stdout
    assert done.stdout.endswith("Plan: 0 live changes, 1 restart key not applied\n")


def test_no_queue_holds_up_the_roll_of_a_cluster_that_is_never_rolled():
    assert "every roll" in call("validate", "-", input=stream(cluster(), policy("pay", replicas=1))).stdout
    assert call("validate", "-", input=stream(external(), policy("pay", replicas=1))).stdout.endswith(
        "no faults\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rocketmqs_login_is_read_from_tools_yml_as_text(tmp_path, encoding):
    (file := tmp_path / "tools.yml").write_bytes("accessKey: ops\r\nsecretKey: 012345\r\n".encode(encoding))
    login = client_of(find_engine("rocketmq"), "namesrv", file).credentials.login
    assert (login.username, login.password) == ("ops", "012345")


@pytest.mark.parametrize(
    "text", ["accessKey: ops\nsecretKey: [hunter2", "secretKey=hunter2", "#" * 70_000], ids=len
)
def test_a_wrong_tools_yml_is_not_quoted(tmp_path, text):
    (file := tmp_path / "tools.yml").write_text(text)
    done = call("import", NOWHERE, "--engine=rocketmq", "--command-config", file)
    assert done.exit_code == 2 and str(file) in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("subject", [{}, {"match": "pay.*"}])
@pytest.mark.parametrize(
    ("old", "new"),
    [({"maxAge": "30d"}, {"maxAge": "5d"}), ({}, {"maxAge": "30d"}), ({}, {"maxBytes": "1Gi"})],
)
def test_a_plan_that_asks_no_broker_names_a_shorter_retention_as_a_discard(tmp_path, subject, old, new):
    def files(retention):
        return stream(external(), policy("pay", retention=retention, **subject))

    (tmp_path / "before.yaml").write_text(files(old))
    done = call("plan", "-", "--against", tmp_path / "before.yaml", input=files(new))
    assert (done.exit_code, "discards data: retention." in done.stdout) == (1, True)
