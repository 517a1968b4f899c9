"""Plans pass after pass over three brokers that serve on the files that they last started with."""

from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.secrets import Secret
from brokerconfig.brokers.plan import plan
from brokerconfig.catalog.keys import Mode
from brokerconfig.config.clusters import read_cluster
from brokerconfig.config.layers import is_sensitive, with_modes
from brokerconfig.config.secret_versions import pool_secret
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger
from tests.unit.specs import NOW

MOUNTED = "orders-main-config"
STATEFUL_SETS = StatefulSets(
    {"orders": StatefulSet("orders", "orders", "orders", range(3), mounted=MOUNTED, template="t")}
)
NAMES = ["orders-0", "orders-1", "orders-2"]


class Passes:
    def __init__(self, manifest, *overrides, **secrets):
        self.manifest, self.overrides = manifest, list(overrides)
        self.ledger, self.now = Ledger(), NOW
        self.secrets, self.files, self.delivered, self.reports = {}, {}, {}, {}
        self.hashes, self.pods = {}, {}
        for name, data in secrets.items():
            self.put_secret(name, **data)

    def put_secret(self, name, **data):
        self.now += timedelta(seconds=1)
        self.secrets[name] = Secret(str(self.now), {key: value.encode() for key, value in data.items()})

    def boot(self):
        self.run()
        for name in NAMES:
            self.start(name)
        self.run()
        return self

    def start(self, name):
        """As a process does, it hides all sensitive values but the live ones, and knows our provider."""
        cluster = read_cluster(self.manifest)
        filed = cluster.engine.read_file(cluster.catalog, self.files[f"{name}.properties"])
        restart_keys = with_modes(cluster.catalog, filed.started, Mode.RESTART)
        hidden = {key for key in restart_keys if is_sensitive(cluster.catalog, key)}
        shown = {key: value for key, value in filed.started.items() if key not in hidden}
        hidden.add("config.providers.brokerconfig.class")
        self.reports[name] = replace(filed, started=shown, effective=shown, hidden=frozenset(hidden))

    def run(self, **seen):
        pods = {
            name: Pod(name, "orders", name, "1", NOW, mounted=MOUNTED, template="t", running=True, ready=True)
            for name in {**self.reports, **self.pods}
        }
        pods = {
            name: replace(pod, file_hash=self.hashes.get(name, ""), **self.pods.get(name, {}))
            for name, pod in pods.items()
        }
        health = Health(
            {
                name: BrokerHealth(HealthState.SERVING if name in self.reports else HealthState.DOWN)
                for name in pods
            }
        )
        seen = {"secrets": self.secrets, "delivered": self.delivered, "health": health, **seen}
        observation = Observation(
            self.now, STATEFUL_SETS, pods, self.files, self.reports, uncached=True, **seen
        )
        planned = plan(read_cluster(self.manifest), self.overrides, self.ledger, observation)
        if planned.actions:
            self.ledger = planned.actions.ledger
            self.hashes |= planned.actions.file_hashes
            self.files = planned.actions.config_maps["main"]
            self.delivered = pool_secret(self.ledger, "main")
        return planned


def said(planned):
    return [f"{problem.reason}: {problem.message}" for problem in planned.problems]
