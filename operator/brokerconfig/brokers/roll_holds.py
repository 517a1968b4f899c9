"""What a restart would lose besides the keys that it is for. Each of these holds the roll."""

from dataclasses import replace

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.desired import Desired
from brokerconfig.config.overrides import read_override
from brokerconfig.members.feature_levels import too_old_image
from brokerconfig.members.view import ComparedView
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.stalls import misfits
from brokerconfig.wording import some_of


def find(view: ComparedView, declared: Desired) -> Problem | None:
    too_old = next(filter(None, (too_old_image(view, broker) for broker in view.brokers)), None)
    return too_old or _misfit_queue(view, declared) or _left_out_override(view, declared)


def _left_out_override(view: ComparedView, desired: Desired) -> Problem | None:
    """An override in force can become invalid, as after a stricter release."""
    for name, outcome in desired.overrides.items():
        if outcome.in_force or outcome.is_over(view.now) or name not in view.ledger.overrides:
            continue
        layer = read_override(name, view.ledger.overrides[name], view.cluster).layer
        keys = {*layer.values, *(key for fault in layer.faults for key in fault.keys)}
        reached = (broker for broker in view.brokers if layer.reaches(broker.node))
        if lost := sorted({key for broker in reached for key in keys & broker.differences.keys()}):
            message = (
                f"BrokerOverride {name} is left out, and a restart would drop its {some_of(lost)}; "
                "correct it, or delete it"
            )
            return Problem(Reason.INVALID_CONFIG, message, frozenset())
    return None


def _misfit_queue(view: ComparedView, declared: Desired) -> Problem | None:
    """Why no broker may restart: a queue that the brokers hold now would not fit the declared keys."""
    cluster = view.cluster
    rules, version = cluster.engine.queues, cluster.catalog.version
    # An engine whose brokers report their queues checks them with its own keys, by `RestartKeys.constraints`.
    if rules.restart_keys:
        return None
    checked = []
    for broker in view.brokers:
        if not (broker.report and broker.differences):
            continue
        wanted = declared.brokers[broker.name]
        now = rules.inherited(version, broker.report.effective)
        later = rules.inherited(version, {**wanted.identity, **wanted.values})
        if now == later or (now, later) in checked:
            continue
        checked.append((now, later))
        context = QueueContext.of(cluster, [other.wanted.node for other in view.brokers])
        in_use = [policy for policy in view.seen.policies if _has_queues(policy)]
        harmed = dict(misfits(replace(context, inherited=[later]), in_use))
        for id, _ in misfits(replace(context, inherited=[now]), in_use):
            harmed.pop(id, None)
        if harmed:
            misfit = f"QueuePolicy {some_of(harmed)}: {next(iter(harmed.values()))}"
            return Problem(Reason.INVALID_CONFIG, f"the new keys do not go with {misfit}")
    return None


def _has_queues(policy: PolicyManifest) -> bool:
    status = policy.status
    owns_its_queue = status.get("partitions") and status.get("owner") == policy.id
    return bool(status.get("matchedQueues") or owns_its_queue)
