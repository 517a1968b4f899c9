"""What a user, or a test, can look at."""

from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, CONFIG_MAPS, EVENTS, STATEFUL_SETS
from tests.simulation.accidents import CONFIG_MAP
from tests.simulation.kafka.process import parse
from tests.simulation.manifests import CLUSTER


class Sights:
    def cluster(self):
        return self.store.get(BROKER_CLUSTERS, CLUSTER)

    def status(self, override=None):
        """That of the cluster or of an override; empty unless it is for the present generation."""
        body = self.store.get(BROKER_OVERRIDES, override) if override else self.cluster()
        status = body.get("status", {})
        return status if status.get("observedGeneration") == body["metadata"]["generation"] else {}

    def condition(self, kind, override=None):
        return next(
            (
                condition
                for condition in self.status(override).get("conditions", ())
                if condition["type"] == kind
            ),
            {},
        )

    def holding(self, override=None):
        """The conditions that are true."""
        return {
            condition["type"]
            for condition in self.status(override)["conditions"]
            if condition["status"] == "True"
        }

    def reason(self, override=None):
        return self.condition("Ready", override).get("reason")

    def message(self, override=None):
        return self.condition("Ready", override).get("message", "")

    def is_applied(self):
        """The status says so, and every broker is well."""
        return self.reason() == "Applied" and self.referee.well == set(self.referee.intents.present.declared)

    def image(self):
        return self.store.get(STATEFUL_SETS, "orders")["spec"]["template"]["spec"]["containers"][0]["image"]

    def brokers(self, field="state"):
        return [broker[field] for broker in self.status()["brokers"]]

    def events(self, reason):
        return [event["message"] for event in self.store.list(EVENTS) if event["reason"] == reason]

    @property
    def evictions(self):
        return self.referee.evictions

    @property
    def steps(self):
        """The evictions, with those of one pass together."""
        return [names for _, names in self.referee.batches]

    def running(self, key):
        """On each node that is up, in the order of their names."""
        return [process.running.get(key) for _, process in sorted(self.kafka.processes.items())]

    def file_text(self, name):
        return (self.store.get(CONFIG_MAPS, CONFIG_MAP) or {"data": {}})["data"].get(f"{name}.properties")

    def filed(self, key):
        data = self.store.get(CONFIG_MAPS, CONFIG_MAP)["data"]
        return [parse(text).get(key) for name, text in sorted(data.items()) if name.endswith(".properties")]
