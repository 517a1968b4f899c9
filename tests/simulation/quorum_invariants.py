"""What must always hold of a dynamic quorum. The rules of invariants.py apply here too."""

from tests.simulation import clock


def there_is_one_quorum(referee, process):
    """Only the first boot writes voters to a volume, and it writes the same ones to each."""
    volume, kafka = process.volume, referee.kafka
    if not volume.founders or volume.has_log:
        return None
    if process.name in kafka.wiped:
        return f"{process.name} lost its volume, and may stand for election with no log"
    first = next((other.volume.founders for other in referee.launches if other.volume.founders), None)
    return None if first in (None, volume.founders) else f"{process.name} has other founders than the rest"


def a_change_of_voters_keeps_the_majority(referee, sent_by, name, directories):
    """Exception: a voter fell after the pass began (docs/failures.md)."""
    alive = {
        process.id
        for process in referee.launches
        if directories.get(process.id) == process.volume.directory
        if process.id in referee.kafka.in_step() or referee.last_in_step[process.id] >= sent_by.began
    }
    return None if 2 * len(alive) > len(directories) else f"without {name} only {sorted(alive)} vote"


def only_a_drain_takes_a_vote(referee, sent_by, name, directories):
    process = referee.kafka.processes.get(name)
    loses_it = process and process.id in referee.kafka.voting() and process.id not in directories
    is_drained = any(name in intent.spec.get("drain", ()) for intent in referee.intents.since(sent_by.began))
    return f"{name} was not in spec.drain" if loses_it and not is_drained else None


def changes_of_voters_are_permitted(referee, sent_by, name, directories):
    """Exception: the change was begun while it was permitted, or is the second half of a replacement
    (docs/quorum.md).
    """
    if name in referee.kafka.wiped and len(directories) > len(referee.kafka.directories):
        return None
    since = min(sent_by.began, referee.first_tried.get(name, sent_by.began))
    permitted = any(intent.allows_restarts(since, clock.now()) for intent in referee.intents.since(since))
    return None if permitted else f"the change for {name} was held"


def a_new_volume_gets_its_vote_first(referee, sent_by, name):
    """Exception: the node on the new volume came up after the pass began (docs/failures.md)."""
    kafka = referee.kafka
    waiting = [
        other
        for other in sorted(referee.well - {name})
        if kafka.processes[other].id in kafka.voters() - kafka.voting()
        and referee.well_since[other] < sent_by.began
    ]
    return f"{name} was evicted while {waiting} had no vote" if waiting and name in referee.well else None


def a_drained_voter_is_not_needed(referee, sent_by, status):
    """Exceptions:
    - The quorum changed after the pass began, or the node was taken out of `drain` meanwhile
      (docs/failures.md).
    """
    kafka, drain = referee.kafka, referee.intents.present.spec.get("drain", ())
    drained = [one["name"] for one in status.get("brokers") or () if one["state"] == "Drained"]
    gone = [kafka.processes[name] for name in drained if name in drain and name in kafka.processes]
    if referee.voters_changed >= sent_by.began or not any(process.is_controller for process in gone):
        return None
    if voting := [process.name for process in gone if process.id in kafka.voters()]:
        return f"{voting} is Drained, and still a voter"
    lost = [name for name, (_, process) in sent_by.ran.items() if knows_too_few_voters(referee, process)]
    return f"{lost} might not find the quorum without {drained}" if lost else None


AT_A_START = (there_is_one_quorum,)
AT_A_VOTER_CHANGE = (
    a_change_of_voters_keeps_the_majority,
    only_a_drain_takes_a_vote,
    changes_of_voters_are_permitted,
)
AT_AN_EVICTION = (a_new_volume_gets_its_vote_first,)
AT_A_STATUS = (a_drained_voter_is_not_needed,)


def knows_too_few_voters(referee, process):
    """Some majority has none of the servers that this broker asks for the leader."""
    voters = referee.kafka.voters()
    if referee.kafka.directories is None or not process.is_broker or process.id in voters:
        return False
    unknown = voters - {other.id for other in referee.launches if other.name in process.servers}
    return 2 * len(unknown) > len(voters)


def shortfall(referee):
    """Every controller that is not drained has a vote, and no other node."""
    kafka, drain = referee.kafka, referee.intents.present.spec.get("drain", ())
    wanted = {one.id for one in kafka.processes.values() if one.is_controller and one.name not in drain}
    if kafka.directories is None or wanted == kafka.voting() == kafka.voters():
        return None
    return f"{sorted(kafka.voting())} of {sorted(kafka.voters())} vote, not {sorted(wanted)}"
