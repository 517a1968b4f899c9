"""Specs and their siblings, for tests of the pure parts."""

from datetime import UTC, datetime

from brokerconfig.admission.context import Siblings
from brokerconfig.api.base import Manifest
from brokerconfig.config.clusters import read_cluster
from brokerconfig.config.desired import resolve
from brokerconfig.platforms.statefulset.topology import StatefulSets
from brokerconfig.state.ledger import Ledger

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)  # a Monday
MAIN = {"name": "main", "statefulSet": "orders"}
SPLIT = [
    {"name": "main", "statefulSet": "orders", "roles": ["broker"]},
    {"name": "controllers", "statefulSet": "votes", "roles": ["controller"], "firstId": 100},
]


def cluster(config=None, **spec):
    defaults = {"engine": "kafka", "version": "4.3", "pools": [MAIN], "config": config or {}}
    return Manifest("shop", "orders", defaults | spec, generation=1)


def external(config=None, **spec):
    defaults = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": ["kafka:9092"]}}
    return Manifest("shop", "orders", defaults | {"config": config or {}} | spec, generation=1)


def override(name, config, target=None, **spec):
    spec = {"clusterRef": {"name": "orders"}, "target": target or {"all": True}, "config": config, **spec}
    return Manifest("shop", name, spec, generation=1)


def siblings_of(cluster=None, overrides=(), stateful_sets=(), **others):
    return Siblings(NOW, StatefulSets(stateful_sets), cluster, overrides, **others)


def desired(manifest, *overrides, ledger=None):
    read = read_cluster(manifest)
    return resolve(read, overrides, siblings_of().nodes(read), ledger or Ledger(), NOW)


def values_of(result, key):
    return [wanted.values.get(key) for wanted in result.brokers.values()]
