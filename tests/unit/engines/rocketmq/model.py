"""The real planner over a name server and two groups, whose processes do just what their files say."""

from dataclasses import replace
from datetime import timedelta

from brokerconfig.brokers.plan import plan
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.closing import Backlog, ReplicaGroup
from brokerconfig.engines.rocketmq.safety import Acknowledging, RocketMQClusterState, SurveyedBroker, judge
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger, decode, encode
from tests.unit.specs import NOW, cluster

VERSIONS = {"rocketmq": "5.5", "rocketmq-rust": "1.0"}
POOLS = [
    {"name": "n", "statefulSet": "n", "roles": ["nameserver"]},
    {"name": "a", "statefulSet": "a", "group": "a"},
    {"name": "b", "statefulSet": "b", "group": "b"},
]
STATEFUL_SETS = StatefulSets(
    {
        name: StatefulSet(name, "orders", name, range(size), mounted=f"orders-{name}-config", template="t")
        for name, size in {"n": 1, "a": 2, "b": 2}.items()
    }
)


def rocketmq(engine, config=None, **spec):
    return cluster(config, **{"engine": engine, "version": VERSIONS[engine], "pools": POOLS, **spec})


class Model:
    def __init__(self, engine, config=None, ledger=None, **spec):
        self.engine, self.config, self.spec, self.overrides = engine, dict(config or {}), spec, []
        self.ledger, self.now, self.files, self.reports, self.pods = ledger or Ledger(), NOW, {}, {}, {}
        self.evicted, self.quiet_for, self.crashes_on = [], 9, None
        self.logs, self.altered, self.fails_sends_with = {}, [], None
        self.losses = None
        self.annotations, self.groups, self.backlog = {}, {}, Backlog()
        self.step()
        for node in self.nodes:
            self.start(node.name)
        self.settle()

    @property
    def cluster(self):
        return read_cluster(
            replace(rocketmq(self.engine, self.config, **self.spec), annotations=self.annotations)
        )

    @property
    def nodes(self):
        return STATEFUL_SETS.nodes(self.cluster)

    def start(self, name):
        text = self.files[self.cluster.engine.file_name(name)]
        crashing = bool(self.crashes_on and self.crashes_on in text)
        mounted, uid = f"orders-{name[0]}-config", f"{name}-{len(self.evicted)}"
        self.pods[name] = Pod(
            name, name[0], uid, uid, self.now, mounted=mounted, template="t", crashing=crashing
        )
        self.reports.pop(name, None)
        self.logs.pop(name, None)
        if "nowhere:9876" in text:
            self.pods[name] = replace(self.pods[name], running=True)
            self.logs[name] = self.cluster.engine.read_log("Waiting for a name server, at nowhere:9876")
        elif not crashing:
            self.pods[name] = replace(self.pods[name], running=True, ready=True)
            filed = self.cluster.engine.read_file(self.cluster.catalog, text)
            # A plugin's keys are not reported.
            hidden = frozenset(filed.started).intersection(self.cluster.catalog.plugin_retention_keys)
            shown = {key: value for key, value in filed.started.items() if key not in hidden}
            self.reports[name] = replace(filed, started=shown, effective=shown, hidden=hidden)

    def runs(self, name, key):
        return self.cluster.catalog.effective(key, self.reports[name].effective)

    def set(self, name, key, value):
        self.reports[name] = replace(
            self.reports[name], effective={**self.reports[name].effective, key: value}
        )

    def permissions(self):
        return {name: self.runs(name, "brokerPermission") for name in ("a-0", "b-0") if name in self.reports}

    def step(self):
        """One pass, by an operator that remembers nothing but what it has stored."""
        self.now += timedelta(seconds=1)
        health = judge(self.nodes, self._state())
        seen = Observation(
            self.now, STATEFUL_SETS, self.pods, self.files, self.reports, health=health, uncached=True
        )
        seen = replace(seen, logs=self.logs, probes={name: self._probe(name) for name in self.reports})
        masters = (name for name in ("a-0", "b-0") if name in self.reports)
        seen = replace(seen, replica_groups={name[0]: self._group(name) for name in masters})
        self.planned = plan(self.cluster, self.overrides, self.ledger, seen)
        while self.planned.question and self.losses is not None:
            seen = replace(seen, losses=[*seen.losses, (self.planned.question, self.losses)])
            self.planned = plan(self.cluster, self.overrides, self.ledger, seen)
        actions = self.planned.actions
        self.ledger = decode(encode(actions.ledger))
        self.files = {name: text for data in actions.config_maps.values() for name, text in data.items()}
        for change in actions.config_changes:
            self.set(change.scope, change.key, change.value)
            self.altered.append((change.scope, change.key, change.value))
        for pod in () if actions.config_changes else actions.to_evict:
            self.evicted.append((pod.name, self.permissions()))
            self.start(pod.name)

    def settle(self, until=lambda: False):
        for _ in range(60):
            self.step()
            if until() or not self.planned.problems:
                break

    def reasons(self):
        return {str(problem.reason) for problem in self.planned.problems}

    def _probe(self, name):
        runs = list(self.reports[name].effective.items())
        return "a send fails" if name.endswith("0") and self.fails_sends_with in runs else ""

    def _group(self, master):
        """`groups` has the fields that differ from these, or an error."""
        if isinstance(unusual := self.groups.get(master[0], {}), Exception):
            return unusual
        usual = ReplicaGroup(
            master,
            frozenset({"pay"}),
            is_open=bool(self.runs(master, "brokerPermission") & 2),
            copies=self.runs(master, "inSyncReplicas"),
            backlog=self.backlog if self.ledger.closed_with(master) else None,
        )
        return replace(usual, **unusual)

    def _state(self):
        def broker(name):
            writable = bool(self.runs(name, "brokerPermission") & 2)
            waits = Acknowledging(self.runs(name, "inSyncReplicas"))
            timing = {"quiet_for": self.quiet_for, "open_for": 99 * writable}
            return SurveyedBroker(name, name[-1] == "0", writable, waits, topics={"pay": True}, **timing)

        return RocketMQClusterState(
            {name: broker(name) for name in self.reports if name != "n-0"}, {"n-0": frozenset()}
        )
