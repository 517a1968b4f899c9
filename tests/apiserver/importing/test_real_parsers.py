"""Each source goes through `import` and `render`, and the broker's own parser reads what the source meant."""

import contextlib
import json
import re
import secrets
import subprocess

import pytest
import yaml

from brokerconfig.engines import properties
from devtools import REPO
from devtools.catalogs.rocketmq_java import CLASSES, java_command
from devtools.sandbox.images.fluxmq import binary
from devtools.waiting import wait_for
from tests.apiserver.kafka_oracle.oracle import running_oracle
from tests.apiserver.rocketmq_oracle.rust import RustPrograms
from tests.unit.importing.importing import SAMPLES, of_text, sample

PASSWORD = re.compile(r"\$\{brokerconfig:[^}]+\}")


@pytest.fixture(scope="module")
def kafka():
    with running_oracle("4.3") as oracle:
        yield oracle


def without_provider(text):
    """The Secret is not mounted here."""
    return PASSWORD.sub("x", re.sub(r"(?m)^config\.providers.*\n", "", text))


def test_kafka_reads_the_same_from_its_own_file_and_from_ours(kafka):
    source = (SAMPLES / "server.properties").read_text()
    ours = sample("kafka", "server.properties", "--version=4.3").rendered("kafka-1")
    before, after = kafka.ask("broker", source), kafka.ask("broker", without_provider(ours))

    assert (before.refusal, after.refusal) == (None, None)
    moved = {"advertised.listeners", "controller.quorum.voters", "log.retention.hours"}
    written = (properties.parse(source).keys() & before.values.keys()) - moved - {"ssl.keystore.password"}
    assert len(written) == 9
    assert {key: after.values[key] for key in written} == {key: before.values[key] for key in written}
    assert after.topic_defaults["retention.ms"] == before.topic_defaults["retention.ms"] == "259200000"


def test_kafka_reads_strimzis_brokers_controllers_and_topics(kafka):
    result = sample("kafka", "strimzi.yaml")
    for pod, id in (("shop-data-0", "10"), ("shop-quorum-2", "2")):
        answer = kafka.ask("broker", result.rendered(pod))
        assert answer.refusal is None
        assert (answer.values["node.id"], answer.values["num.io.threads"]) == (id, "12")

    config = result.specs("QueuePolicy")["late-orders"]["config"]
    answer = kafka.ask(
        "topic", properties.render({**config, "cleanup.policy": tuple(config["cleanup.policy"])})
    )
    assert (answer.refusal, answer.values["retention.ms"]) == (None, "86400000")


@pytest.mark.parametrize(
    "lines",
    [
        "listeners=PLAINTEXT://:9092,SSL://:9094",
        "listeners=SASL_SSL://old:9093\nsecurity.inter.broker.protocol=SASL_SSL\n"
        "sasl.enabled.mechanisms=SCRAM-SHA-512\nsasl.mechanism.inter.broker.protocol=SCRAM-SHA-512",
        "listeners=SSL://:${PORT}",
    ],
)
def test_kafka_takes_the_controllers_that_are_added_to_a_secured_file(kafka, lines):
    result = of_text("kafka", f"broker.id=0\nzookeeper.connect=zk:2181\n{lines}", "--version=4.3")
    broker, controller = (
        kafka.ask("broker", result.rendered(f"kafka-{role}-0")) for role in ("broker", "controller")
    )

    assert (broker.refusal, controller.refusal) == (None, None)
    assert "SSL://" in broker.values["listeners"]


def test_apaches_broker_reads_the_same_from_its_own_file_and_from_ours(tmp_path):
    source = (SAMPLES / "broker.conf").read_text()
    files = (source, sample("rocketmq", "broker.conf").rendered("rocketmq-0"))
    questions = "".join(json.dumps({"classes": CLASSES["broker"], "file": file}) + "\n" for file in files)
    command = java_command(REPO / "tests/apiserver/rocketmq_oracle/Oracle.java", tmp_path)
    done = subprocess.run(command, input=questions, stdout=subprocess.PIPE, text=True, env={}, check=True)
    before, after = map(json.loads, done.stdout.splitlines())

    written = properties.parse(source).keys() - {"brokerIP1", "namesrvAddr"}
    assert {key: after[key] for key in written} == {key: before[key] for key in written}
    assert (after["fileReservedTime"], after["brokerIP1"]) == ("120", "rocketmq-0.rocketmq.default.svc")


def test_the_rust_broker_reads_converted_properties(tmp_path):
    runs = RustPrograms(tmp_path).broker_reads(
        sample("rocketmq-rust", "broker.conf").rendered("rocketmq-rust-0")
    )
    meant = properties.parse((SAMPLES / "broker.conf").read_text())
    del meant["brokerIP1"], meant["namesrvAddr"], meant["sendMessageThreadPoolNums"]

    assert {key: runs[key] for key in meant} == meant


def test_the_rust_broker_reads_the_same_from_its_own_file_and_from_ours(tmp_path):
    rust = RustPrograms(tmp_path)
    before = rust.broker_reads((SAMPLES / "broker.toml").read_text())
    after = rust.broker_reads(sample("rocketmq-rust", "broker.toml").rendered("rocketmq-rust-1"))

    ours = {
        "deleteFileBatchMax",
        "maxHaTransferByteInSecond",
        "putMsgIndexHightWater",
        "maintenancePolicySha256",
        "cleanFileForciblyEnable",
    }
    moved = {"brokerIp1", "brokerIp2", "namesrvAddr"}
    spelt_otherwise = {"innerClientAuthenticationCredentials", "deleteWhen"}
    assert {key for key in before if before[key] != after[key]} <= ours | moved | spelt_otherwise
    assert (after["brokerRole"], after["fileReservedTime"], after["deleteWhen"]) == ("SLAVE", "120", "04")


@pytest.mark.real_fluxmq
def test_fluxmq_starts_on_what_was_imported_and_has_its_queues(tmp_path):
    source = yaml.safe_load((SAMPLES / "fluxmq.yaml").read_text())
    host = f"127.{secrets.randbelow(250) + 1}.{secrets.randbelow(250)}.1"
    tcp = {"v3": {"addr": f"{host}:1883"}, "v5": {"addr": f"{host}:1884"}}
    source["server"] |= {"amqp091": {"plain": {"addr": ""}}, "health_addr": f"{host}:8081"}
    source["server"] |= {"admin_api_addr": f"{host}:8082", "mqtt": {**source["server"]["mqtt"], "tcp": tcp}}
    source["storage"]["badger_dir"] = str(tmp_path / "data")
    file, store = tmp_path / "ours.yaml", tmp_path / "data/queue/config/queues.json"
    file.write_text(PASSWORD.sub("x", of_text("fluxmq", yaml.safe_dump(source)).rendered("fluxmq-0")))

    def stored():
        assert broker.poll() is None
        with contextlib.suppress(OSError, ValueError):
            queues = {config["Name"]: config for config in json.loads(store.read_text())["configs"]}
            return queues if {"audit", "Late_Orders"} <= queues.keys() else None

    with subprocess.Popen([binary(), "--config", file]) as broker:
        try:
            queues = wait_for("its queues", stored)
        finally:
            broker.kill()
    assert (queues["audit"]["AckDurability"], queues["audit"]["DLQConfig"]["Enabled"]) == ("fsync", False)
    assert (queues["Late_Orders"]["Type"], queues["Late_Orders"]["Topics"]) == ("stream", ["$queue/late/#"])
