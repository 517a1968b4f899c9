"""Client quotas: what is wanted against what the brokers hold. Quotas that others set are left alone."""

from collections.abc import Mapping

from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value
from brokerconfig.engines.live import ConfigChange
from brokerconfig.members.view import ClusterView
from brokerconfig.state.ledger import Quota
from brokerconfig.wording import some_of


def plan_quotas(
    view: ClusterView, wanted: Mapping[Slot, Value]
) -> tuple[tuple[Quota, ...], list[ConfigChange], list[Problem]]:
    ours = {(quota.client, quota.key): quota.applied for quota in view.ledger.quotas}
    slots = sorted({*wanted, *ours})
    held = view.seen.quotas
    if isinstance(held, str):
        problem = Problem(Reason.BROKER_UNREACHABLE, f"quotas cannot be read: {held}", frozenset(slots))
        return view.ledger.quotas, [], [problem] if slots else []

    drift = view.cluster.spec.drift
    config_changes, reported, kept = [], [], []
    for slot in slots:
        value, running = wanted.get(slot), held.get(slot)
        was_applied = value is not None and value in (running, ours.get(slot))
        if value is not None or running is not None:
            kept.append(Quota(client=slot[0], key=slot[1], applied=value if was_applied else None))
        if running == value or (was_applied and drift.ignores(slot[1])):
            continue
        if was_applied and drift.policy == "Report":
            reported.append(slot)
        else:
            config_changes.append(ConfigChange(*slot, value))

    pending = [(change.scope, change.key) for change in config_changes]
    problems = [
        Problem(reason, f"{verb} {some_of(f'{key} of {client}' for client, key in found)}", frozenset(found))
        for reason, verb, found in (
            (Reason.APPLYING, "applying", pending),
            (Reason.DRIFTED, "someone changed", reported),
        )
        if found
    ]
    return tuple(kept), config_changes, problems
