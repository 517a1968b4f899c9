from brokerconfig.engines.kafka.queues.reassignment import MOVING
from brokerconfig.engines.moves import Change
from brokerconfig.state.ledger import Ledger, decode, encode
from brokerconfig.state.moves import Checkpoint, MovePurpose, Moves, Replaced, TemporaryKeys, Transfer
from tests.unit.specs import NOW

LISTED, MIN_ISR = "leader.replication.throttled.replicas", "min.insync.replicas"
KEYS = TemporaryKeys(
    brokers={3: {MOVING.rate_keys[0]: ("1024", "2048"), "cordoned.log.dirs": ("*",)}},
    items={"pay": {LISTED: ("0:1", "0:3")}},
    replaced={"pay": {MIN_ISR: Replaced(1, 2), "segment.jitter.ms": Replaced(70201, None)}},
)


def test_a_ledger_with_moves_reads_back_as_it_was_stored():
    batch = tuple(
        Transfer(Change("pay", number, (1, 3), (1, 2)), purpose, 2**40, NOW if number else None)
        for number, purpose in enumerate(MovePurpose)
    )
    moves = Moves(
        batch=batch,
        keys=KEYS,
        checkpoint=Checkpoint(NOW, 7),
        done=(2, 9),
        drained={"orders-3": 3},
        registered=(3,),
        balanced=(),
    )
    stored = decode(encode(Ledger(moves=moves))).moves
    assert repr(stored.batch[0]) == repr(batch[0])
    assert stored == moves


def test_a_queue_without_our_keys_keeps_those_of_others():
    own = {LISTED: ("0:1", "5:1"), MIN_ISR: 1, "segment.jitter.ms": 70201}
    assert KEYS.without_ours("pay", own) == {LISTED: ("5:1",), MIN_ISR: 2}
    assert KEYS.without_ours("pay", {LISTED: ("0:3",), MIN_ISR: 3}) == {MIN_ISR: 3}
    assert KEYS.without_ours("mail", own) == own
