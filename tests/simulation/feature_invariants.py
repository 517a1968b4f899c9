"""What must always hold of feature levels. They are judged as those of invariants.py are."""

from tests.simulation import clock
from tests.simulation.kafka import features, keys

_NUMBERS = {"4.0": 25, "4.3": 30}


def only_named_levels_are_raised(referee, sent_by, levels):
    named = any(levels.items() <= _asked(intent).items() for intent in referee.intents.since(sent_by.began))
    return None if named else f"nobody asked for {levels}"


def levels_are_validated_first(referee, sent_by, levels):
    validated = any(by is sent_by and asked == levels for by, asked in referee.kafka.features.validated)
    return None if validated else f"{levels} were not validated"


def raises_are_permitted(referee, sent_by, levels):
    """With an approval that was given for these levels, in a window, and unless suspended."""
    for intent in referee.intents.since(sent_by.began):
        given = next(other for other in referee.intents.all if other.approval() == intent.approval())
        earlier = referee.intents.all[: referee.intents.all.index(given) + 1]
        is_approved = not intent.is_manual() or any(_asked(other) == _asked(intent) for other in earlier)
        if is_approved and intent.allows_restarts(sent_by.began, clock.now()):
            return None
    return f"{levels} were held"


def levels_wait_for_the_roll(referee, sent_by, levels):
    """When the pass asked, every node was up, on its pod template and its restart keys.

    Exception: a node on a file of its own, or with a flag, is not restarted for a key (docs/failures.md).
    """

    def is_rolled(intent, name):
        if name not in sent_by.ran:
            return False
        process, (values, template, _) = sent_by.ran[name][1], intent.at_start(name)
        has_keys = values in (keys.restart_part(process.file), keys.restart_part(process.static))
        return process.template == template and (has_keys or not process.on_our_file)

    intents = referee.intents.since(sent_by.began)
    if any(all(is_rolled(intent, name) for name in intent.declared) for intent in intents):
        return None
    return f"{levels} were raised before the roll was over"


def no_restart_into_an_old_image(referee, sent_by, name):
    workload = name.rpartition("-")[0]
    templates = (
        intent.stateful_sets[workload]["spec"]["template"] for intent in referee.intents.since(sent_by.began)
    )
    if any(referee.kafka.features.can_run(own["spec"]["containers"][0]["image"]) for own in templates):
        return None
    return f"{name} was evicted for an image that cannot run on {referee.kafka.features.finalized}"


def applied_levels_are_in_force(referee, sent_by, status):
    applied = any((found["type"], found["status"]) == ("Applied", "True") for found in status["conditions"])
    intent = next(found for found in referee.intents.all if found.generation == status["observedGeneration"])
    if applied and not features.covers(referee.kafka.features.in_force(), _asked(intent)):
        return f"{_asked(intent)} are not in force"
    return None


AT_A_RAISE = (
    only_named_levels_are_raised,
    levels_are_validated_first,
    raises_are_permitted,
    levels_wait_for_the_roll,
)
AT_AN_EVICTION = (no_restart_into_an_old_image,)
AT_A_STATUS = (applied_levels_are_in_force,)


def _asked(intent):
    return {name: _NUMBERS.get(level, level) for name, level in intent.spec.get("features", {}).items()}
