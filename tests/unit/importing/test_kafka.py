from tests.unit.importing.importing import SAMPLES, of_text, of_texts, refusal, sample

TOPIC = """
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {{name: {name}, labels: {{strimzi.io/cluster: {cluster}}}}}
spec: {spec}
---"""


def node(id, roles="broker,controller", **keys):
    lines = {"node.id": id, "process.roles": roles} | {
        key.replace("_", "."): row for key, row in keys.items()
    }
    return "".join(f"{key}={value}\n" for key, value in lines.items())


def test_one_nodes_file_becomes_a_pool_that_any_of_its_peers_fits():
    result = sample("kafka", "server.properties")

    assert result.cluster["pools"] == [
        {"name": "main", "statefulSet": "kafka", "roles": ["broker", "controller"], "firstId": 1}
    ]
    assert result.config["advertised.listeners"] == ["PLAINTEXT://$(POD_FQDN):9092"]
    assert (result.config["log.retention.hours"], result.config["broker.rack"]) == (72, "08")
    assert "removed in Kafka 4.0" in result.fate("zookeeper.session.timeout.ms")


def test_what_files_share_goes_to_the_cluster_and_the_rest_to_pools_and_overrides(tmp_path):
    controller = node(0, "controller", log_retention_ms=3_600_000)
    brokers = [
        node(id, "broker", log_retention_hours=1, num_io_threads=threads, log_dirs=f"/data/{id}", **more)
        for id, threads, more in ((10, 8, {}), (11, 16, {}), (12, 8, {"broker_rack": "b"}))
    ]
    result = of_texts("kafka", tmp_path, controller, *brokers)

    assert result.config == {"log.retention.hours": 1}
    pools = {pool["name"]: pool for pool in result.cluster["pools"]}
    assert pools["broker"]["firstId"] == 10
    assert pools["broker"]["config"] == {"log.dirs": ["/data/$(BROKER_ID)"], "num.io.threads": 8}
    assert {name: spec["config"] for name, spec in result.specs("BrokerOverride").items()} == {
        "kafka-broker-1": {"num.io.threads": 16},
        "kafka-broker-2": {"broker.rack": "b"},
    }


def test_a_file_from_the_time_of_zookeeper_gets_a_pool_of_controllers():
    result = of_text(
        "kafka", "broker.id=5\nzookeeper.connect=zk:2181\nlisteners=PLAINTEXT://:9092\nnum.partitions=4"
    )

    assert [(pool["roles"], pool["firstId"]) for pool in result.cluster["pools"]] == [
        (["broker"], 5),
        (["controller"], 100),
    ]
    assert result.config == {"num.partitions": 4}


def test_pools_keep_their_ids_however_near(tmp_path):
    result = of_texts("kafka", tmp_path, node(1, "controller"), node(2, "broker"))

    assert [pool["firstId"] for pool in result.cluster["pools"]] == [2, 1]


def test_a_pool_whose_id_is_among_anothers_is_moved_and_the_report_says_so(tmp_path):
    result = of_texts("kafka", tmp_path, node(1, "controller"), node(2, "broker"), node(3, "controller"))

    assert [pool["firstId"] for pool in result.cluster["pools"]] == [100, 1]
    assert any("2 is among the ids of another pool" in note for note in result.report["notes"])


def test_two_files_with_one_id_are_refused(tmp_path):
    (tmp_path / "other").write_text(node(2))
    assert "has the id 2, like" in refusal("kafka", SAMPLES / "server.properties", tmp_path / "other")


def test_the_strongest_spelling_of_a_setting_wins_as_in_the_broker():
    result = of_text("kafka", "log.retention.ms=1000\nlog.retention.hours=1")

    assert result.config == {"log.retention.ms": 1000}
    assert "log.retention.ms, which wins" in result.fate("log.retention.hours")


def test_a_key_that_breaks_a_rule_is_left_out_with_the_rules_message():
    result = of_text("kafka", "num.io.threads=8\nreplica.fetch.wait.max.ms=900000")

    assert result.config == {"num.io.threads": 8}
    assert result.fate("replica.fetch.wait.max.ms").startswith("rejected: ")


def test_strimzis_resources_become_pools_policies_and_quotas():
    result = sample("kafka", "strimzi.yaml")

    assert result.cluster["version"] == "4.3.1"
    pools = {pool["name"]: pool for pool in result.cluster["pools"]}
    assert (pools["data"]["firstId"], pools["data"]["statefulSet"]) == (10, "shop-data")
    assert pools["data"]["config"] == {"listeners": ["PLAINTEXT://:9092", "APPS://:9094"]}
    assert result.fate("spec.kafka.listeners[safe]").startswith("rejected: its certificates")
    assert result.specs("QueuePolicy")["late-orders"] == {
        "clusterRef": {"name": "shop"},
        "queue": "Late_Orders",
        "partitions": 6,
        "replicas": 3,
        "config": {"cleanup.policy": ["compact", "delete"], "retention.ms": 86_400_000},
    }
    (quota,) = result.specs("BrokerOverride").values()
    assert (quota["target"], quota["config"]) == (
        {"client": {"user": "CN=etl"}},
        {"producer_byte_rate": 1048576},
    )


def test_topics_alone_become_policies_alone_and_are_checked_all_the_same():
    specs = {
        "good": "{partitions: 0, replicas: 1, config: {min.insync.replicas: 2, retention.mss: 1}}",
        "internal": "{topicName: __consumer_offsets}",
    }
    text = "".join(TOPIC.format(name=name, cluster="shop", spec=spec) for name, spec in specs.items())
    result = of_text("kafka", text)

    assert not result.specs("BrokerCluster")
    assert result.specs("QueuePolicy") == {"good": {"clusterRef": {"name": "shop"}, "replicas": 1}}
    assert "did you mean retention.ms" in result.fate("queue good: retention.mss")
    assert "internal to Kafka" in result.fate("queue __consumer_offsets")


def test_of_several_clusters_one_must_be_chosen():
    text = "".join(TOPIC.format(name=f"{name}-topic", cluster=name, spec="{}") for name in ("east", "west"))

    assert "choose one with --name" in refusal("kafka", "-", input=text)
    assert list(of_text("kafka", text, "--name=west").specs("QueuePolicy")) == ["west-topic"]
