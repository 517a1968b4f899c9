"""A Kafka cluster in the sandbox, with the verbs that its tests share."""

import re
import secrets
from contextlib import contextmanager

from devtools.driving.tools import Tools
from devtools.driving.traffic import Traffic
from devtools.waiting import wait_for
from tests.e2e.cluster import Cluster, fresh_namespace

# A restart key with room for any number of harmless edits, so that no test has to roll its own back.
IDLE_KEY = "connections.max.idle.ms"


def fresh_idle_time():
    return 700_000 + secrets.randbelow(10_000_000)


@contextmanager
def kafka_namespace(sandbox, name):
    with fresh_namespace(sandbox, name) as namespace:
        yield Kafka(namespace)


class Kafka(Cluster):
    def __init__(self, namespace, name="orders"):
        super().__init__(namespace, "kafka", name)
        self.brokers = [f"{name}-{ordinal}" for ordinal in range(3)]
        self.tools = Tools(self.release)
        self.traffic = Traffic(self.tools, "payments")

    def start_traffic(self, replicas=3):
        self.tools.run(
            "kafka-topics",
            "--create",
            "--topic=payments",
            "--partitions=3",
            f"--replication-factor={replicas}",
        )
        self.traffic.start()

    def assert_nothing_lost(self):
        self.traffic.await_progress()
        tally = self.traffic.tally()
        assert tally.acknowledged > 0
        assert tally.lost == 0

    def ask_for_restart_of(self, pod, also=None):
        """By an override that is kept, since deleting it would take another restart."""
        idle = fresh_idle_time()
        reference = self.override(pod, {"brokers": [pod]}, {IDLE_KEY: idle, **(also or {})})
        self.kubectl("label", reference, "kept=true")
        return reference, idle

    def running_values(self, key):
        return list(self.tools.values_of(key).values())

    def partitions_of(self, topic):
        described = self.tools.run("kafka-topics", "--describe")
        found = re.search(rf"Topic: {topic}\s.*PartitionCount: (\d+)", described)
        return int(found[1]) if found else None

    def updates_received(self):
        # A node logs every config record that it is sent, changed or not.
        log = self.kubectl("logs", self.brokers[0]).stdout
        return len(re.findall(r"Updating (?:node|cluster|topic)", log))

    def await_value(self, key, expected):
        wait_for(f"{key} to be {expected}", lambda: self.tools.values_of(key) == expected, interval=0.5)

    def file_of(self, pod, pool="main"):
        return self.namespace.get("configmap", f"{self.release.name}-{pool}-config")["data"].get(
            f"{pod}.properties"
        )

    def alter_by_hand(self, *arguments):
        self.tools.run("kafka-configs", "--alter", "--entity-type=brokers", *arguments)

    def active_controller(self):
        return int(
            re.search(r"LeaderId:\s+(\d+)", self.tools.run("kafka-metadata-quorum", "describe", "--status"))[
                1
            ]
        )
