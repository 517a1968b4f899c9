"""The keys that a broker takes are kept, and each line of the report is true of the result."""

import json

import pytest

from tests.unit.importing.importing import CANARY, of_text, of_texts

KAFKA = """
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: shop, namespace: streams}
spec:
  kafka:
    version: 3.9.1
"""


@pytest.mark.parametrize(
    ("words", "version", "reason"),
    [
        ((), "4.4", "3.9.1 is not supported in pools, and is replaced by 4.4"),
        (("--version=4.1",), "4.1", "replaced by 4.1"),
    ],
)
def test_a_version_that_is_replaced_is_said_to_be(words, version, reason):
    result = of_text("kafka", KAFKA, *words)

    assert result.cluster["version"] == version
    assert reason in result.fate("spec.kafka.version")


@pytest.mark.parametrize(
    ("words", "namespace", "fate"), [((), "streams", "kept"), (("--namespace=b",), "b", "replaced by b")]
)
def test_the_namespace_is_kept_unless_another_is_named(words, namespace, fate):
    result = of_text("kafka", KAFKA, *words)

    assert json.loads(result.text)["items"][0]["metadata"]["namespace"] == namespace
    assert fate in result.fate("metadata.namespace")


def test_a_default_that_differs_between_pods_names_them():
    listeners = of_text("kafka", "zookeeper.connect=zk\nnum.partitions=3").fate("listeners")
    role = of_text("rocketmq", "brokerName=a").fate("brokerRole")

    assert "kafka-broker-2, so the operator writes PLAINTEXT://:9092" in listeners
    assert "kafka-controller-2, so the operator writes CONTROLLER://:9093" in listeners
    assert "for rocketmq-0, so the operator writes ASYNC_MASTER" in role
    assert "for rocketmq-1, rocketmq-2, so the operator writes SLAVE" in role


@pytest.mark.parametrize(
    ("engine", "text", "key"),
    [
        ("rocketmq", "brokerName=a", "storePathConsumeQueue"),
        ("rocketmq", "brokerName=a", "mapedFileSizeConsumeQueue"),
        ("rocketmq-rust", "kvConfigPath=/kv", "tls.server.certPath"),
        ("rocketmq-rust", "kvConfigPath=/kv", "logging.reload.enabled"),
        ("kafka", "num.partitions=3", "strimzi.authorization.ssl.endpoint.identification.algorithm"),
    ],
)
def test_no_other_key_is_suggested_for_one_that_is_no_slip(engine, text, key):
    fate = of_text(engine, f"{text}\n{key}=1").fate(key)

    assert fate.startswith("rejected: ")
    assert "did you mean" not in fate


def test_a_slip_in_a_name_servers_file_gets_that_roles_key(tmp_path):
    result = of_texts("rocketmq", tmp_path, "brokerName=a", "kvConfigPath=/kv\norderMesageEnable=true")

    assert result.fate("orderMesageEnable").endswith("did you mean orderMessageEnable?")


def test_the_keys_under_a_plugins_prefix_are_kept():
    result = of_text(
        "kafka",
        "remote.log.storage.system.enable=true\nremote.log.storage.manager.class.name=org.example.Remote\n"
        f"remote.log.storage.manager.impl.prefix=cold.\ncold.bucket=a\ncold.secret.key={CANARY}\n"
        "rlmm.config.partitions=5\nrsm.config.bucket=b",
    )

    assert result.cluster["allowUnknownKeys"] == ["cold.*", "rlmm.config.*"]
    assert (result.config["cold.bucket"], result.config["rlmm.config.partitions"]) == ("a", "5")
    assert "secretKeyRef" in result.config["cold.secret.key"]
    assert result.fate("rsm.config.bucket").startswith("rejected: ")
    assert "loses each key that is rejected" in result.fate("remote.log.storage.manager.class.name")


def test_strimzis_tiered_storage_becomes_its_keys():
    manager = "{className: org.example.Remote, config: {bucket: a}}"
    result = of_text("kafka", f"{KAFKA}    tieredStorage: {{type: custom, remoteStorageManager: {manager}}}")

    assert result.config == {
        "remote.log.storage.system.enable": True,
        "remote.log.storage.manager.class.name": "org.example.Remote",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
        "rsm.config.bucket": "a",
    }


def test_a_renamed_kafka_key_is_kept():
    result = of_text("kafka", f"num.partitions=3\ndelegation.token.master.key={CANARY}")

    assert "secretKeyRef" in result.config["delegation.token.secret.key"]


def test_the_rust_brokers_older_tables_are_read():
    text = """
    listenPort = 10911
    [brokerIdentity]
    brokerName = "east"
    [topicQueueConfig]
    defaultTopicQueueNums = 4
    [storeConfig]
    fileReservedTime = 9
    """
    result = of_text("rocketmq-rust", text)

    assert result.cluster["pools"][0]["group"] == "east"
    assert result.config == {"listenPort": 10911, "defaultTopicQueueNums": 4, "fileReservedTime": 9}


@pytest.mark.parametrize(
    ("plain", "v5"), [(":2883", ":1884"), ("", ""), ("127.0.0.1:1883", "127.0.0.1:1884")]
)
def test_fluxmqs_older_plain_listener_becomes_one_for_each_version(plain, v5):
    config = of_text("fluxmq", f"server: {{tcp: {{plain: {{addr: '{plain}'}}}}}}").config

    assert (config["server.mqtt.tcp.v3.addr"], config["server.mqtt.tcp.v5.addr"]) == (plain, v5)


def test_no_key_is_rejected_that_the_file_does_not_have():
    result = of_text(
        "fluxmq", "server: {mqtt: {websocket: {tls: {addr: ':8084', cert_file: /c, key_file: /k}}}}"
    )

    assert [key["key"] for key in result.report["keys"] if key["fate"] == "rejected"] == []
