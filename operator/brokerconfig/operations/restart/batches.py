"""With `rollout.by: Rack`: which brokers may restart together, once a canary has succeeded."""

from collections.abc import Sequence
from datetime import timedelta

from brokerconfig.members import differences
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import Canary, Purpose, Restart

_PROBE_PATIENCE = timedelta(seconds=30)


def smallest_rack_first(draft: Draft, candidates: Sequence[Broker]) -> list[Broker]:
    """A canary from the smallest rack costs the fewest steps."""
    return sorted(candidates, key=lambda broker: len(_rack_mates(draft, broker, candidates)))


def around(draft: Draft, first: Broker, candidates: Sequence[Broker]) -> list[Broker]:
    """`first`, and as many of its rack as the cluster can spare with it."""
    batch = [first]
    for mate in _rack_mates(draft, first, candidates):
        together = [*batch, mate]
        if all(_may_share_a_step(draft, broker) for broker in (first, mate)) and draft.seen.health.can_spare(
            {broker.name for broker in together}
        ):
            batch = together
    return batch


def not_yet_ready(draft: Draft) -> list[str]:
    """The brokers whose pods are not ready yet. A PodDisruptionBudget would split a batch because of them."""
    last = draft.ledger.last_restart
    if last is None or draft.now - last > _PROBE_PATIENCE:
        return []
    return [
        broker.name
        for broker in draft.brokers
        if broker.pod and (broker.pod.held_unready or not broker.pod.ready)
    ]


def record_canary(draft: Draft, broker: Broker, restart: Restart) -> None:
    if _is_by_rack(draft) and restart.purpose is Purpose.ROLL and restart.revision == draft.revision:
        brought = [key for key in restart.keys if key not in broker.differences]
        draft.ledger.canaries[broker.name] = Canary(revision=restart.revision, keys=brought)


def forget_canaries(draft: Draft, due: Sequence[Broker]) -> None:
    """Canaries count for one roll. A revision that returns or is retried needs a new canary."""
    goes_on = bool(due) and draft.revision not in draft.ledger.failed
    draft.ledger.canaries = {
        name: canary
        for name, canary in draft.ledger.canaries.items()
        if goes_on and canary.revision == draft.revision
    }


def _is_by_rack(draft: Draft) -> bool:
    return draft.cluster.spec.rollout.by == "Rack"


def _rack(draft: Draft, broker: Broker) -> object:
    """The rack that the broker runs with, because its replicas were placed by that rack."""
    key = draft.cluster.engine.rack_key
    return broker.report.effective.get(key) if key and broker.report and _is_by_rack(draft) else None


def _rack_mates(draft: Draft, broker: Broker, candidates: Sequence[Broker]) -> list[Broker]:
    rack = _rack(draft, broker)
    return (
        [candidate for candidate in candidates if candidate is not broker and _rack(draft, candidate) == rack]
        if rack
        else []
    )


def _may_share_a_step(draft: Draft, broker: Broker) -> bool:
    # A waived obstacle or a planned handover assumes that only one broker is down.
    if broker.health is None or broker.health.obstacle or broker.health.handover:
        return False
    return all(_was_tried(draft, broker, key) for key in differences.unshadowed(broker))


def _was_tried(draft: Draft, broker: Broker, key: str) -> bool:
    """A node of another role may never read the key, and another pool may have another value."""
    return any(
        key in canary.keys
        and set(broker.node.roles) <= set(other.node.roles)
        and _wanted(other, key) == _wanted(broker, key)
        for other in draft.brokers
        if (canary := draft.ledger.canaries.get(other.name))
    )


def _wanted(broker: Broker, key: str) -> object:
    return broker.template.containers if key == differences.POD_TEMPLATE else broker.wanted.at_start.get(key)
