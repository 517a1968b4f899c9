import json

import pytest

from tests.unit.importing.importing import CANARY, of_text, of_texts, sample


def test_each_queue_becomes_a_policy_that_behaves_as_it_did():
    audit, late = sample("fluxmq", "fluxmq.yaml").specs("QueuePolicy").values()

    assert audit == {
        "clusterRef": {"name": "fluxmq"},
        "topics": ["$queue/audit/#"],
        "durability": "fsync",
        "config": {"dlq.enabled": False, "retention.max_age": "72h", "retention.max_length_bytes": 2**30},
    }
    assert late["queue"] == "Late_Orders"
    assert late["config"] == {"dlq.enabled": True, "retention.max_age": "24h", "type": "stream"}


def test_a_listener_that_the_broker_opens_unasked_stays_open():
    config = sample("fluxmq", "fluxmq.yaml").config

    assert (config["server.amqp091.plain.addr"], config["server.amqp.plain.addr"]) == (":5682", "")


def test_a_key_of_the_older_layout_gets_its_new_name():
    assert sample("fluxmq", "fluxmq.yaml").config["storage.badger_sync_writes"] is True


def test_a_wrong_item_does_not_widen_a_list_to_everything():
    endpoint = "{name: a, url: 'http://a', events: [client.connected, client.bored]}"
    result = of_text("fluxmq", f"webhook: {{endpoints: [{endpoint}]}}")

    assert result.config["webhook.endpoints.a.events"] == ["client.connected"]
    assert "client.bored" in result.fate("webhook.endpoints.a.events")


def test_nodes_share_their_queues_and_lose_their_peers(tmp_path):
    replication = (
        "{enabled: true, replication_factor: 3, mode: sync, min_in_sync_replicas: 2, ack_timeout: 5s}"
    )
    files = (
        f"cluster: {{node_id: n{id}, transport: {{peers: {{n9: 'h:7948'}}}}, raft: {{enabled: true}}}}\n"
        f"storage: {{badger_dir: /data/n{id}}}\n"
        f"queues: [{{name: a, topics: [$queue/a], replication: {replication}}}]"
        for id in (1, 2, 3)
    )
    result = of_texts("fluxmq", tmp_path, *files)

    assert result.config["storage.badger_dir"] == "/data/n$(BROKER_ID)"
    assert result.fate("cluster.transport.peers.n9") == "derived: the peers are the pods"
    assert [spec["replicas"] for spec in result.specs("QueuePolicy").values()] == [3]


def test_only_harmless_headers_are_printed_and_a_printed_url_is_flagged():
    headers = f"{{X-Hub-Hmac: {CANARY}, X-Pass: {CANARY}, content-type: text/plain}}"
    result = of_text(
        "fluxmq", f"webhook: {{endpoints: [{{name: a, url: 'http://a/b', headers: {headers}}}]}}"
    )

    assert "secretKeyRef" in result.config["webhook.endpoints.a.headers.X-Pass"]
    assert result.config["webhook.endpoints.a.headers.content-type"] == "text/plain"
    assert "check that the URL holds no token" in result.fate("webhook.endpoints.a.url")


@pytest.mark.parametrize(
    ("retention", "age"),
    [
        ("max_length_bytes: 4096", "unlimited"),
        ("max_length_messages: 9", "unlimited"),
        ("max_length_bytes: 0", None),
    ],
)
def test_a_queue_that_is_limited_only_by_size_gets_no_age(retention, age):
    result = of_text("fluxmq", f"queues: [{{name: a, topics: [$queue/a], retention: {{{retention}}}}}]")

    assert result.specs("QueuePolicy")["a"].get("retention", {}).get("maxAge") == age


@pytest.mark.parametrize(("more", "accepted"), [("", True), ("no_such_key: 1", False)])
def test_the_move_is_accepted_only_if_every_key_was_taken_over(more, accepted):
    (cluster,) = json.loads(of_text("fluxmq", f"log: {{level: debug}}\n{more}").text)["items"]

    assert ("brokerconfig.dev/accept-changes" in cluster["metadata"].get("annotations", {})) is accepted
