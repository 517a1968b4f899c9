"""Chooses the restart keys in each broker's file."""

from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config.layers import with_modes
from brokerconfig.config.placeholders import expand
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.nodes import Values
from brokerconfig.members import differences
from brokerconfig.members.view import Broker, ClusterView, ComparedView
from brokerconfig.state.ledger import BrokerEntry


class FileChoice(Enum):
    WANTED = auto()
    FIRST = auto()
    """The wanted file, except that a key which the siblings still wait for keeps their last good value."""
    GOOD = auto()
    PRESENT = auto()


def settle_files(view: ComparedView, withheld: Collection[str]) -> ComparedView:
    """Chooses the files of the brokers that are not restarting."""
    settled = (broker for broker in view.brokers if broker.serving and not broker.entry.restart)
    view = view.with_entries(as_good(view, broker, broker.entry) for broker in settled)
    for broker in view.brokers:
        entry, running = broker.entry, broker.running_marker
        is_current = broker.serving and broker.differences.keys() <= {differences.POD_TEMPLATE}
        if broker.name in withheld:
            view = view.with_entry(replace(entry, file=None))
        elif entry.restart:
            continue
        elif is_current or not broker.mounts:
            view = with_file(view, broker, FileChoice.WANTED)
        elif running and (broker.serving or entry.file is None):
            view = view.with_entry(replace(entry, file=running, identity=broker.wanted.identity))
        elif entry.file is None or (entry.good is None and _is_yet_to_start(view, broker)):
            view = with_file(view, broker, FileChoice.FIRST)
        elif differences.has_dynamic_quorum(view):
            # A node that is down must find the present voters when it starts.
            view = view.with_entry(replace(entry, identity=broker.wanted.identity))
    return view


def _is_yet_to_start(view: ClusterView, broker: Broker) -> bool:
    """The file of a founder that waits must fit the voters that are about to be written to its volume."""
    waits = view.cluster.engine.quorum is not None and broker.log.volume is not None
    return not view.ledger.booted and (broker.pod is None or waits)


def as_good(view: ClusterView, broker: Broker, entry: BrokerEntry) -> BrokerEntry:
    """The entry, with what the broker runs now as the last state that it served on."""
    if not (broker.pod and broker.report and broker.running_marker):
        return entry
    live = with_modes(view.cluster.catalog, broker.report.started, Mode.LIVE)
    return replace(entry, good=broker.running_marker, good_template=broker.pod.template, good_live=live)


def with_file(view: ComparedView, broker: Broker, file: FileChoice) -> ComparedView:
    entry = broker.entry
    if file is FileChoice.PRESENT:
        return view
    if file is FileChoice.GOOD:
        return view.with_entry(replace(entry, file=entry.good or entry.file))
    values = _first_values(view, broker) if file is FileChoice.FIRST else broker.wanted.at_start
    ledger, marker = view.ledger.with_record(values)
    if (marker, broker.wanted.identity) != (entry.file, entry.identity):
        ledger = ledger.with_entries([replace(entry, file=marker, identity=broker.wanted.identity)])
    return view.with_ledger(ledger)


def _first_values(view: ComparedView, broker: Broker) -> Values:
    waiting = _waiting_keys(view, broker)
    values = keeping(waiting, waiting, broker.wanted.at_start)
    whole = {**broker.wanted.live, **expand(values, broker.node), **broker.wanted.identity}
    # The siblings' old values may not fit this broker's roles.
    faults = view.cluster.engine.check(view.cluster.catalog, broker.node, view.bootstrap, whole)
    return broker.wanted.at_start if faults else values


def _waiting_keys(view: ComparedView, broker: Broker) -> dict[str, Value | None]:
    established = [other for other in view.brokers if other.entry.good and other != broker]
    siblings = [other for other in established if other.node.pool == broker.node.pool] or established
    waits = {other.name: differences.from_record(view, other, other.entry.good) for other in siblings}
    # A value is good once a sibling serves on it, unless another sibling has failed on it.
    enough = any if view.revision in view.ledger.failed else all
    old: dict[str, Value | None] = {}
    for key in sorted({key for keys in waits.values() for key in keys} - {differences.RESTART_REQUEST}):
        wanted = broker.wanted.at_start.get(key)
        alike = [other for other in siblings if other.wanted.at_start.get(key) == wanted]
        waiting = [other for other in alike if key in waits[other.name]]
        if waiting and enough(other in waiting for other in alike):
            old[key] = view.ledger.records[str(waiting[0].entry.good)].values.get(key)
    return old
