"""What a released operator stored must open whole, and give a later one no cause to restart anybody.

The files under released/ were written by that operator. Never regenerate them: add a migration instead.
"""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from brokerconfig.brokers.plan import plan
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger, UnreadableLedgerError, decode, encode
from tests.unit.specs import NOW, cluster, override

RELEASED = Path(__file__).with_name("released")
REVISION = "f903bc6e12cc"

POOLS = [
    {"name": "main", "statefulSet": "orders"},
    {
        "name": "extra",
        "statefulSet": "more",
        "roles": ["broker"],
        "firstId": 10,
        "config": {"broker.rack": "r$(ORDINAL)"},
    },
]
CONFIG = {
    "log.retention.hours": 72,
    "num.io.threads": 16,
    "auto.create.topics.enable": False,
    "log.cleaner.min.cleanable.ratio": 0.25,
    "my.greeting": "grüße\n\\o/",
}
CLUSTER = read_cluster(cluster(CONFIG, pools=POOLS, allowUnknownKeys=["my.*"]))
OVERRIDES = [override("one", {"queued.max.requests": 100}, {"brokers": ["orders-1"]})]
STATEFUL_SETS = StatefulSets(
    {
        "orders": StatefulSet(
            "orders", "orders", "orders", range(3), mounted="orders-main-config", template="t1"
        ),
        "more": StatefulSet("more", "orders", "more", range(1), mounted="orders-extra-config", template="t2"),
    }
)


def released_files():
    return {path.name: path.read_text() for path in RELEASED.glob("*.properties")}


def released_ledger(name):
    return decode(gzip.compress((RELEASED / f"{name}.json").read_bytes()))


def files_of(planned):
    every = {name: text for data in planned.actions.config_maps.values() for name, text in data.items()}
    return {name: text for name, text in every.items() if name.endswith(".properties")}


def serving_on(files):
    pods, reports = {}, {}
    for node in STATEFUL_SETS.nodes(CLUSTER):
        owner = STATEFUL_SETS[CLUSTER.pool(node.pool).stateful_set]
        pod = Pod(
            node.name,
            owner.name,
            f"uid-{node.name}",
            "1",
            NOW,
            mounted=owner.mounted,
            template=owner.template,
        )
        pods[node.name] = replace(pod, ip="10.0.0.1", running=True, ready=True)
        reports[node.name] = CLUSTER.engine.read_file(CLUSTER.catalog, files[f"{node.name}.properties"])
    health = Health(dict.fromkeys(pods, BrokerHealth(HealthState.SERVING)))
    return Observation(NOW, STATEFUL_SETS, pods, files, reports, health=health, uncached=True)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part and type(whole) is type(part)


def test_a_new_cluster_with_a_static_quorum_gets_the_released_files_and_revision():
    spec = {**CLUSTER.manifest.spec, "features": {"kraft.version": 0}}
    static = read_cluster(replace(CLUSTER.manifest, spec=spec))
    planned = plan(static, OVERRIDES, Ledger(), Observation(NOW, STATEFUL_SETS))

    assert files_of(planned) == released_files()
    assert planned.restart_revision == REVISION


@pytest.mark.parametrize("ledger", [released_ledger("ledger-at-rest"), Ledger()], ids=["kept", "lost"])
def test_brokers_on_the_released_files_are_left_as_they_are(ledger):
    planned = plan(CLUSTER, OVERRIDES, ledger, serving_on(released_files()))

    assert (planned.problems, planned.actions.to_evict, planned.actions.config_changes) == ([], [], [])
    assert files_of(planned) == released_files()
    assert planned.revision == REVISION


@pytest.mark.parametrize("name", ["ledger-at-rest", "ledger-in-mid-roll"])
def test_a_released_ledger_opens_whole(name):
    written_back = json.loads(gzip.decompress(encode(released_ledger(name))))

    assert holds(written_back, json.loads((RELEASED / f"{name}.json").read_text()))


def test_a_roll_by_broker_stores_no_canaries():
    assert b"canaries" not in gzip.decompress(encode(released_ledger("ledger-in-mid-roll")))


def test_a_ledger_of_a_later_format_is_refused():
    with pytest.raises(UnreadableLedgerError, match="upgrade the operator"):
        decode(gzip.compress(b'{"format": 2}'))
