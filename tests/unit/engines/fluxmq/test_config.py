import subprocess
import sys

import pytest
import yaml

from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.listeners import SLOTS
from brokerconfig.engines.fluxmq.queues.keys import queue_catalog
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE, RAFT, cluster, file_of, judge

TOKEN = {"secretKeyRef": {"name": "hooks", "key": "token"}}
PRINCIPAL = {"name": "billing", "certificate_uri_san": "spiffe://shop/billing", "current_secret_file": "/s"}


def endpoint(**fields):
    return {"webhook": {"enabled": True, "endpoints": [{"name": "audit", "url": "https://a/b", **fields}]}}


def principal(**fields):
    return {"auth.local_principals": [PRINCIPAL | fields]}


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"storage.queue_ack_durabilty": "fsync"}, "did you mean storage.queue_ack_durability?"),
        ({"storage.queue_ack_durability": "always"}, "must be one of buffered, fsync"),
        ({"storage.queue_sync_interval": 5}, "must be a time with a unit"),
        ({"storage.queue_sync_interval": "-1s"}, "must be a time with a unit"),
        ({"storage.sync_writes": True}, "it is now storage.badger_sync_writes"),
        ({"server.tcp.v3.addr": ":1"}, "it is now server.mqtt.tcp.v3.addr"),
        (
            {"queues": [{"name": "audit"}]},
            "spec.config.queues: queues are not declared here; write a QueuePolicy",
        ),
        ({"cluster.node_id": "n0"}, "is the pod's name"),
        ({"server.amqp091.service.addr": ":1"}, "the operator uses this slot"),
        ({"server.admin_api_addr": ""}, "must be an address"),
        ({"server.admin_api_addr": "127.0.0.1:8082"}, "cannot reach server.admin_api_addr"),
        ({"ratelimit": {"enabled": True, "message.rate": 0}}, "set ratelimit.message.enabled: false"),
        ({"server.http.plain.addr": ":70000"}, "must be an address"),
        ({"server.http.plain.addr": "$(POD_NAME)"}, "server.http.plain.addr must be an address"),
        ({"server.http.plain.addr": ":1883"}, "share the port 1883"),
        ({"server.http.plain.addr": ":2380"}, "share the port 2380"),
        ({"server.mqtt.tcp.v3.cert_file": "/c"}, "is a plain listener"),
        ({"server.mqtt.tcp.mtls": {"addr": ":8883", "cert_file": "/c", "key_file": "/k"}}, "mtls.ca_file"),
        ({"server.http.tls": {"addr": ":1", "cipher_suites": "TLS_RSA_WITH_AES_128_CBC_SHA"}}, "HTTP/2"),
        ({"server.mqtt.tcp": {"v3.addr": "", "v5.addr": ""}}, "every listener is off"),
        ({"session": {"inflight_overflow": 1, "pending_queue_size": 0}}, "needs session.pending_queue_size"),
        ({"ratelimit.connection.cleanup_interval": "0s"}, "must be at least 1ms"),
        ({**RAFT, "cluster.raft.min_in_sync_replicas": 4}, "is above cluster.raft.replication_factor"),
        ({**RAFT, "cluster.raft.groups.hot.sync_mode": True}, "needs a bind_addr and peers"),
        ({**RAFT, "cluster.enabled": False}, "needs cluster.enabled"),
        ({"auth.external": {"url": "http://a", "tls.ca_file": "/c"}}, "needs an https://"),
        ({"webhook.endpoints": [{"url": "https://a"}]}, "webhook.endpoints[0]: must be a map with a name"),
        ({"webhook.endpoints": [{"name": "a", "timeout": "1s"}]}, "webhook.endpoints.a has no url"),
        ({"webhook.endpoints": [{"name": "a", "url": "https://a"}] * 2}, "like an earlier one"),
        (endpoint(evnets=["message.published"]), "did you mean events?"),
        (endpoint(headers={"Authorization": "Bearer x"}), "write a secretKeyRef"),
        (principal(permissions={"subscribe": ["audit"]}), "needs the role service"),
        (principal(permissions={"publish": [{"routing_key": "audit"}]}), "routing_key_prefix"),
    ],
)
def test_a_config_that_the_broker_would_not_start_on_is_denied(config, fault):
    assert fault in judge(config)[0]


def test_an_unknown_key_may_not_take_the_place_of_a_section():
    assert "cannot stand beside" in judge({"log.level.x": 1}, allowUnknownKeys=["*"])[0]


def test_a_version_with_the_older_layout_is_refused():
    assert 'use one of "0.52"' in judge(version="0.51")[0]


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ({"storage.badger_sync_writes": True}, "never reaches queues"),
        ({"broker.max_retries": 3}, "accepts this key and ignores it"),
        (RAFT, "repeat records"),
        ({"ratelimit.message.rate": 5}, "until ratelimit.enabled is true"),
        ({"cluster.etcd.client_addr": "0.0.0.0:2379"}, "etcd has no login"),
    ],
)
def test_a_config_that_does_less_than_it_says_is_warned_of(config, warning):
    faults, warnings = judge(config)
    assert not faults
    assert warning in warnings


def test_the_minimal_cluster_passes_in_silence():
    assert judge() == ("", "")


def test_an_edit_is_previewed_and_another_spelling_is_none():
    old = cluster({"storage.queue_sync_interval": "90s"})
    assert (
        judge({"storage": {"queue_sync_interval": "1m30s", "queue_ack_durability": "Buffered"}}, old)[1] == ""
    )
    assert judge({"log.level": "debug"}, old)[1].splitlines() == [
        "live: log.level info -> debug (3 brokers)",
        "restart: storage.queue_sync_interval 1m30s -> 1s (3 brokers)",
    ]


def test_a_file_has_exact_types_and_go_durations():
    config = {
        "broker.max_message_size": "2Mi",
        "auth.external.identity_cache_ttl": "3d",
        "ratelimit": {"enabled": "True", "message.rate": "1e-7"},
        "server.otel_service_version": "1.10",
    }
    tree = yaml.safe_load(file_of(config))
    assert tree["broker"] == {"max_message_size": 2097152}
    assert tree["auth"]["external"] == {"identity_cache_ttl": "72h"}
    assert tree["ratelimit"] == {"enabled": True, "message": {"rate": 1e-7}}
    assert tree["server"]["otel_service_version"] == "1.10"


def test_every_listener_is_written_out_and_only_mqtt_is_open():
    def address(slot):
        tree = yaml.safe_load(text)
        for part in slot.key("addr").split("."):
            tree = tree[part]
        return tree

    text = file_of()
    assert [address(slot) for slot in SLOTS if address(slot)] == [":1883", ":1884"]


def test_our_defaults_are_pinned_since_a_change_restarts_brokers():
    tree = yaml.safe_load(file_of(RAFT, pod="orders-1"))
    host = "orders-{}.orders.shop.svc".format
    assert tree["storage"] == {"badger_dir": "/var/lib/fluxmq/data"}
    assert tree["cluster"] == {
        "node_id": "orders-1",
        "etcd": {
            "bind_addr": "$(POD_IP):2380",
            "bootstrap": True,
            "client_addr": "127.0.0.1:2379",
            "data_dir": "/var/lib/fluxmq/etcd",
            "initial_cluster": ",".join(f"orders-{n}=http://{host(n)}:2380" for n in range(3)),
        },
        "transport": {"peers": {f"orders-{n}": f"{host(n)}:7948" for n in range(3)}},
        "raft": {
            "enabled": True,
            "bind_addr": f"{host(1)}:7100",
            "data_dir": "/var/lib/fluxmq/raft",
            "peers": {f"orders-{n}": f"{host(n)}:7100" for n in (0, 2)},
        },
    }


def test_lists_of_maps_come_back_in_the_brokers_own_shape():
    grants = {"publish": [{"routing_key_prefix": "pay."}]}
    headers = {"Authorization": TOKEN, "User-Agent": "pay"}
    config = endpoint(headers=headers, retry={"max_attempts": 9}) | principal(permissions=grants)
    tree = yaml.safe_load(file_of(config))
    (written,) = tree["webhook"]["endpoints"]
    assert written.pop("headers")["Authorization"].startswith("${brokerconfig:")
    assert written == {
        "name": "audit",
        "type": "http",
        "url": "https://a/b",
        "retry": {"max_attempts": 9, "initial_interval": "1s", "max_interval": "30s", "multiplier": 2.0},
    }
    assert tree["auth"]["local_principals"] == [PRINCIPAL | {"permissions": grants}]


def test_a_file_tells_what_it_holds():
    report = ENGINE.read_file(CATALOG, file_of({"log.level": "warn", "ratelimit.message.rate": 5}))
    assert (report.marker, report.started["log.level"]) == ("abc123", "warn")
    assert report.started["cluster.node_id"] == "orders-0"
    assert ENGINE.read_file(CATALOG, "log: {level: warn}") is None


def test_every_key_says_what_it_means():
    members = (families.fields(family).values() for family in (*families.NAMED_LISTS, families.GROUPS))
    assert all(key.meaning for keys in (CATALOG, queue_catalog(), *members) for key in keys)


def test_the_engine_loads_without_an_http_client():
    code = "import sys, brokerconfig.engines.fluxmq.engine; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_drain_and_balance_are_refused():
    faults, _ = judge(drain=["orders-2"], balance={"policy": "Automatic"})

    assert "spec.drain: fluxmq cannot empty a broker" in faults
    assert "spec.balance: fluxmq cannot move replicas" in faults
