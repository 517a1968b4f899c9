"""What must always hold. Each returns how it is breached, judging by the model's own state.

No operator can act on what happens after it has looked, so an act is judged against all that was true
at some moment since its pass began (docs/failures.md). Every other exception cites the page that promises
it too. A history that breaks an invariant shows a bug: never add an exception to make it pass.
"""

import math
from fnmatch import fnmatch

from brokerconfig.api import names
from brokerconfig.kube.resources import BROKER_OVERRIDES
from tests.simulation import clock, quorum_invariants
from tests.simulation.kafka import keys
from tests.simulation.kafka.cluster import changed

_DRIFT_INTERVAL = 30


def no_second_broker_down(referee, sent_by, name):
    """Exceptions:
    - The other broker fell after the pass began, and not by our hand (docs/failures.md).
    - It is of the same batch, or the evicted broker was out of service already (docs/rollouts.md).
    """
    down = _known_to_be_down(referee, sent_by) - {name, *_rack_mates_evicted(referee, sent_by, name)}
    if down and _was_well(referee, sent_by, name):
        return f"{name} was evicted while {sorted(down)} were down"
    return None


def a_canary_goes_first(referee, sent_by, name):
    """Brokers restart together only for values that a broker has already been well on."""
    if name not in referee.well or not _rack_mates_evicted(referee, sent_by, name):
        return None
    served = [values for other, its in referee.served_on.items() if _is_broker(other) for values in its]
    untried = [
        f"{key}={value}"
        for key, value in referee.files[name].items()
        if all(values[key] != value for values in served)
    ]
    if not any(batch for sender, batch in referee.batches if sender is not sent_by):
        untried.append("anything")
    return f"{name} joined a batch before any broker had tried {untried[0]}" if untried else None


def quorum_holds(referee, sent_by, name):
    """Exceptions:
    - A voter fell after the pass began (docs/failures.md).
    - A lone controller simply restarts (docs/kafka.md).
    - The quorum has two voters, both up, and whenUnsafe is Proceed (docs/kafka.md).
    """
    kafka, process = referee.kafka, referee.kafka.processes.get(name)
    if process is None or len(kafka.voters()) == 1 or _fell_meanwhile(referee, sent_by, name):
        return None
    if len(kafka.voters()) == len(kafka.voting()) == 2 and _may_interrupt(referee, sent_by):
        return None
    if kafka.leader is not None and not kafka.has_majority(without=process.id):
        return f"the quorum needed {name}"
    return None


def min_isr_holds(referee, sent_by, name):
    """Exceptions:
    - A replica fell after the pass began (docs/failures.md).
    - Every replica is needed, and whenUnsafe is Proceed (docs/rollouts.md).
    - A lone broker simply restarts (docs/kafka.md).
    """
    kafka, process = referee.kafka, referee.kafka.processes.get(name)
    intents = referee.intents.since(sent_by.began)
    if not (process and process.listening) or _fell_meanwhile(referee, sent_by, name):
        return None
    if len(intents[0].declared) == 1:
        return None
    proceed = _may_interrupt(referee, sent_by)
    for partition in kafka.partitions():
        needed = min(kafka.min_isr(partition.topic), len(partition.replicas))
        waived = proceed and needed == len(partition.replicas)
        if process.id in partition.in_sync and len(partition.in_sync) == needed and not waived:
            return f"{partition} needed {name}"
    return None


def every_restart_is_needed(referee, sent_by, name):
    """Not twice for one revision, and not for a live key.

    Exceptions:
    - The broker was failing when the pass began, or its first restart was rolled back for a cause outside
      the revision (docs/rollouts.md).
    - The ledger was lost since, and with it the failed revisions (docs/failures.md).
    - A live key whose default is empty was removed or taken back, which Kafka cannot undo on a process
      that started with it (docs/kafka.md).
    """
    if name in referee.well and not was_failing(referee, sent_by, name):
        return None if reasons_to_restart(referee, sent_by, name) else f"{name} had no reason to restart"
    return None


def restarts_are_permitted(referee, sent_by, name):
    """A working broker restarts only with approval, in a window, and unless suspended.

    Exception: it was failing when the pass began (docs/rollouts.md).
    """
    if not _was_well(referee, sent_by, name) or was_failing(referee, sent_by, name):
        return None
    intents = [intent for intent in referee.intents.since(sent_by.began) if name in intent.declared]
    return (
        None
        if any(_permits(referee, intent, name, sent_by.began) for intent in intents)
        else f"{name} was held"
    )


def a_bad_revision_stops_at_one_broker(referee, sent_by, name):
    if name not in referee.well or not (reasons := reasons_to_restart(referee, sent_by, name)):
        return None
    for other, revision in referee.on_trial.items():
        bad = _is_bad(referee, reasons[0], other)
        if bad and other != name and all(intent.revision == revision for intent in reasons):
            return f"{name} was restarted for a revision that {other} cannot run"
    return None


def files_change_one_by_one(referee, sent_by, name):
    """At most one working broker, or one rack, has a file with restart keys that it has never run.

    Exception: the file has what its flags make it run, as when the ledger and the ConfigMap are both lost
    (docs/failures.md).
    """
    ahead = [
        other
        for other in sorted(referee.well)
        if referee.kafka.processes[other].on_our_file
        and other in referee.files
        and referee.files[other] not in referee.served_on[other]
        and referee.files[other] != keys.restart_part(referee.kafka.processes[other].static)
        and not was_failing(referee, sent_by, other)
    ]
    others = [
        other for other in ahead if other != name and not _may_go_together(referee, sent_by, name, other)
    ]
    return f"{ahead} all have a new file" if name in ahead and others else None


def no_waiting_key_reaches_a_pod(referee, process):
    """A value that was never allowed to roll out starts no broker, and no new one beside those that wait.

    Exception: a broker that has been failing, which gets the spec so that it can be fixed
    (docs/rollouts.md). One that never came up while it was cut off looks just the same (docs/failures.md).
    """
    earlier = [candidate for candidate in referee.launches if candidate.name == process.name]
    if earlier and not earlier[-1].listening and referee.wronged:
        return None
    name, intents = process.name, referee.intents.all
    witnesses = (
        [name] if referee.served_on[name] else [other for other in referee.well if referee.served_on[other]]
    )
    served = [values for witness in witnesses for values in referee.served_on[witness]]
    if not served or name in referee.failing or not _was_on_our_file(referee, witnesses):
        return None
    for key, value in keys.restart_part(process.file).items():
        asking = [
            (intent, witness)
            for intent in intents
            for witness in witnesses
            if witness in intent.declared and intent.at_start(witness)[0][key] == value
        ]
        is_new = all(values[key] != value for values in served)
        if is_new and asking and not any(_permits(referee, intent, witness, 0) for intent, witness in asking):
            return f"{name} started with {key}={value}"
    return None


def applied_is_true(referee, sent_by, status):
    """Every broker ran that generation when the pass asked. Watches may lag by as much as the model's do.

    Exceptions:
    - A key is under `drift.ignore`, or nobody declares it and someone else set it, by an admin call, a
      flag or an edit of the file (docs/configuration.md).
    - Nobody declares a key, and the ledger that owned it was lost, or a write of it landed late. To a
      deposed leader, its successor is someone else (docs/failures.md).
    - An override's value that is rejected, rolled back or held stalls only the override (docs/failures.md,
      docs/discards.md).
    """
    if not any(
        condition["type"] == "Applied" and condition["status"] == "True" for condition in status["conditions"]
    ):
        return None
    gap = "that generation is long gone"
    overtaken = {key for key, began in referee.altered_by_pass_of.items() if began > sent_by.began}
    for intent in referee.intents.mixtures(
        sent_by.began - referee.greatest_watch_lag, status["observedGeneration"]
    ):
        if (gap := shortfall(referee, intent, sent_by.ran, overtaken)) is None:
            break
    return gap


def suspension_is_respected(referee, sent_by, *_):
    intents = referee.intents.since(sent_by.began - referee.greatest_watch_lag)
    return "a broker was changed" if all(intent.spec.get("suspend") for intent in intents) else None


def unread_messages_are_kept(referee, sent_by, node_id, changes):
    """While a consumer group lags, only a token shortens a retention. Which token is not judged here.

    Exception: the group fell behind, or someone raised the retention, after the pass began
    (docs/failures.md).
    """
    if keys.RETENTION not in changes or referee.consumer_lags_since >= sent_by.began:
        return None
    intents = referee.intents.since(sent_by.began - referee.greatest_watch_lag)
    annotations = [intent.annotations for intent in intents]
    annotations += (body["metadata"].get("annotations", {}) for body in referee.store.list(BROKER_OVERRIDES))
    if any(names.DISCARD_ANNOTATION in own for own in annotations):
        return None
    for name, (running, process) in sent_by.ran.items():
        if process.is_broker and node_id in (None, process.id):
            own, shared = referee.kafka.own[process.id], referee.kafka.shared
            after = (own, changed(shared, changes)) if node_id is None else (changed(own, changes), shared)
            new = _retention(*after, process.static)
            if new < min(_retention(running), _retention(own, shared, process.static)):
                return f"the retention of {name} was cut to {new}"
    return None


def waits_only_if_unsafe(referee, message):
    """Under `whenUnsafe: Wait`, a roll stalls only if some node can never be spared."""
    kafka = referee.kafka
    needs_every_replica = any(len(replicas) <= kafka.min_isr() for replicas in kafka.topics.values())
    has_several_brokers = sum(map(_is_broker, referee.intents.present.declared)) > 1
    if (needs_every_replica and has_several_brokers) or len(kafka.voters()) == 2:
        return None
    return f"every node can be spared, but: {message}"


def only_typos_are_denied(referee, spec, faults):
    """Whatever state the cluster is in. No history draws a spec that is wrong in another way.

    A name in `drain` that is no node is a typo too, though it may stay once its node is gone (docs/moves.md).
    """
    declared = referee.intents.present.declared
    unknown = [f"spec.drain[{at}]" for at, name in enumerate(spec.get("drain", ())) if name not in declared]
    faults = [fault for fault in faults if fault.path not in unknown]
    typos = spec.get("config", {}).keys() - keys.DEFAULTS.keys()
    if typos and not faults:
        return f"{sorted(typos)} was admitted"
    return f"a valid spec was denied: {faults[0]}" if faults and not typos else None


AT_AN_EVICTION = (
    no_second_broker_down,
    a_canary_goes_first,
    quorum_holds,
    min_isr_holds,
    every_restart_is_needed,
    restarts_are_permitted,
    a_bad_revision_stops_at_one_broker,
    suspension_is_respected,
)
AT_A_NEW_FILE = (files_change_one_by_one,)
AT_A_START = (no_waiting_key_reaches_a_pod,)
AT_A_STATUS = (applied_is_true,)
AT_A_CONFIG_CHANGE = (suspension_is_respected, unread_messages_are_kept)
AT_AN_ADMISSION = (only_typos_are_denied,)
AT_A_STALLED_ROLL = (waits_only_if_unsafe,)


def shortfall(referee, intent, ran, overtaken=frozenset()):
    """The first thing that some broker does not run as this intent has it."""
    ignored = intent.spec.get("drift", {}).get("ignore", ())
    for name, declared in intent.declared.items():
        if name not in ran:
            return f"{name} is not up"
        running, process = ran[name]
        if process.on_our_file and process.template != intent.templates[name]:
            return f"{name} has an old template"
        flags = {key for key in process.static if process.static[key] != process.file.get(key)}
        free = referee.strays | overtaken | flags
        defaults = {k: v for k, v in _defaults(referee).items() if k not in free and process.on_our_file}
        for key, value in (defaults | declared).items():
            counts = key in keys.DEFAULTS and not any(fnmatch(key, glob) for glob in ignored)
            if counts and running[key] != value and not _stalls_its_override(referee, intent, key, value):
                return f"{name} runs {key}={running[key]}, not {value}"
    return None


def reasons_to_restart(referee, sent_by, name):
    """The intents that this working broker falls short of, and has not been restarted for.

    The voters may change after its restart for the same edit, which takes another (docs/quorum.md).
    """
    process = referee.kafka.processes[name]
    has_lost_its_voters = quorum_invariants.knows_too_few_voters(referee, process)
    return [
        intent
        for intent in referee.intents.since(sent_by.began)
        if name in intent.declared
        and (has_lost_its_voters or (name, intent.revision) not in referee.restarted_for)
        and _needs_restart(referee, intent, process)
    ]


def _defaults(referee):
    """Kafka's, and our min ISR, which goes by the number of brokers at first boot (docs/kafka.md)."""
    first = next(
        intent for intent in referee.intents.all if len(intent.stateful_sets) == len(intent.spec["pools"])
    )
    return keys.DEFAULTS | {keys.MIN_ISR: "2" if sum(map(_is_broker, first.declared)) >= 3 else "1"}


def _stalls_its_override(referee, intent, key, value):
    # A hold is checked again once in each drift interval (docs/discards.md).
    if key == keys.RETENTION and clock.now() <= referee.consumer_lags_until + _DRIFT_INTERVAL:
        # An override reports the hold of a key that was dropped from it, too.
        setters = {
            override["name"]
            for past in referee.intents.all
            for override in past.overrides
            if key in override["config"]
        }
        if any(override["name"] in setters for override in intent.overrides):
            return True
    configs = (override["config"] for override in intent.overrides)
    return key in referee.turned_down and any(keys.text(config.get(key)) == value for config in configs)


def _retention(*layers):
    """The first layer that has the key wins."""
    value = next(layer[keys.RETENTION] for layer in (*layers, keys.DEFAULTS) if keys.RETENTION in layer)
    return math.inf if value == "-1" else int(value)


def _needs_restart(referee, intent, process):
    values, template, request = intent.at_start(process.name)
    if (values, template) != (keys.restart_part(process.static), process.template):
        return True
    listens_as_voter = "CONTROLLER" in process.static["listeners"]
    if referee.kafka.directories is None:
        has_old_voters = process.voters != referee.kafka.voters()
    else:
        is_to_move = process.voters and intent.spec.get("features", {}).get("kraft.version")
        has_old_voters = is_to_move or quorum_invariants.knows_too_few_voters(referee, process)
    if has_old_voters or process.is_controller != listens_as_voter:
        return True
    kept = intent.declared[process.name].keys()
    if referee.failing:  # only then may one have been taken back
        kept &= {*referee.kafka.shared, *referee.kafka.own[process.id]}
    if (process.static.keys() - kept) & set(keys.EMPTY_BY_DEFAULT):
        return True
    # A pod that was replaced by someone else after a request has not been restarted by us.
    asked = [
        intent.revision for intent in referee.intents.all if request and intent.restart_request == request
    ]
    return bool(asked) and not any(
        name == process.name and revision >= asked[0] for name, revision in referee.restarted_for
    )


def _known_to_be_down(referee, sent_by):
    intents = referee.intents.since(sent_by.began)
    expected = set.intersection(*(set(intent.declared) for intent in intents))
    return {
        name
        for name in expected - referee.well
        if name in referee.down_by_us or referee.last_well[name] < sent_by.began
    }


def _was_well(referee, sent_by, name):
    """Not a process that the pass saw while it was still catching up."""
    if name not in referee.well:
        return False
    was_seen = name in sent_by.ran and sent_by.ran[name][1] is referee.kafka.processes[name]
    return not (was_seen and referee.well_since[name] > sent_by.began)


def _rack_mates_evicted(referee, sent_by, name):
    return [other for other in referee.batch_of(sent_by) if _may_go_together(referee, sent_by, name, other)]


def _may_go_together(referee, sent_by, *nodes):
    by_rack = any(
        intent.spec["rollout"].get("by") == "Rack" for intent in referee.intents.since(sent_by.began)
    )
    last_runs = {process.name: process for process in referee.launches}
    racks = {last_runs[name].static.get("broker.rack") if name in last_runs else None for name in nodes}
    return by_rack and len(racks) == 1 and None not in racks


def _may_interrupt(referee, sent_by):
    intents = referee.intents.since(sent_by.began)
    return any(intent.spec["rollout"].get("whenUnsafe") == "Proceed" for intent in intents)


def _is_broker(name):
    return not name.startswith("quorum")


def _fell_meanwhile(referee, sent_by, victim):
    fallen = {name for name, moment in referee.last_well.items() if moment >= sent_by.began}
    return bool(fallen - referee.well - referee.down_by_us - {victim})


def was_failing(referee, sent_by, name):
    until = referee.failing.get(name, -1)
    return until is None or until >= sent_by.began


def _permits(referee, intent, name, since):
    return intent.allows_restarts(since, clock.now()) and referee.intents.approves(intent, name)


def _is_bad(referee, intent, name):
    declared = intent.declared.get(name, {})
    bad = (keys.HANGS, keys.CRASHES, keys.STAYS_FENCED) if _is_broker(name) else (keys.HANGS,)
    return any(keys.has(declared, setting) for setting in bad)


def _was_on_our_file(referee, nodes):
    return any(process.on_our_file and process.name in nodes for process in referee.launches)
