"""What a user does with kubectl."""

from brokerconfig.api import names
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, QUEUE_POLICIES, STATEFUL_SETS
from tests.simulation import clock, manifests
from tests.simulation.kubernetes.store import is_terminating
from tests.simulation.manifests import CLUSTER


class User:
    def edit(self, spec):
        """A merge patch, so None removes a field."""
        self.store.patch(BROKER_CLUSTERS, CLUSTER, {"spec": spec})

    def configure(self, *configs):
        self.edit({"config": {key: value for config in configs for key, value in config.items()}})

    def unset(self, *configs):
        self.configure(*map(dict.fromkeys, configs))

    def rollout(self, **fields):
        self.edit({"rollout": fields})

    def revert(self):
        """Back to the config before the present one."""
        present = self.cluster()["spec"]["config"]
        configs = (intent.spec["config"] for intent in reversed(self.referee.intents.all))
        self.configure(
            dict.fromkeys(present), next((config for config in configs if config != present), present)
        )

    def open_window(self, after, minutes=1):
        """At the first full minute that is at least this many seconds away."""
        self.rollout(
            windows=[{"start": f"{clock.date(clock.now() + after + 59):%H:%M}", "duration": f"{minutes}m"}]
        )

    def annotate(self, annotation, value):
        self.store.patch(BROKER_CLUSTERS, CLUSTER, {"metadata": {"annotations": {annotation: value}}})

    def approve(self):
        if revision := self.status().get("revision"):
            self.annotate(names.APPROVE_ANNOTATION, revision)

    def approve_discard(self):
        if discard := self.status().get("discard"):
            self.annotate(names.DISCARD_ANNOTATION, discard["token"])

    def approve_format(self):
        _, asks, token = self.message().partition(f"{names.FORMAT_ANNOTATION}=")
        if asks:
            self.annotate(names.FORMAT_ANNOTATION, token[:12])

    def retry(self):
        self.annotate(names.RETRY_ANNOTATION, f"at {clock.now()}")

    def request_restart(self):
        self.annotate(names.RESTART_ANNOTATION, f"at {clock.now()}")

    def override(self, name, config, broker=None, lasts=None, **fields):
        if lasts:
            fields["expiresAt"] = clock.stamp(clock.now() + lasts)
        body = manifests.override(name, config, {"brokers": [broker]} if broker else {"all": True}, **fields)
        if existing := self.store.get(BROKER_OVERRIDES, name):
            self.store.replace(BROKER_OVERRIDES, {**existing, "spec": body["spec"]})
        else:
            self.store.create(BROKER_OVERRIDES, body)

    def delete_override(self, name):
        self.store.delete(BROKER_OVERRIDES, name)

    def policy(self, name, *fields):
        body = manifests.policy(name, {key: value for part in fields for key, value in part.items()})
        if existing := self.store.get(QUEUE_POLICIES, name):
            # The number of partitions cannot go down.
            kept = {key: value for key, value in existing["spec"].items() if key == "partitions"}
            self.store.replace(QUEUE_POLICIES, {**existing, "spec": kept | body["spec"]})
        else:
            self.store.create(QUEUE_POLICIES, body)

    def delete_policy(self, name):
        """It stays for as long as it has a finalizer."""
        if (body := self.store.get(QUEUE_POLICIES, name)) and not is_terminating(body):
            self.store.patch(QUEUE_POLICIES, name, {"metadata": {"deletionTimestamp": clock.stamp()}})

    def set_template(self, image=manifests.IMAGE, flags=(), mounted=True):
        self._edit_stateful_set(template=manifests.pod_template(self.pools[0], image, flags, mounted))

    def set_strategy(self, strategy):
        self._edit_stateful_set(updateStrategy={"type": strategy})

    def scale(self, replicas):
        self._edit_stateful_set(replicas=replicas)

    def scale_controllers(self, replicas):
        self.store.patch(STATEFUL_SETS, "quorum", {"spec": {"replicas": replicas}})

    def create_topic(self, name, replicas):
        self.kafka.topics[name] = replicas

    def set_budget(self, max_unavailable):
        self.store.max_unavailable = max_unavailable

    def _edit_stateful_set(self, **spec):
        self.store.patch(STATEFUL_SETS, self.pools[0].stateful_set, {"spec": spec})
