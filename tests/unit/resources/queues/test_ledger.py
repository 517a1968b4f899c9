import gzip
import hashlib

import pytest

from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry, QueueSetting, Shape, TemporaryOverride
from brokerconfig.state.ledger import UnreadableLedgerError
from brokerconfig.state.resource_ledger import OWNER, Codec


def codec():
    return Codec(QUEUES, QueueEntry)


def test_it_comes_back_as_it_was_written():
    settings = {"list": QueueSetting(OWNER, ("a", "b"), True), "ratio": QueueSetting("shop/all", 0.5, False)}
    entries = {
        "a": QueueEntry("shop/a", settings, Shape(3), {"key": TemporaryOverride(("*",), None)}),
        "b": QueueEntry(temporary={}),
    }
    assert codec().decode(codec().encode("id", entries)) == ("id", entries)


def test_an_encoder_that_is_used_again_writes_what_a_new_one_would():
    encoder, kept = codec(), QueueEntry("shop/a")
    encoder.encode("id", {"a": kept, "b": QueueEntry("shop/b"), "c": QueueEntry("shop/c")})
    later = {"a": kept, "b": QueueEntry("shop/other"), "d": QueueEntry("shop/d")}

    assert encoder.encode("id", later) == codec().encode("id", later)


def test_ten_thousand_queues_with_long_random_names_fit_in_a_secret():
    entries = {}
    for number in range(10_000):
        name = hashlib.sha256(b"%d" % number).hexdigest()
        settings = {
            f"some.long.key.{key}": QueueSetting(OWNER, 1000 * (number % 97), True) for key in range(8)
        }
        entries[name] = QueueEntry(f"team-{number % 50}/{name}", settings, Shape(6, 3))
    assert len(codec().encode("id", entries)) < 2**20


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"noise", "damaged"),
        (gzip.compress(b'{"format":1}', mtime=0), "damaged"),
        (gzip.compress(b'{"format":2}', mtime=0), "newer"),
    ],
)
def test_what_cannot_be_read_says_why(data, words):
    with pytest.raises(UnreadableLedgerError, match=words):
        codec().decode(data)


def test_what_the_release_wrote_opens_whole_and_is_written_the_same_again():
    released = (
        b'{"format":1,"clusterId":"id","queues":{'
        b'"a":["shop/a",{"k":["",["x"],true]},[3,null],{"t":[1,null]}],"b":["shop/b",{},null,null,{"age":5}]}}'
    )

    cluster_id, entries = codec().decode(gzip.compress(released))

    assert entries == {
        "a": QueueEntry(
            "shop/a", {"k": QueueSetting(OWNER, ("x",), True)}, Shape(3), {"t": TemporaryOverride(1, None)}
        ),
        "b": QueueEntry("shop/b", cleared={"age": 5}),
    }
    assert gzip.decompress(codec().encode(cluster_id, entries)) == released
