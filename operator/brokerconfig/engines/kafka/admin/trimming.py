"""Cuts from a DescribeConfigs reply the keys that topics only inherit, before the library decodes it.

Those are nine tenths of the reply, and decoding them is most of what it costs to read a topic.
"""

from brokerconfig.engines.kafka.admin.describing import ConfigSource

_VERSION = 4
# After the size, the correlation id, the header's tags and the throttle time.
_RESULTS = 13
_TAGS = 8
# From an entry's synonyms on: none, a type, no documentation and no tags.
_USUAL_ENDS = frozenset(bytes([1, type, 0, 0]) for type in range(128))


def only_own_keys(frame: bytes, version: int) -> bytes:
    """A frame with anything unusual in it comes back whole."""
    try:
        return _trimmed(frame) if version == _VERSION and not frame[_TAGS] else frame
    except (IndexError, ValueError):
        return frame


def _trimmed(frame: bytes) -> bytes:
    results, at = _varint(frame, _RESULTS)
    parts, of_topic = [frame[4:at]], int(ConfigSource.TOPIC)
    for _ in range(results - 1):
        # An error code and its message, and the resource's type and name.
        end = _after_string(frame, _after_string(frame, at + 2) + 1)
        parts.append(frame[at:end])
        (entries, at), own = _varint(frame, end), []
        for _ in range(entries - 1):
            # A name and a value, and then: read-only, the source, sensitive.
            end = at + length if 0 < (length := frame[at]) < 128 else _after_string(frame, at)
            end = end + length if 0 < (length := frame[end]) < 128 else _after_string(frame, end)
            if frame[end + 3 : end + 7] not in _USUAL_ENDS:
                return frame
            if frame[end + 1] == of_topic:
                own.append(frame[at : end + 7])
            at = end + 7
        if frame[at] or len(own) >= 127:
            return frame
        parts += (bytes([len(own) + 1]), *own, b"\0")
        at += 1
    body = b"".join([*parts, frame[at:]])
    return len(body).to_bytes(4) + body


def _after_string(frame: bytes, at: int) -> int:
    """Its length is stored plus one, and null as 0."""
    length, at = _varint(frame, at)
    return at + max(length - 1, 0)


def _varint(frame: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next field starts."""
    number = 0
    for index in range(5):
        number |= (frame[at + index] & 127) << 7 * index
        if frame[at + index] < 128:
            return number, at + index + 1
    raise ValueError
