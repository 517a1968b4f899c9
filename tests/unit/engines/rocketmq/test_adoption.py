from brokerconfig.brokers.plan import plan
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Report
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger
from tests.unit.engines.rocketmq.model import rocketmq
from tests.unit.specs import NOW

RUNNING = {"brokerClusterName": "old", "namesrvAddr": "ns.example:9876", "store.storePathRootDir": "/data"}


def moving_onto_our_file(config):
    pools = [{"name": "a", "statefulSet": "a"}]
    report = Report("old", None, RUNNING, RUNNING, hidden=frozenset({"broker.storePathRootDir"}))
    seen = Observation(
        NOW,
        StatefulSets(a=StatefulSet("a", "orders", "a", range(1), mounted="orders-a-config", template="new")),
        {"a-0": Pod("a-0", "a", "uid", "1", NOW, template="old", running=True, ready=True)},
        reports={"a-0": report},
        health=Health({"a-0": BrokerHealth(HealthState.SERVING)}),
    )
    return plan(read_cluster(rocketmq("rocketmq-rust", config, pools=pools)), [], Ledger(), seen)


def test_a_directory_that_the_broker_does_not_tell_must_be_declared():
    planned = moving_onto_our_file({"store.storePathRootDir": "/data"})

    assert "a broker.storePathRootDir that it does not tell" in str(planned.problems)
    assert "a-0.toml" not in planned.actions.config_maps["a"]


def test_brokers_keep_name_servers_that_are_in_no_pool():
    planned = moving_onto_our_file({"store.storePathRootDir": "/data", "broker.storePathRootDir": "/meta"})

    assert 'namesrvAddr = "ns.example:9876"' in planned.actions.config_maps["a"]["a-0.toml"]
