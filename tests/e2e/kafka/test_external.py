"""Kafka in a plain pod with none of our files, attached by the name of its Service."""

import re

import pytest
import yaml

from devtools.sandbox.images import kafka as kafka_image
from tests.e2e.cluster import API, Cluster, fresh_namespace

START = """
cat > /tmp/server.properties <<END
node.id=7
process.roles=broker,controller
controller.quorum.voters=7@localhost:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://:9092,ELSEWHERE://:9094,CONTROLLER://:9093
advertised.listeners=PLAINTEXT://kafka.$NAMESPACE.svc:9092,ELSEWHERE://kafka.$NAMESPACE-next-door.svc:9092
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,ELSEWHERE:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=/tmp/data
log.cleaner.dedupe.buffer.size=2097152
END
/opt/kafka/bin/kafka-storage.sh format -t cGxhaW4tbWFuaWZlc3RzIQ -c /tmp/server.properties
exec /opt/kafka/bin/kafka-server-start.sh /tmp/server.properties
"""


def service(name, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def start_kafka(namespace, release):
    container = {
        "name": "kafka",
        "image": f"apache/kafka:{release}",
        "command": ["sh", "-ec", START],
        "env": [{"name": "NAMESPACE", "value": namespace.name}],
        "readinessProbe": {"tcpSocket": {"port": 9092}, "periodSeconds": 1},
    }
    metadata = {"name": "kafka", "labels": {"app": "kafka"}}
    spec = {"enableServiceLinks": False, "containers": [container]}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    ports = [{"name": f"port-{port}", "port": port} for port in (9092, 9094)]
    namespace.apply(service("kafka", selector={"app": "kafka"}, ports=ports))
    namespace.kubectl("wait", "pod/kafka", "--for=condition=Ready", "--timeout=240s")


@pytest.fixture(scope="module", params=[kafka_image.VERSION, "3.9.2"])
def orders(sandbox, request):
    sandbox.load(kafka_image.image(request.param))
    with fresh_namespace(sandbox, f"external-{request.param[0]}") as namespace:
        start_kafka(namespace, request.param)
        yield Cluster(namespace, "kafka")


def tool(orders, name, *words):
    command = (f"/opt/kafka/bin/{name}.sh", "--bootstrap-server=localhost:9092", *words)
    return orders.kubectl("exec", "kafka", "--", *command).stdout


def updates_received(orders):
    """A node logs every config record that it is sent, changed or not."""
    return len(
        re.findall(r"Updating (?:node|cluster|topic|broker)|quota", orders.kubectl("logs", "kafka").stdout)
    )


def test_an_import_is_applied_with_no_write_and_is_then_in_charge(orders):
    tool(orders, "kafka-topics", "--create", "--topic=pay.invoices", "--config=retention.ms=86400000")
    tool(orders, "kafka-configs", "--alter", "--user=etl", "--add-config=producer_byte_rate=1048576")
    address = f"kafka.{orders.namespace.name}.svc:9092"
    imported = orders.namespace.sandbox.run(
        "brokerconfig", "import", f"--bootstrap={address}", "--name=orders"
    ).stdout
    assert {body["kind"] for body in yaml.safe_load_all(imported)} == {
        "BrokerCluster",
        "BrokerOverride",
        "QueuePolicy",
    }
    before = updates_received(orders)

    orders.kubectl("apply", "--filename=-", input=imported)
    orders.kubectl("wait", "--filename=-", "--for=condition=Applied", "--timeout=90s", input=imported)

    assert updates_received(orders) == before > 0
    orders.patch(external={"bootstrap": ["kafka:9092"]}, config={"log.cleaner.backoff.ms": 20_000})
    orders.await_applied(timeout=90)
    assert updates_received(orders) > before
    assert orders.files() == {}


def test_no_name_leads_out_of_the_namespace(orders):
    with fresh_namespace(orders.namespace.sandbox, f"{orders.namespace.name}-next-door") as neighbour:
        target = f"kafka.{orders.namespace.name}.svc"
        neighbour.apply(service("alias", type="ExternalName", externalName=f"{target}.cluster.local"))
        cluster = Cluster(neighbour, "kafka")
        for host, why in ((target, "is not in externalHosts"), ("alias", "a Service with a selector")):
            spec = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": [f"{host}:9092"]}}
            neighbour.apply(
                {"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": "orders"}, "spec": spec}
            )
            cluster.await_condition("Stalled", "NotPermitted", saying=why)

        # This listener advertises a name in the other namespace.
        spec = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": ["kafka:9094"]}}
        orders.namespace.apply(
            {"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": "second"}, "spec": spec}
        )
        orders.await_condition("Stalled", "NotPermitted", "broker 7 advertises", "brokercluster/second")
