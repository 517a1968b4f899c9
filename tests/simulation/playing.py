"""Plays a history, ends its faults, and demands that the operator then finish its work."""

from tests.simulation import clock, invariants, manifests, quorum_invariants, topic_invariants
from tests.simulation.histories import histories
from tests.simulation.kafka import keys
from tests.simulation.moves import invariants as move_invariants
from tests.simulation.webhook import Webhook
from tests.simulation.world import ViolationError, simulate

_PATIENCE = 500


def play(history):
    async def scenario(world):
        world.kafka.defaults_first = history.defaults_first
        world.has_queues = any(action in ("policy", "set_replicas") for _, action, *_ in history.steps)
        if history.beginning == "running":
            await world.boot()
        elif history.beginning == "by hand":
            await world.boot_by_hand()
        else:
            world.install()
        world.journal.writes.clear()
        for wait, action, *arguments in history.steps:
            await world.wait(wait)
            world.journal.note(f"STEP {action} {arguments}")
            webhook = Webhook(world.store)
            getattr(world, action)(*arguments)
            for spec, answer in await webhook.review():
                world.referee.on_admission(spec, answer.faults)
        await world.wait(1)
        await world.reaches(lambda: world.condition("Reconciling").get("status") == "False", within=15)
        await converges(world)
        return world

    return simulate(scenario, history.layout)


def violation(history, play=play):
    """The name of the invariant that this history breaks, and the story of it; or None."""
    try:
        play(history)
    except ViolationError as error:
        return str(error).partition(":")[0], f"{history}\n{error}"
    return None


def first_violation(series, count, histories=histories, play=play):
    """Its story; None if all these histories pass."""
    breaking = (history for history in histories(series, count) if violation(history, play))
    return next((shortest_story(history, play) for history in breaking), None)


def shortest_story(history, play=play):
    """Drops each step that the violation does not need, and keeps the times of the others."""
    invariant, story = violation(history, play)
    for index in reversed(range(len(history.steps))):
        steps = list(history.steps)
        wait, *_ = steps.pop(index)
        steps[index : index + 1] = [(wait + own, *rest) for own, *rest in steps[index : index + 1]]
        shorter = history._replace(steps=steps)
        if (found := violation(shorter, play)) and found[0] == invariant:
            history, story = shorter, found[1]
    return story


async def converges(world):
    """With the spec fixed and nothing held back, all of it is applied, and then nothing is written.

    `whenUnsafe` stays as the history left it, unless the roll rightly stalls with WouldInterrupt.

    Exceptions:
    - A revision needs one retry if something else kept a broker from starting on it, and was gone by the
      rollback: a partition of the network, two kills in a row, or a live value since removed
      (docs/failures.md).
    - So does a live value, if a node refused connections for another cause while it tried it. That looks
      just like a limit which shuts clients out (docs/kafka.md).
    - A stored value that stops a start needs a person if it has cost the quorum through which it would be
      removed, or if the ledger that said it was ours is lost (docs/failures.md).
    """
    world.journal.note("STEP the faults end")
    _end_faults(world)
    _fix_spec(world)
    if world.kafka.replication.past:
        world.make_moves_possible()
    deadline = clock.now() + _PATIENCE
    while clock.now() < deadline:
        await world.reaches(lambda: _is_done(world) or _needs_retry(world), within=20)
        _rescue(world)
        if _would_interrupt(world):
            await _accept_interruption(world)
        elif _needs_retry(world):
            world.referee.wronged = False
            world.referee.deafened.clear()
            world.retry()
        elif _is_done(world) and await world.stays_quiet(35) and _is_done(world):
            return
    world.journal.violated("converges", f"{world.reason()}: {world.message()}; {_shortfall(world)}")
    world.check()


def _would_interrupt(world):
    """Shadowed leads the status until the restart that ends it, and its message then names both stalls."""
    return world.reason() in ("Shadowed", "WouldInterrupt") and "whenUnsafe: Proceed" in world.message()


async def _accept_interruption(world):
    """The status may be older than the last change, so the stall must outlast a drift interval."""
    if not await world.reaches(lambda: not _would_interrupt(world), within=35):
        world.referee.on_stalled_roll(world.message())
        world.rollout(whenUnsafe="Proceed")


def _end_faults(world):
    world.catch_up_consumer()
    world.traps.clear()
    world.set_budget(None)
    world.kafka.intolerant.clear()
    for slowness in (world.kafka.recovery, world.kafka.catch_up, world.kafka.propagation):
        slowness.clear()


def _fix_spec(world):
    world.unset(keys.BAD)
    world.edit({"suspend": None, "drift": None})
    world.rollout(approval=None, windows=None)
    world.delete_override("risky")
    world.set_strategy("OnDelete")
    world.set_template("kafka:2" if world.image() == "kafka:2" else manifests.IMAGE)


def _rescue(world):
    world.approve_format()
    # Kafka counts a broker that is gone until somebody unregisters it (docs/upgrades.md).
    if world.reason() == "Rejected" and "only supports" in world.message():
        for id in world.kafka.features.registered.keys() - {own.id for own in world.kafka.processes.values()}:
            del world.kafka.features.registered[id]
    (key,), kafka = keys.STOPS_A_START, world.kafka
    if key in world.referee.strays or kafka.leader is None or not kafka.unfenced:
        for node_id, layer in [(None, kafka.shared), *kafka.own.items()]:
            if keys.has(layer, keys.STOPS_A_START):
                kafka.commit(node_id, {key: None})


def _is_done(world):
    return world.is_applied() and not _shortfall(world)


def _needs_retry(world):
    refusals = (f"{name} did not serve with it: connection refused" for name in world.referee.deafened)
    return world.reason() == "RolledBack" and (
        world.referee.wronged or any(refusal in world.message() for refusal in refusals)
    )


def _shortfall(world):
    ran = {name: (process.running, process) for name, process in world.kafka.processes.items()}
    of_brokers = invariants.shortfall(world.referee, world.referee.intents.present, ran)
    return (
        of_brokers
        or topic_invariants.shortfall(world.referee)
        or quorum_invariants.shortfall(world.referee)
        or move_invariants.shortfall(world.referee)
    )
