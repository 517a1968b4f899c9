"""Restarts brokers that are down anyway. They need no approval or window, so a bad config can be fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Key
from brokerconfig.members import differences
from brokerconfig.members.feature_levels import too_old_image
from brokerconfig.members.files import FileChoice
from brokerconfig.members.view import ComparedBroker, ComparedView, NeedsUncached
from brokerconfig.operations import gates
from brokerconfig.operations.restart import reachability, safety
from brokerconfig.operations.restart.signals import Cancel, Claim, Evict, Postpone, RevertLiveKeys, RuleResult
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import BrokerEntry, Purpose, RevertedLiveKey


def note_first_crash(view: ComparedView, broker: ComparedBroker) -> BrokerEntry:
    pod, entry = broker.active_pod, broker.entry
    if pod is None:
        return entry
    if broker.serving or entry.restart or not view.seen.health.members:
        return replace(entry, first_crash=None)
    return replace(entry, first_crash=entry.first_crash or (pod.uid, pod.restarts)) if pod.crashing else entry


def recover(view: ComparedView, broker: ComparedBroker) -> Iterator[RuleResult]:
    """Claims a failing broker, and evicts a broker that is claimed for anything but a roll."""
    pod, pending = broker.active_pod, broker.pending_restart
    # Its present pod may yet come up. The next one cannot.
    if pod is None or too_old_image(view, broker):
        return
    may_claim = not view.awaited and broker.will_mount and broker.entry.file is not None
    if may_claim and (keys := _keys_that_may_fix(view, broker, pod)):
        yield from (NeedsUncached(), Claim(Purpose.RECOVERY, tuple(keys), _file_for(view, broker, pod)))
    elif may_claim and _may_crash_on_live_keys(broker):
        # The keys are undone on the other brokers first, so the eviction waits for the next pass.
        yield from (NeedsUncached(), RevertLiveKeys(_suspect_live_keys(view, broker)))
        return
    elif pending is None or pending.purpose is Purpose.ROLL:
        return
    yield Evict() if safety.is_harmless_to_stop(view, broker) else Cancel() if broker.serving else Postpone()


def _file_for(view: ComparedView, broker: ComparedBroker, pod: Pod) -> FileChoice:
    entry = broker.entry
    if not pod.blocked:
        return FileChoice.WANTED
    if entry.good is None and not entry.recovered:
        return FileChoice.FIRST  # its file is not what failed, so waiting keys stay out
    if entry.good and differences.from_record(view, broker, entry.file):
        return FileChoice.GOOD  # it never started on this one, and nobody wants it any more
    return FileChoice.PRESENT


def _keys_that_may_fix(view: ComparedView, broker: ComparedBroker, pod: Pod) -> Sequence[str]:
    """The changes that a new pod would have and this failing pod lacks."""
    entry, pending = broker.entry, broker.pending_restart
    if view.revision in view.ledger.failed and entry.good is not None:
        return []
    awaits_eviction = pending is not None and pending.purpose is not Purpose.ROLL
    template = [differences.POD_TEMPLATE] if broker.template_outdated and not awaits_eviction else []
    if pod.blocked:
        return template
    if not (pod.crashing or _hangs_on_something_new(view, broker, pod)):
        return []
    # A claimed ROLL has written the broker's file already, but waits for checks that the broker now fails.
    stalled_roll = pending.keys if pending and not awaits_eviction else ()
    keys = [key for key in differences.from_record(view, broker, entry.file) if key not in entry.shadowed]
    identity = [key for key, value in broker.wanted.identity.items() if entry.identity.get(key) != value]
    return list(dict.fromkeys([*keys, *identity, *template, *stalled_roll]))


def _hangs_on_something_new(view: ComparedView, broker: ComparedBroker, pod: Pod) -> bool:
    """Whether the broker hangs at its first boot, or on a template that it has never served on."""
    entry = broker.entry
    if not broker.mounts or broker.log.loading:
        return False
    if entry.good and pod.template != entry.good_template and reachability.has_failed(view, broker):
        return True
    if broker.log.awaits and entry.good:
        return False
    if broker.report and view.ledger.moves and view.ledger.moves.copies_to(broker.node.id):
        return False  # it lags because of the move
    if entry.good is None and entry.recovered and not _may_be_first_boot(view, broker, pod):
        return False
    if entry.good and (pod.ready or pod.template == entry.good_template):
        return False
    if not safety.is_harmless_to_stop(view, broker):
        return False
    if not (entry.recovered or view.ledger.booted) or broker.log.sought_by:
        return True
    since = pod.unready_since or pod.created
    if pod.ready and broker.report and broker.health:
        # With the ledger lost, the broker may have served until a moment ago.
        since = entry.unwell_since or view.now
    return view.now - since > view.cluster.timeout


def _may_be_first_boot(view: ComparedView, broker: ComparedBroker, pod: Pod) -> bool:
    """With the ledger lost, a bad first config looks like an outage, so the restart needs permission.

    It is an outage for certain if a broker of the same pool serves on the same keys and template.
    """
    records, file = view.ledger.records, broker.entry.file
    siblings = (other for other in view.brokers if other.serving and other.node.pool == broker.node.pool)
    markers = (other.running_marker for other in siblings if other.pod and other.pod.template == pod.template)
    is_outage = file and any(records[marker].values == records[file].values for marker in markers if marker)
    return not is_outage and not gates.held(view, "restart")


def _may_crash_on_live_keys(broker: ComparedBroker) -> bool:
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
    return key is None or not (key.safe_at_start or key.protects_data or key.cluster_wide)


def _suspect_live_keys(view: ComparedView, broker: ComparedBroker) -> dict[str, RevertedLiveKey]:
    """The live keys changed since the last start, or just those in the error."""
    error, started_with = broker.log.error, broker.entry.good_live or {}
    changed = {
        name: value
        for name, value in broker.wanted.live.items()
        if broker.entry.live.get(name) == value != started_with.get(name)
        and _may_be_reverted(view.cluster.catalog.find(name))
    }
    keys = tuple(name for name in changed if name in error) or tuple(changed)
    return {
        name: RevertedLiveKey(
            broker=broker.name, error=error, keys=keys, value=changed[name], fallback=started_with.get(name)
        )
        for name in keys
    }
