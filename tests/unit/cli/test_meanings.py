from brokerconfig.engines.kafka.config.definitions import meanings
from brokerconfig.engines.registry import find_engine
from devtools.generate.known_keys import broker_keys, group_keys, queue_keys, quota_keys


def test_each_of_kafkas_keys_has_a_meaning_and_each_meaning_a_key():
    keys = [
        described.key
        for of in (broker_keys, group_keys, queue_keys, quota_keys)
        for described in of(find_engine("kafka"))
    ]

    assert [key.name for key in keys if not key.meaning.endswith(".")] == []
    assert meanings().keys() <= {key.name for key in keys}
