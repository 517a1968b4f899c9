"""With `rollout.by: Rack`: which brokers may restart together, once a canary has succeeded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from brokerconfig.members import differences
from brokerconfig.members.view import ComparedBroker, ComparedView
from brokerconfig.state.ledger import Canary, Purpose, Restart

_PROBE_PATIENCE = timedelta(seconds=30)


def smallest_rack_first(view: ComparedView, candidates: Sequence[ComparedBroker]) -> list[ComparedBroker]:
    """A canary from the smallest rack costs the fewest steps."""
    return sorted(candidates, key=lambda broker: len(_rack_mates(view, broker, candidates)))


def around(
    view: ComparedView, first: ComparedBroker, candidates: Sequence[ComparedBroker]
) -> list[ComparedBroker]:
    """`first`, and as many of its rack as the cluster can spare with it."""
    batch = [first]
    for mate in _rack_mates(view, first, candidates):
        may_share = _may_share_a_step(view, first) and _may_share_a_step(view, mate)
        if may_share and view.seen.health.can_spare({broker.name for broker in (*batch, mate)}):
            batch.append(mate)
    return batch


def not_yet_ready(view: ComparedView) -> list[str]:
    """The brokers whose pods are not ready yet. A PodDisruptionBudget would split a batch because of them."""
    last = view.ledger.last_restart
    if last is None or view.now - last > _PROBE_PATIENCE:
        return []
    pods = (broker.pod for broker in view.brokers if broker.pod)
    return [pod.name for pod in pods if pod.held_unready or not pod.ready]


def with_canary(view: ComparedView, broker: ComparedBroker, restart: Restart) -> Mapping[str, Canary]:
    """The canaries after this restart has succeeded."""
    if not (_is_by_rack(view) and restart.purpose is Purpose.ROLL and restart.revision == view.revision):
        return view.ledger.canaries
    brought = tuple(key for key in restart.keys if key not in broker.differences)
    return {**view.ledger.canaries, broker.name: Canary(revision=restart.revision, keys=brought)}


def without_old_canaries(view: ComparedView, is_rolling: bool) -> ComparedView:
    """Canaries count for one roll. A revision that returns or is retried needs a new canary."""
    goes_on = is_rolling and view.revision not in view.ledger.failed
    canaries = view.ledger.canaries.items()
    kept = {name: canary for name, canary in canaries if goes_on and canary.revision == view.revision}
    return view.with_ledger(replace(view.ledger, canaries=kept))


def _is_by_rack(view: ComparedView) -> bool:
    return view.cluster.spec.rollout.by == "Rack"


def _rack(view: ComparedView, broker: ComparedBroker) -> object:
    """The rack that the broker runs with, because its replicas were placed by that rack."""
    key = view.cluster.engine.rack_key
    return broker.report.effective.get(key) if key and broker.report and _is_by_rack(view) else None


def _rack_mates(
    view: ComparedView, broker: ComparedBroker, candidates: Sequence[ComparedBroker]
) -> list[ComparedBroker]:
    rack = _rack(view, broker)
    return [other for other in candidates if rack and other != broker and _rack(view, other) == rack]


def _may_share_a_step(view: ComparedView, broker: ComparedBroker) -> bool:
    # A waived obstacle or a planned handover assumes that only one broker is down.
    if broker.health is None or broker.health.obstacle or broker.health.handover:
        return False
    return all(_was_tried(view, broker, key) for key in broker.restart_keys)


def _was_tried(view: ComparedView, broker: ComparedBroker, key: str) -> bool:
    """A node of another role may never read the key, and another pool may have another value."""
    return any(
        key in canary.keys
        and set(broker.node.roles) <= set(other.node.roles)
        and _wanted(other, key) == _wanted(broker, key)
        for other in view.brokers
        if (canary := view.ledger.canaries.get(other.name))
    )


def _wanted(broker: ComparedBroker, key: str) -> object:
    return broker.template.containers if key == differences.POD_TEMPLATE else broker.wanted.at_start.get(key)
