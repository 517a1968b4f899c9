"""What must always hold of moving replicas. The rules of ../invariants.py apply here too.

A broker's metadata may be behind, so an act is also judged against what that broker may still have shown
(docs/failures.md).
"""

from brokerconfig.api import names
from brokerconfig.api.durations import parse_duration
from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES
from tests.simulation import clock, invariants
from tests.simulation.kafka import keys
from tests.simulation.kafka.replication import CORDON, FOLLOWER_LIST, FOLLOWER_RATE, LISTS, RATES
from tests.simulation.manifests import CLUSTER

_FULLEST = 0.95
_ONE_PASS = 2


def a_move_keeps_the_in_sync_replicas(referee, sent_by, partition, target):
    """Exception: a replica fell, or caught up, after the pass began (docs/failures.md)."""
    if _changed_health(referee, sent_by) & set(partition.replicas):
        return None
    after = [id for id in target if id in partition.in_sync or id not in partition.replicas]
    is_lower = len(after) < min(len(partition.in_sync), len(target))
    return f"{partition} will have only {after} in sync" if is_lower else None


def a_move_refuses_no_writes(referee, sent_by, partition, target):
    """Kafka caps min ISR at the number of replicas, and counts the new ones at once.

    Exception: a replica is out of sync, or the min ISR changed after the pass began (docs/failures.md).
    """
    moves, minimum = referee.moves, referee.kafka.min_isr(partition.topic)
    changed = max(
        moves.removed[partition.topic, keys.MIN_ISR], referee.altered_by_pass_of.get(keys.MIN_ISR, -1)
    )
    if len(partition.in_sync) < len(partition.replicas) or changed >= moves.horizon(sent_by):
        return None
    needed = min(minimum, len({*partition.replicas, *target}))
    return f"{partition} needs {needed} in sync" if needed > len(partition.in_sync) else None


def a_move_keeps_the_racks(referee, sent_by, partition, target):
    """Exception: fewer `replicas` drop first those that lag or are drained (docs/queues.md)."""
    racks, before = referee.kafka.replication.racks, set(partition.replicas)
    if len(target) < len(before):
        drained = {id for intent in _intents(referee, sent_by) for id in drained_ids(intent)}
        before = (before & partition.in_sync) - drained - _changed_health(referee, sent_by)
    old, new = ({racks.get(id) for id in ids} - {None} for ids in (before, target))
    return f"{partition} goes to the racks {sorted(new)}" if len(new) < min(len(old), len(target)) else None


def a_move_fills_no_disk(referee, sent_by, partition, target):
    """Exception: something else took the room after the pass began (docs/failures.md)."""
    replication = referee.kafka.replication
    if referee.moves.disks_changed >= referee.moves.horizon(sent_by):
        return None
    for id in sorted(set(target) - set(partition.replicas)):
        needed = sum(replication.sizes[topic] for topic in (*replication.logs_of(id), partition.topic))
        if needed > _FULLEST * replication.disks[id]:
            return f"{partition} fills the disk of broker {id}"
    return None


def a_move_is_throttled(referee, sent_by, partition, target):
    """Exception: an earlier removal of the throttle landed late, or showed late (docs/failures.md)."""
    kafka, moves = referee.kafka, referee.moves
    for id in sorted(set(target) - set(partition.replicas)):
        is_listed = f"0:{id}" in kafka.replication.items(partition.topic, FOLLOWER_LIST)
        removed = max(moves.removed[id, FOLLOWER_RATE], moves.removed[partition.topic, FOLLOWER_LIST])
        if not (is_listed and FOLLOWER_RATE in kafka.own[id]) and removed < moves.horizon(sent_by):
            return f"broker {id} copies {partition} at full speed"
    return None


def nothing_moves_to_a_closed_broker(referee, sent_by, partition, target):
    """It is in `drain`, or somebody has cordoned it."""
    closed = set.intersection(*map(drained_ids, _intents(referee, sent_by))) | {
        id
        for (id, key, _), since in referee.moves.theirs.items()
        if key == CORDON and since < referee.moves.horizon(sent_by)
    }
    added = closed.intersection(target).difference(partition.replicas)
    return f"{partition} goes to {sorted(added)}" if added else None


def no_batch_during_a_restart(referee, sent_by, partition, target):
    """Exceptions:
    - The restart began after the pass did, or was lost with the ledger (docs/failures.md).
    - The broker is in `drain`, and has not started again in `rollout.timeout` (docs/moves.md).
    """
    moves, intents = referee.moves, _intents(referee, sent_by)

    def is_given_up(name):
        return name not in referee.kafka.processes and any(
            name in intent.spec.get("drain", ())
            and clock.now() - moves.evicted[name]
            > parse_duration(intent.spec["rollout"]["timeout"]).total_seconds() - _ONE_PASS
            for intent in intents
        )

    restarting = [
        name
        for name in sorted(referee.down_by_us & referee.intents.present.declared.keys())
        if moves.ledger_lost < moves.evicted[name] < sent_by.began and not is_given_up(name)
    ]
    return f"{partition} moves while {restarting} restart" if restarting else None


def no_batch_while_a_broker_is_down(referee, sent_by, partition, target):
    """Exception: it is in `drain` (docs/moves.md), or fell after the pass began (docs/failures.md)."""
    expected = set.intersection(
        *(set(broker_ids(intent).values()) - drained_ids(intent) for intent in _intents(referee, sent_by))
    )
    down = expected - referee.kafka.unfenced - _changed_health(referee, sent_by)
    return f"{partition} moves while {sorted(down)} are down" if down else None


def moves_are_permitted(referee, sent_by, partition, target):
    """A drain or a rebalance is asked for, has an approval that was given since, and is in a window.

    Exception: a change of `replicas` needs only its policy (docs/moves.md).
    """
    if len(target) != len(partition.replicas):
        asked = [
            body["spec"].get("replicas")
            for policies in referee.policies_since(0)
            for body in policies
            if body["spec"].get("queue") == partition.topic
        ]
        return None if len(target) in asked else f"no policy gave {partition} {len(target)} replicas"
    for intent in _intents(referee, sent_by):
        _, rebalance, is_automatic = _requests(intent)
        leaves = set(partition.replicas) - set(target)
        is_asked = rebalance or is_automatic or (leaves and leaves <= drained_ids(intent))
        is_open = intent.allows_restarts(sent_by.began - referee.greatest_watch_lag, clock.now())
        if is_asked and is_open and _is_approved(referee, intent):
            return None
    return f"the move of {partition} was held"


def other_reassignments_are_left_alone(referee, sent_by, topic):
    """Exception: it began after the pass did (docs/failures.md)."""
    move = referee.kafka.replication.moves.get(topic)
    is_theirs = move and not move.is_ours and move.began < sent_by.began
    return f"somebody else was moving {topic}" if is_theirs else None


def other_throttles_are_left_alone(referee, sent_by, lost):
    """Exceptions:
    - It was set after the pass began (docs/failures.md).
    - It is a list item whose reassignment has ended, and that the operator had listed too, or found when its
      ledger was lost (docs/moves.md).
    """
    moves = referee.moves
    for owner, key, value in lost:
        since, move = moves.theirs[owner, key, value], referee.kafka.replication.moves.get(owner)
        may_be_ours = key in LISTS and ((owner, key, value) in moves.ever_set or moves.ledger_lost > 0)
        if since < moves.horizon(sent_by) and not (may_be_ours and (move is None or move.is_ours)):
            return f"{key} of {owner} lost {value}"
    return None


def no_restart_during_a_batch(referee, sent_by, name):
    """Exceptions:
    - The broker was failing (docs/rollouts.md).
    - The move reached Kafka late, or after the pass began (docs/failures.md).
    """
    if name not in referee.well or invariants.was_failing(referee, sent_by, name):
        return None
    moving = [
        topic
        for topic, move in referee.kafka.replication.moves.items()
        if move.is_ours and move.began < sent_by.began and topic not in referee.moves.late
    ]
    return f"{name} was evicted while {moving} moved" if moving else None


def only_an_empty_broker_that_is_gone_is_unregistered(referee, sent_by, id):
    """Exception: it came back after the pass began (docs/failures.md)."""
    if not any(id in drained_ids(intent) for intent in referee.intents.all):
        return f"broker {id} was never drained"
    if all(id in broker_ids(intent).values() for intent in _intents(referee, sent_by)):
        return f"broker {id} is in a pool"
    if id in referee.kafka.unfenced and id not in _changed_health(referee, sent_by):
        return f"broker {id} is up"
    return f"broker {id} holds replicas" if _always_held(referee, sent_by, id) else None


def drained_is_true(referee, sent_by, status):
    for broker in status.get("brokers") or ():
        id = id_of(referee.intents.present, broker["name"])
        if broker["state"] == "Drained" and _always_held(referee, sent_by, id):
            return f"{broker['name']} holds replicas"
    return None


AT_A_MOVE = (
    nothing_moves_to_a_closed_broker,
    no_batch_during_a_restart,
    no_batch_while_a_broker_is_down,
    moves_are_permitted,
    a_move_keeps_the_in_sync_replicas,
    a_move_refuses_no_writes,
    a_move_keeps_the_racks,
    a_move_fills_no_disk,
    a_move_is_throttled,
)
AT_A_MOVE_OR_CANCEL = (other_reassignments_are_left_alone,)
AT_A_TEMPORARY_KEY = (other_throttles_are_left_alone,)
AT_AN_EVICTION = (no_restart_during_a_batch,)
AT_AN_UNREGISTERING = (only_an_empty_broker_that_is_gone_is_unregistered,)
AT_A_STATUS = (drained_is_true,)


def shortfall(referee):
    """The first move that has not been made, or thing of ours that is left behind."""
    kafka, intent = referee.kafka, referee.intents.present
    if kafka.replication.moves:
        return f"{sorted(kafka.replication.moves)} still move"
    for topic, replicas in kafka.topics.items():
        if not drained_ids(intent).isdisjoint(replicas):
            return f"{topic} is on {replicas}"
    for spec in (body["spec"] for body in referee.store.list(QUEUE_POLICIES)):
        if (replicas := kafka.topics.get(spec.get("queue"))) and len(replicas) != spec["replicas"]:
            return f"{spec['queue']} is on {replicas}"
    if gone := sorted(
        drained_ids(intent).difference(broker_ids(intent).values()) & {*kafka.replication.racks}
    ):
        return f"{gone} are still registered"
    request = intent.annotations.get(names.REBALANCE_ANNOTATION)
    if request and request != referee.store.get(BROKER_CLUSTERS, CLUSTER)["status"].get("rebalanced"):
        return "the rebalance has not ended"
    return _left_behind(referee)


def _left_behind(referee):
    """Exceptions:
    - A write of the key landed late, or showed late (docs/failures.md).
    - The ledger was lost, and the key is a list item, or the status did not tell of it (docs/moves.md).
    - The ledger was lost just as `throttle` changed (docs/moves.md).
    - The broker is in no pool, so that its keys wait for its return (docs/moves.md).
    """
    kafka, moves, intent = referee.kafka, referee.moves, referee.intents.present
    found = [
        (id, key, kafka.own[id][key])
        for id in broker_ids(intent).values()
        for key in (RATES if id in drained_ids(intent) else (*RATES, CORDON))
        if key in kafka.own[id]
    ]
    if _throttle_changed_as_the_ledger_was_lost(referee):
        found = [entry for entry in found if entry[1] not in RATES]
    for topic, own in kafka.replication.keys.items():
        found += ((topic, key, value) for key, value in own.items() if key not in LISTS)
        for key in LISTS if moves.ledger_lost < 0 else ():
            found += ((topic, key, item) for item in sorted(kafka.replication.items(topic, key)))
    ours = (entry for entry in found if entry not in moves.theirs and entry[:2] not in moves.strays)
    return next((f"{owner} keeps {key}={value}" for owner, key, value in ours), None)


def id_of(intent, name):
    """None if the spec lacks its pool."""
    owner, _, ordinal = name.rpartition("-")
    pools = (pool for pool in intent.spec["pools"] if pool["statefulSet"] == owner)
    return next((pool["firstId"] + int(ordinal) for pool in pools), None)


def broker_ids(intent):
    return {name: id_of(intent, name) for name in intent.declared if not name.startswith("quorum")}


def drained_ids(intent):
    return {id_of(intent, name) for name in intent.spec.get("drain", ())}


def _intents(referee, sent_by):
    return referee.intents.since(sent_by.began - referee.greatest_watch_lag)


def _requests(intent):
    is_automatic = intent.spec.get("balance", {}).get("policy") == "Automatic"
    return intent.spec.get("drain") or [], intent.annotations.get(names.REBALANCE_ANNOTATION), is_automatic


def _is_approved(referee, intent):
    """An approval can only be for what had been asked for when it was given."""
    given = next(at for at, other in enumerate(referee.intents.all) if other.approval() == intent.approval())
    return not intent.is_manual() or _requests(intent) in map(_requests, referee.intents.all[: given + 1])


def _changed_health(referee, sent_by):
    return {
        id for id, moment in referee.kafka.health_changed.items() if moment >= referee.moves.horizon(sent_by)
    }


def _throttle_changed_as_the_ledger_was_lost(referee):
    lost, margin = referee.moves.ledger_lost, _ONE_PASS + referee.greatest_watch_lag
    around = (intent for intent in referee.intents.since(lost - margin) if intent.since < lost + margin)
    return lost > 0 and len({intent.spec.get("balance", {}).get("throttle") for intent in around}) > 1


def _always_held(referee, sent_by, id):
    """At each moment that the pass may have seen."""
    views = referee.kafka.replication.since(referee.moves.horizon(sent_by))
    return all(any(id in one.replicas for one, _ in view.values()) for view in views)
