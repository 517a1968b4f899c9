"""Restarts brokers that are down anyway. They need no approval or window, so a bad config can be fixed."""

from brokerconfig.api.problems import Event
from brokerconfig.catalog.keys import Key, Reach
from brokerconfig.catalog.values import Value
from brokerconfig.config import windows
from brokerconfig.members import differences, files
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.operations.restart import lifecycle, reachability
from brokerconfig.state.ledger import Purpose, RevertedLiveKey
from brokerconfig.wording import some_of


def recover(draft: Draft, broker: Broker) -> None:
    pod, entry = broker.pod, broker.entry
    if pod is None or pod.terminating:
        return
    _count_crashes(draft, broker)
    if draft.settled and broker.will_mount and entry.file is not None:
        if (keys := _keys_that_may_fix(draft, broker)) and draft.require_uncached():
            if not pod.blocked:
                files.give_wanted_file(draft, broker)
            elif entry.good is None and not entry.recovered:
                files.give_first_file(draft, broker)  # its file is not what failed, so waiting keys stay out
            elif entry.good and differences.from_record(draft, broker, entry.file):
                entry.file = entry.good  # it never started on this one, and nobody wants it any more
            lifecycle.claim(draft, broker, Purpose.RECOVERY, keys)
        elif _suspects_live_keys(broker) and draft.require_uncached() and _revert_live_keys(draft, broker):
            return  # the keys are undone on the other brokers first

    if entry.restart is None or entry.restart.begun or entry.restart.purpose is Purpose.ROLL:
        return
    if lifecycle.is_harmless_to_stop(draft, broker):
        lifecycle.evict(draft, broker)
    elif broker.serving:
        lifecycle.cancel(draft, broker)
    else:
        lifecycle.void_eviction(draft, broker)


def _keys_that_may_fix(draft: Draft, broker: Broker) -> list[str]:
    """The changes that a new pod would have and this failing pod lacks."""
    pod, entry = broker.pod, broker.entry
    if pod is None or (draft.revision in draft.ledger.failed and entry.good is not None):
        return []
    awaits_eviction = (
        entry.restart is not None and not entry.restart.begun and entry.restart.purpose is not Purpose.ROLL
    )
    template = [differences.POD_TEMPLATE] if broker.template_outdated and not awaits_eviction else []
    if pod.blocked:
        return template
    if not (pod.crashing or _hangs_on_something_new(draft, broker)):
        return []
    # A claimed ROLL has written the broker's file already, but waits for checks that the broker now fails.
    stalled_roll = (
        entry.restart.keys if entry.restart and not entry.restart.begun and not awaits_eviction else []
    )
    keys = [key for key in differences.from_record(draft, broker, entry.file) if key not in entry.shadowed]
    identity = [key for key, value in broker.wanted.identity.items() if entry.identity.get(key) != value]
    return list(dict.fromkeys([*keys, *identity, *template, *stalled_roll]))


def _hangs_on_something_new(draft: Draft, broker: Broker) -> bool:
    """Whether the broker hangs at its first boot, or on a template that it has never served on."""
    pod, entry = broker.pod, broker.entry
    if pod is None or not broker.mounts or broker.log.recovering:
        return False
    if entry.good and pod.template != entry.good_template and reachability.has_failed(draft, broker):
        return True
    if broker.log.awaits and entry.good:
        return False
    if entry.good is None and entry.recovered and not _may_be_first_boot(draft, broker):
        return False
    if entry.good and (pod.ready or pod.template == entry.good_template):
        return False
    if not lifecycle.is_harmless_to_stop(draft, broker):
        return False
    if not (entry.recovered or draft.ledger.booted) or broker.log.sought_by:
        return True
    since = pod.unready_since or pod.created
    if pod.ready and broker.report and broker.health:
        # With the ledger lost, the broker may have served until a moment ago.
        since = entry.unwell_since or draft.now
    return draft.now - since > draft.cluster.timeout


def _may_be_first_boot(draft: Draft, broker: Broker) -> bool:
    """With the ledger lost, a bad first config looks like an outage, so the restart needs permission.

    It is an outage for certain if a broker of the same pool serves on the same keys and template.
    """
    records, file = draft.ledger.records, broker.entry.file
    is_outage = any(
        other.serving
        and other.node.pool == broker.node.pool
        and other.pod
        and broker.pod
        and other.pod.template == broker.pod.template
        and other.running_marker
        and file
        and records[other.running_marker].values == records[file].values
        for other in draft.brokers
    )
    in_window = windows.next_opening(draft.cluster.spec.rollout.windows, draft.now) <= draft.now
    return not is_outage and lifecycle.is_approved(draft) and in_window


def _count_crashes(draft: Draft, broker: Broker) -> None:
    if broker.serving or broker.entry.restart or not draft.seen.health.members:
        broker.entry.first_crash = None
    elif broker.pod and broker.crashing and broker.entry.first_crash is None:
        broker.entry.first_crash = broker.pod.uid, broker.pod.restarts


def _suspects_live_keys(broker: Broker) -> bool:
    """Whether the broker crashes on the restart keys and the template that it last served on.

    It must have crashed again since it was first seen. The first crash may have had a passing cause, and the
    live keys would be blamed when the broker came up without them.
    """
    entry, pod = broker.entry, broker.pod
    if pod is None or not broker.crashing or entry.first_crash in (None, (pod.uid, pod.restarts)):
        return False
    return entry.restart is None and entry.good_live is not None and pod.template == entry.good_template


def _may_be_reverted(key: Key | None) -> bool:
    """A key is not reverted on a guess if that could delete data or change a cluster-wide guarantee."""
    return key is None or not (key.safe_at_start or key.protects_data or key.reach is Reach.CLUSTER_ONLY)


def _revert_live_keys(draft: Draft, broker: Broker) -> bool:
    """Restarts once without the live keys changed since the last start, or just those in the error."""
    entry, error = broker.entry, broker.log.error
    started_with, entry.good_live = entry.good_live or {}, None
    changed: dict[str, Value] = {
        name: value
        for name, value in broker.wanted.live.items()
        if entry.live.get(name) == value != started_with.get(name)
        and _may_be_reverted(draft.cluster.catalog.find(name))
    }
    suspects = [name for name in changed if name in error] or list(changed)
    for name in suspects:
        draft.ledger.reverted[name] = RevertedLiveKey(
            broker=broker.name,
            error=error,
            keys=suspects,
            value=changed[name],
            fallback=started_with.get(name),
        )
    if suspects:
        lifecycle.claim(draft, broker, Purpose.REVERT_LIVE_KEYS, suspects)
        message = f"{broker.name} cannot start; trying without the live change of {some_of(suspects)}"
        draft.events.append(Event("TakingBack", message, warning=True))
    return bool(suspects)
