import pytest

from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE

AGE, BYTES, COUNT = (f"retention.max_{what}" for what in ("age", "length_bytes", "length_messages"))
OFFLINE, INFLIGHT = "session.max_offline_queue_size", "session.max_inflight_messages"


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ({}, {AGE: "30s"}, [AGE]),
        ({AGE: "720h"}, {}, [AGE]),
        ({AGE: "1h"}, {}, []),
        ({AGE: "1h on orders-0, 720h on orders-1"}, {AGE: "1h"}, [AGE]),
        ({}, {BYTES: 2**40, COUNT: 10**9}, [BYTES, COUNT]),
        ({BYTES: 5, COUNT: 5}, {BYTES: -1}, []),
        ({}, {"type": "stream"}, ["type"]),
        ({"type": "stream"}, {}, ["type"]),
        ({}, {"dlq.enabled": False}, ["dlq.enabled"]),
        ({"dlq.enabled": False}, {"type": "classic", "ack_durability": "fsync", "topics": ("a",)}, []),
    ],
)
def test_the_keys_of_a_queue_that_let_messages_go(before, after, keys):
    assert [key for finding in ENGINE.queues.discards(before, after) for key in finding.keys] == keys
    assert all(ENGINE.queues.catalog("0.52").find(key).protects_data for key in keys)


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ({}, {OFFLINE: 999, INFLIGHT: 255}, [OFFLINE, INFLIGHT]),
        ({OFFLINE: 5000}, {}, [OFFLINE]),
        ({INFLIGHT: 300}, {INFLIGHT: 0}, [INFLIGHT]),
        ({}, {OFFLINE: 1001, INFLIGHT: 0, "session.default_expiry_interval": 1}, []),
    ],
)
def test_the_keys_of_a_broker_that_let_messages_go(before, after, keys):
    assert ENGINE.retention.discards(CATALOG, before, after) == keys
    assert all(CATALOG.find(key).protects_data for key in keys)
