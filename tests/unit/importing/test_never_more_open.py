"""A key that cannot be kept neither refuses its file nor lets more clients in."""

import pytest
import yaml

from brokerconfig.engines import properties
from tests.unit.importing.importing import CANARY, of_text, of_texts

ZOOKEEPER = "broker.id=0\nzookeeper.connect=zk:2181\n"
COMBINED = "process.roles=broker,controller\nnode.id=0\n"
STANDARD = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
MAP = "listener.security.protocol.map"


def file_of(result, pod):
    return properties.parse(result.rendered(pod))


def strimzi(**kafka):
    return yaml.safe_dump(
        {
            "apiVersion": "kafka.strimzi.io/v1",
            "kind": "Kafka",
            "metadata": {"name": "k"},
            "spec": {"kafka": kafka},
        }
    )


def open_listeners(result):
    def walk(node, path):
        for name, child in node.items():
            if isinstance(child, dict):
                yield from walk(child, [*path, name])
            elif name == "addr" and child:
                yield ".".join(path), child

    return dict(walk(yaml.safe_load(result.rendered("fluxmq-0"))["server"], []))


def test_a_tls_listener_needs_no_map_in_its_file():
    broker = file_of(
        of_text("kafka", f"{ZOOKEEPER}listeners=PLAINTEXT://:9092,SSL://:9094"), "kafka-broker-0"
    )

    assert broker["listeners"] == "PLAINTEXT://:9092,SSL://:9094"
    assert broker[MAP] == "PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT"


@pytest.mark.parametrize(
    ("mechanism", "between_controllers"), [("SCRAM-SHA-512", "PLAIN"), ("GSSAPI", "GSSAPI")]
)
def test_an_added_controller_is_as_strict_as_the_brokers(mechanism, between_controllers):
    text = (
        f"{ZOOKEEPER}listeners=IN://:9092\n{MAP}=IN:SASL_SSL\ninter.broker.listener.name=IN\n"
        f"sasl.enabled.mechanisms={mechanism}\nsasl.mechanism.inter.broker.protocol={mechanism}\n"
        "listener.name.in.ssl.keystore.location=/tls/in.p12"
    )
    result = of_text("kafka", text)
    broker, controller = (file_of(result, f"kafka-{pool}-0") for pool in ("broker", "controller"))

    assert (broker["listeners"], controller["listeners"]) == ("IN://:9092", "CONTROLLER://:9093")
    assert broker[MAP] == controller[MAP] == "IN:SASL_SSL,CONTROLLER:SASL_SSL"
    assert controller["sasl.mechanism.controller.protocol"] == between_controllers
    assert controller["listener.name.controller.ssl.keystore.location"] == "/tls/in.p12"


@pytest.mark.parametrize(
    ("lines", "protocol"),
    [
        ("listeners=SASL_SSL://:${PORT}", "SASL_SSL"),
        ("listeners=SSL://:9093,CONTROLLER://:9093", "SSL"),
        (f"listeners=IN://:9092,CONTROLLER://:9093\n{MAP}=IN:SASL-SSL,CONTROLLER:SSL", "SASL_SSL"),
        (f"listeners=SASL_SSL://:9099,CONTROLLER://:9093\n{MAP}=${{MAP}}", "SASL_SSL"),
        (f"listeners=${{LISTENERS}}\n{MAP}=IN:SASL_PLAINTEXT", "SASL_PLAINTEXT"),
    ],
)
def test_secured_listeners_that_cannot_be_kept_never_become_plaintext(lines, protocol):
    node = file_of(of_text("kafka", COMBINED + lines), "kafka-0")

    assert node["listeners"] == f"{protocol}://:9092,CONTROLLER://:9093"
    assert node[MAP] == f"{protocol}:{protocol},CONTROLLER:{protocol}"


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "inter.broker.listener.name=SSL\nsecurity.inter.broker.protocol=SSL",
        "inter.broker.listener.name=X",
    ],
)
def test_a_slip_in_the_choice_of_the_brokers_listener_does_not_cost_the_listeners(lines):
    broker = file_of(of_text("kafka", f"{ZOOKEEPER}listeners=SSL://:9094\n{lines}"), "kafka-broker-0")

    assert (broker["listeners"], broker["inter.broker.listener.name"]) == ("SSL://:9094", "SSL")


@pytest.mark.parametrize(
    ("engine", "line", "value"),
    [
        ("kafka", "ssl.client.auth=required # for all", "required"),
        ("kafka", "ssl.client.auth=true", "required"),
        ("kafka", "listener.name.a.ssl.client.auth=need", "required"),
        ("kafka", 'authorizer.class.name="com.example.Rules"', "com.example.Rules"),
        ("kafka", r"authorizer.class.name=com\users\Rules", STANDARD),
        ("kafka", "authorizer.class.name=kafka.security.authorizer.AclAuthorizer", STANDARD),
        ("kafka", "auto.create.topics.enable=false # never", False),
        ("rocketmq", "authenticationEnabled=yes", True),
        ("rocketmq", "brokerPermission=4 # read only", 4),
        ("rocketmq", 'configBlackList="a;b"', "a;b"),
        ("rocketmq-rust", "brokerPermission=0", 4),
        ("rocketmq-rust", "authorizationEnabled=true", True),
    ],
)
def test_a_restriction_that_cannot_be_kept_as_written_stays_in_force(engine, line, value):
    key = line.partition("=")[0]
    result = of_text(engine, line)

    assert result.config[key] == value
    assert "translated: " in result.fate(key)


def test_a_fault_that_names_no_key_of_the_file_does_not_refuse_it():
    lines = "listeners=PLAINTEXT://:9092,SSL://:9094\ncontroller.listener.names=SASL_SSL,a b"
    result = of_text("kafka", f"num.io.threads=9\nprocess.roles=broker\n{lines}")

    assert result.config["num.io.threads"] == 9
    assert "rejected: controller.listener.names has CONTROLLER, which has no protocol" in result.fate(
        "listeners"
    )
    assert file_of(result, "kafka-broker-0")["listeners"] == "SSL://:9092"


def test_a_plain_listener_on_loopback_is_not_opened_beside_a_secured_one():
    both = "SSL://{}:9094,PLAINTEXT://127.0.0.1:9092"
    lines = f"listeners={both}\nadvertised.listeners={both}\ninter.broker.listener.name=SSL".format("a", "a")
    broker = file_of(of_text("kafka", ZOOKEEPER + lines), "kafka-broker-0")

    assert broker["listeners"] == both.format("")
    assert broker["advertised.listeners"] == both.format("kafka-broker-0.kafka-broker.default.svc")


def test_a_strimzi_cluster_with_only_secured_listeners_gets_no_plain_one():
    listeners = [
        {"name": "certs", "port": 9093, "type": "internal", "tls": True, "authentication": {"type": "tls"}},
        {
            "name": "users",
            "port": 9094,
            "type": "route",
            "tls": True,
            "authentication": {"type": "scram-sha-512"},
        },
        {"name": "sso", "port": 9095, "type": "internal", "tls": True, "authentication": {"type": "oauth"}},
    ]
    node = file_of(of_text("kafka", strimzi(listeners=listeners, config={"listeners": "A://:1"})), "k-0")

    assert node["listeners"] == "REPLICATION://:9091,CERTS://:9093,USERS://:9094,CONTROLLER://:9090"
    assert node[MAP] == "REPLICATION:SSL,CERTS:SSL,USERS:SASL_SSL,CONTROLLER:SSL"
    for name in ("replication", "certs", "controller"):
        assert node[f"listener.name.{name}.ssl.client.auth"] == "required"


def test_strimzis_authorization_stays_in_force():
    plain = {"name": "plain", "port": 9092, "type": "internal", "tls": False}
    text = strimzi(listeners=[plain], authorization={"type": "simple", "superUsers": ["CN=a,O=b", "ops"]})
    node = file_of(of_text("kafka", text), "k-0")

    assert (node["authorizer.class.name"], node["super.users"]) == (STANDARD, "User:CN=a,O=b;User:ops")
    assert node[MAP] == "REPLICATION:SSL,PLAIN:PLAINTEXT,CONTROLLER:SSL"


@pytest.mark.parametrize("engine", ["rocketmq", "rocketmq-rust"])
def test_the_older_acl_switch_turns_on_those_that_a_broker_reads(engine):
    assert of_text(engine, "fileReservedTime=1\naclEnable=true").config == {
        "fileReservedTime": 1,
        "authenticationEnabled": True,
        "authorizationEnabled": True,
        "migrateAuthFromV1Enabled": True,
    }


@pytest.mark.parametrize(("mode", "address"), [("enforcing", "127.0.0.1"), ("permissive", None)])
def test_a_process_that_loses_its_enforced_tls_serves_nobody(tmp_path, mode, address):
    tls = f"tls.enable=true\ntls.server.mode={mode}"
    result = of_texts("rocketmq-rust", tmp_path, f"brokerName=a\n{tls}", f"kvConfigPath=/kv\n{tls}")

    assert result.config.get("bindAddress") == result.config.get("nameserver.bindAddress") == address


@pytest.mark.parametrize("filter", ["events: [auth.failure]", "topic_filters: [{a: b}]"])
def test_an_endpoint_goes_with_its_filter(filter):
    endpoints = f"{{name: a, url: 'http://a', {filter}}}, {{name: ab, url: 'http://b'}}"
    result = of_text("fluxmq", f"webhook: {{enabled: true, endpoints: [{endpoints}]}}")

    assert [key for key in result.config if "endpoints" in key] == ["webhook.endpoints.ab.url"]
    assert "the whole endpoint is left out" in result.fate("webhook.endpoints.a.url")


@pytest.mark.parametrize(
    ("tcp", "closed"),
    [
        ("tls: {addr: ':8883', cert_file: /c, key_file: /k, ca_file: /a, client_auth: required}", "tls"),
        ("v3: {addr: '127.0.0.1:${PORT}'}", "v3"),
    ],
)
def test_a_listener_goes_with_its_restriction(tcp, closed):
    listeners = open_listeners(of_text("fluxmq", f"server: {{mqtt: {{tcp: {{{tcp}}}}}}}"))

    assert f"mqtt.tcp.{closed}" not in listeners
    assert listeners["mqtt.tcp.v5"] == ":1884"


@pytest.mark.parametrize(
    "callout",
    [
        "auth: {url: 'auth:9090'}",
        "auth: {external: {url: 'http://a', tls: {ca_file: /a}}}",
        "hooks: {url: a}",
    ],
)
def test_without_its_auth_service_a_broker_serves_nobody(callout):
    assert open_listeners(of_text("fluxmq", callout)) == {"mqtt.tcp.v3": "127.0.0.1:1883"}


def test_a_protocol_that_cannot_be_read_is_still_checked():
    result = of_text("fluxmq", "auth: {external: {url: 'http://a', protocols: {amqp: true, mqtt: always}}}")

    assert result.config["auth.external.protocols.mqtt"] is True


def test_peers_that_lose_their_tls_are_not_reached():
    result = of_text("fluxmq", "cluster: {transport: {tls_enabled: true}}")

    assert result.config["cluster.transport.bind_addr"] == "127.0.0.1:7948"


@pytest.mark.parametrize(
    ("engine", "text", "key", "reason"),
    [
        ("kafka", "node.id=${ID}", "node.id", "must be a whole number"),
        ("kafka", 'node.id="1"', "node.id", "is in quotes"),
        ("kafka", "process.roles=${ROLES}", "process.roles", "must be broker, controller or both"),
        ("kafka", r"log.dirs=C:\users", "log.dirs", r"a \u is not followed"),
        ("kafka", rf"ssl.key.password={CANARY}\uZZ", "ssl.key.password", r"a \u is not followed"),
        ("kafka", "log.dirs=~/kafka", "log.dirs", "no broker fills in"),
        ("rocketmq", "storePathCommitLog=${user.home}/log", "storePathCommitLog", "no broker fills in"),
        ("rocketmq", "brokerId={{ id }}", "brokerId", "must be a whole number"),
        ("fluxmq", "queues: audit", "queues", "must be a list of maps"),
        ("fluxmq", "queues: [{topics: [a]}]", "queues.0", "must be a map with a name"),
        (
            "fluxmq",
            "webhook: {endpoints: [{name: a, url: 'http://a'}, {name: a}]}",
            "webhook.endpoints.a",
            "name",
        ),
    ],
)
def test_one_key_does_not_refuse_its_file(engine, text, key, reason):
    good = {"kafka": "num.io.threads", "rocketmq": "fileReservedTime", "fluxmq": "session.max_sessions"}[
        engine
    ]
    result = of_text(engine, f"{good}: 9\n{text}")

    assert result.config[good] == 9
    assert "rejected: " in result.fate(key)
    assert reason in result.fate(key)
