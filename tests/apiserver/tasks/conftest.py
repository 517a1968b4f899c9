import contextlib
import json

import pytest

from devtools.apiserver import with_our_crds
from devtools.waiting import wait_for
from tests.apiserver.external.attached import API, KINDS
from tests.apiserver.external.plain_kafka import HOST, plain_kafka
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import VERSION

HOME, TENANT = "kafka", "pay"
# Frequent looks for expired segments make a wrong retention delete at once.
CONFIG = {"log.initial.task.delay.ms": 0, "log.retention.check.interval.ms": 1000}


class Orders:
    """The external BrokerCluster kafka/orders, which gives pay.* to the namespace pay."""

    def __init__(self, api_server, kafka):
        self.api_server, self.kafka = api_server, kafka

    def kubectl(self, *words, namespace=HOME, **options):
        return self.api_server.kubectl(f"--namespace={namespace}", *words, **options)

    def apply(self, kind, name, spec, namespace=HOME, check=True):
        body = {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}
        return self.kubectl("apply", "--filename=-", input=json.dumps(body), namespace=namespace, check=check)

    def declare(self, **spec):
        grant = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": TENANT}}}
        usual = {
            "engine": "kafka",
            "version": VERSION,
            "external": {"bootstrap": [self.kafka.bootstrap]},
            "drift": {"interval": "1s"},
            "queueAccess": [{**grant, "queues": ["pay.*"]}],
        }
        self.apply("BrokerCluster", "orders", usual | spec)

    def policy(self, name, namespace=TENANT, check=True, **spec):
        reference = {"clusterRef": {"name": "orders", "namespace": HOME}}
        return self.apply("QueuePolicy", name, reference | spec, namespace, check)

    def get(self, resource, namespace=HOME):
        return json.loads(self.kubectl("get", resource, "--output=json", namespace=namespace).stdout)

    def until(self, reason, resource="brokercluster/orders", namespace=HOME):
        """The status, once it is about the latest spec and has this reason."""

        def probe():
            body = self.get(resource, namespace)
            status = body["status"]
            reasons = {found["type"]: found["reason"] for found in status.get("conditions", ())}
            is_current = status["observedGeneration"] == body["metadata"]["generation"]
            return is_current and reasons.get("Ready") == reason and status

        return wait_for(f"{resource} to be {reason}", probe, timeout=90)

    def close(self):
        for namespace in (TENANT, HOME):
            self.kubectl("delete", KINDS, "--all", namespace=namespace)
        self.kubectl("delete", "secrets", "--selector=brokerconfig.dev/cluster=orders")


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """For the pages alone: they use the same namespaces as the examples that other tests apply."""
    with with_our_crds(tmp_path_factory.mktemp("pages")) as server:
        yield server


@pytest.fixture(scope="session")
def orders_kafka(tmp_path_factory):
    """One broker. Its topics outlast a test."""
    with plain_kafka(tmp_path_factory.mktemp("orders"), VERSION, config=CONFIG) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def orders_operator(api_server):
    values = {"watchNamespaces": [HOME, TENANT], "externalHosts": [HOST]}
    with operator_process(api_server, values=values) as replica:
        yield replica


@pytest.fixture
def orders(api_server, orders_kafka, orders_operator):
    with contextlib.closing(Orders(api_server, orders_kafka)) as found:
        found.declare()
        found.until("Applied")
        yield found
