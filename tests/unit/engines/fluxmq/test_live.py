from dataclasses import replace

import yaml

from brokerconfig.engines.live import ConfigChange
from tests.unit.brokers.passes import NAMES
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE, cluster
from tests.unit.engines.fluxmq.test_queue_restarts import Brokers

HEADER = "webhook.endpoints.a.headers.Authorization"
HOOK = {"webhook.endpoints.a.url": "https://a", HEADER: {"secretKeyRef": {"name": "hooks", "key": "token"}}}
LOCAL = {
    "server.amqp091.local": {"addr": ":5690", "max_connections": 9, "client_auth": "require"}
    | {f"{kind}_file": "/f" for kind in ("cert", "key", "ca")},
    "auth.local_principals": [{"name": "a", "certificate_uri_san": "urn:a", "current_secret_file": "/s"}],
}


def reload(brokers):
    for name, report in brokers.reports.items():
        filed = ENGINE.read_file(CATALOG, brokers.files[f"{name}.yaml"])
        brokers.reports[name] = replace(report, effective=filed.effective)


def test_a_live_value_is_in_the_file_before_the_broker_has_it():
    brokers = Brokers({"session.max_sessions": 5})
    brokers.manifest = cluster({"log.level": "debug"})
    actions = brokers.run().actions
    assert actions.config_changes[:2] == [
        ConfigChange("orders-0", "log.level", "debug"),
        ConfigChange("orders-0", "session.max_sessions", None),
    ]
    assert (sorted(actions.file_hashes), actions.to_evict) == (NAMES, [])
    reload(brokers)
    assert not brokers.run().problems


def test_a_rotated_secret_is_a_live_change():
    brokers = Brokers()
    brokers.manifest = cluster(HOOK)
    for token in ("first-token", "second-token"):
        brokers.put_secret("hooks", token=token)
        actions = brokers.run().actions
        assert HEADER in {change.key for change in actions.config_changes}
        assert token.encode() in brokers.delivered.values()
        reload(brokers)
        assert (brokers.roll(), brokers.run().problems) == ([], [])
        assert token not in str(brokers.files)


def test_a_file_stays_valid_when_principals_go_before_their_listener():
    brokers = Brokers(LOCAL, rollout={"approval": "Manual"})
    brokers.manifest = cluster(rollout={"approval": "Manual"})
    brokers.run()
    tree = yaml.safe_load(brokers.files["orders-0.yaml"])
    assert ("auth" in tree, tree["server"]["amqp091"]["local"]["addr"]) == (False, "")
