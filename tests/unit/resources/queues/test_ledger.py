import gzip
import hashlib

import pytest

from brokerconfig.state.ledger import UnreadableLedgerError
from brokerconfig.state.queue_ledger import (
    OWNER,
    Encoder,
    QueueEntry,
    QueueLedger,
    QueueSetting,
    Shape,
    TemporaryOverride,
    decode,
    encode,
)


def test_it_comes_back_as_it_was_written():
    settings = {"list": QueueSetting(OWNER, ("a", "b"), True), "ratio": QueueSetting("shop/all", 0.5, False)}
    entries = {
        "a": QueueEntry("shop/a", settings, Shape(3), {"key": TemporaryOverride(("*",), None)}),
        "b": QueueEntry(temporary={}),
    }
    assert decode(encode(QueueLedger("id", entries))) == QueueLedger("id", entries)


def test_an_encoder_that_is_used_again_writes_what_a_new_one_would():
    encoder, kept = Encoder(), QueueEntry("shop/a")
    encoder.encode(QueueLedger("id", {"a": kept, "b": QueueEntry("shop/b"), "c": QueueEntry("shop/c")}))
    later = QueueLedger("id", {"a": kept, "b": QueueEntry("shop/other"), "d": QueueEntry("shop/d")})

    assert encoder.encode(later) == encode(later)


def test_ten_thousand_queues_with_long_random_names_fit_in_a_secret():
    entries = {}
    for number in range(10_000):
        name = hashlib.sha256(b"%d" % number).hexdigest()
        settings = {
            f"some.long.key.{key}": QueueSetting(OWNER, 1000 * (number % 97), True) for key in range(8)
        }
        entries[name] = QueueEntry(f"team-{number % 50}/{name}", settings, Shape(6, 3))
    assert len(encode(QueueLedger("id", entries))) < 2**20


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
        decode(data)
