import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brokerconfig.engines.rocketmq.admin import frames
from brokerconfig.engines.rocketmq.admin.frames import BadFrameError, Reply
from brokerconfig.engines.targets import BrokerLogin

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
HEADERS = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(("code", "opaque", "flag", "remark", "extFields"), JSON)
)


def framed(header, body=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(4) + text + body


@given(
    st.integers(0, 5000),
    st.integers(0, 2**31 - 1),
    st.dictionaries(st.text(), st.text(), max_size=4),
    st.binary(),
)
def test_what_is_encoded_decodes_to_the_same(code, opaque, fields, body):
    frame = frames.encode(code, opaque, fields, body, None)

    assert frames.length_of(frame[:4]) == len(frame) - 4
    assert frames.decode(frame[4:]) == Reply(code, opaque, False, "", fields, body)


@given(st.binary() | st.builds(framed, HEADERS | JSON, st.binary()), st.integers(0, 60))
def test_a_broken_frame_is_refused_or_read_whole_and_never_raises_anything_else(frame, cut):
    with contextlib.suppress(BadFrameError):
        reply = frames.decode(frame[: len(frame) - cut] if cut < 30 else frame)
        assert isinstance(reply.code, int) and isinstance(reply.remark, str)
        assert all(isinstance(value, str) for value in (*reply.fields.values(), *reply.pairs().values()))
        assert isinstance(reply.document(), dict)


@given(st.integers(0, 3) | st.integers(frames.LARGEST_FRAME + 1, 2**32 - 1))
def test_an_impossible_length_is_refused_before_anything_is_read(length):
    with pytest.raises(BadFrameError, match=f"{length} bytes"):
        frames.length_of(length.to_bytes(4))


def test_json_that_is_nested_too_deep_is_a_bad_frame():
    with pytest.raises(BadFrameError):
        Reply(0, body=b"[" * 200_000).document()


def test_javas_bare_integer_keys_are_read_and_strings_that_look_like_them_are_kept():
    body = b'{"brokerAddrs":{0:"a:1",-1:"b:2"},"name":"x{1:y,2:"}'

    assert Reply(0, body=body).document() == {"brokerAddrs": {"0": "a:1", "-1": "b:2"}, "name": "x{1:y,2:"}


def test_a_configuration_is_split_at_the_first_separator_of_either_broker():
    body = b"namesrvAddr=a:9876\nfilter:info,x=debug\nempty=\n\n"

    assert Reply(0, body=body).pairs() == {"namesrvAddr": "a:9876", "filter": "info,x=debug", "empty": ""}


def test_a_signature_covers_the_values_in_the_order_of_their_names_and_then_the_body():
    # HMAC-SHA1's second test case in RFC 2202, cut into an access key, two fields and a body.
    fields = frames.signed(
        {"topic": "want ", "Z": "ya "}, b"for nothing?", BrokerLogin("", "what do ", "Jefe")
    )

    assert fields["Signature"] == "7/zfauXrL6LSdBbV8YTfnCWafHk="


def test_a_reply_never_shows_its_body():
    assert "hunter2" not in repr(Reply(0, body=b"password=hunter2"))
