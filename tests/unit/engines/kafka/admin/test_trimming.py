"""A trimmed DescribeConfigs reply, held to what the library reads in the whole one."""

from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.protocol.admin import DescribeConfigsResponse

from brokerconfig.engines.kafka.admin.trimming import only_own_keys

HEAD = bytes([0, 0, 0, 7, 0])
TEXTS = st.sampled_from(["", "a", "é\x01\x01\x00\x00", "x" * 126, "x" * 127, "x" * 20_000])
ENTRIES = st.tuples(TEXTS, st.none() | TEXTS, st.sampled_from([1, 4, 5]))
RESULTS = st.tuples(st.sampled_from([0, 3]), st.none() | TEXTS, TEXTS, st.lists(ENTRIES, max_size=4))


def frame_of(results, version=4, synonyms=(), documentation=None):
    Result = DescribeConfigsResponse.DescribeConfigsResult
    more = {"synonyms": list(synonyms), "config_type": 2, "documentation": documentation}
    found = [
        Result(
            error_code=code,
            error_message=message,
            resource_type=2,
            resource_name=topic,
            configs=[
                Result.DescribeConfigsResourceResult(name=name, value=value, config_source=source, **more)
                for name, value, source in entries
            ],
        )
        for code, message, topic, entries in results
    ]
    body = HEAD + DescribeConfigsResponse(version=version, throttle_time_ms=9, results=found).encode()
    return len(body).to_bytes(4) + body


@settings(max_examples=40)
@given(st.lists(RESULTS, max_size=4))
def test_it_is_the_reply_that_has_only_the_topics_own_keys(results):
    own = [(*head, [entry for entry in entries if entry[2] == 1]) for *head, entries in results]
    assert only_own_keys(frame_of(results), 4) == frame_of(own)


def test_an_unusual_frame_is_left_to_the_library():
    results = [(0, None, "pay", [("retention.ms", "1", 5)])]
    usual = frame_of(results)
    assert only_own_keys(usual, 4) != usual == only_own_keys(usual, 5)
    many = [(0, None, "pay", [("retention.ms", "1", 5), *[("key", "1", 1)] * 127])]
    unusual = [
        frame_of(results, synonyms=[("log.retention.ms", "1", 5)]),
        frame_of(results, documentation=""),
    ]
    for frame in (*unusual, frame_of(many), *(usual[:end] for end in range(len(usual) - 1))):
        assert only_own_keys(frame, 4) == frame
