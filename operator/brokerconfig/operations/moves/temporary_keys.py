"""The throttles, cordons and other keys that moves need. What somebody else has set stays as it is."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from brokerconfig.catalog.values import Value, same, to_text
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Change, Moving, SetTemporaryKeys
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue, Reassignment
from brokerconfig.members.view import Broker, ComparedView
from brokerconfig.state.moves import MovePurpose, Replaced, TemporaryKeys, Transfer, items_of

K = TypeVar("K")
V = TypeVar("V")

_EVERYTHING = "*"


def plan_keys(
    view: ComparedView,
    moving: Moving,
    layout: Layout,
    recorded: TemporaryKeys,
    batch: Sequence[Transfer],
    rate: int,
    cordoned: Collection[int],
) -> tuple[TemporaryKeys, SetTemporaryKeys]:
    copies = [
        transfer for transfer in batch if not set(transfer.change.target) <= set(transfer.change.before)
    ]
    involved = {id for transfer in copies for id in (*transfer.change.before, *transfer.change.target)}
    brokers, on_brokers = dict(recorded.brokers), {}
    for broker in view.brokers:
        if broker.report and moving.role in broker.node.roles:
            id, ours = broker.node.id, recorded.brokers.get(broker.node.id, {})
            needed = dict([moving.cordon]) if id in cordoned else {}
            for key in moving.rate_keys:
                # A rate stays until the last copy, or each batch would set it anew.
                if id in involved or (copies and key in ours):
                    needed[key] = to_text(broker.report.dynamic_defaults.get(key, rate))
            brokers[id], on_brokers[id] = _plan_broker(broker, broker.report.dynamic, ours, needed)

    items, replaced, on_queues = {}, {}, {}
    needed_items = _needed_items(moving, copies)
    _keep_shared_items(moving, layout, recorded, needed_items)
    same_count = {
        transfer.change.queue for transfer in copies if transfer.purpose is not MovePurpose.REPLICAS
    }
    counts = _replica_counts(layout, same_count)
    rules, version = view.cluster.engine.queues, view.cluster.catalog.version
    inherited = [rules.inherited(version, report.effective) for report in view.seen.reports.values()]
    for queue in sorted(layout.queue_keys.keys() & {*needed_items, *recorded.items, *recorded.replaced}):
        own = layout.queue_keys[queue]
        wanted = dict(recorded.without_ours(queue, own))
        needed_keys = (
            _while_moving(moving.reassignment, inherited, counts[queue], wanted) if queue in counts else {}
        )
        in_force = {
            key: old for key, old in recorded.replaced.get(queue, {}).items() if same(own.get(key), old.value)
        }
        replaced[queue] = in_force | {key: Replaced(new, wanted.get(key)) for key, new in needed_keys.items()}
        wanted |= needed_keys
        added = {
            key: set(items_of(own, key)) - set(items_of(wanted, key)) for key in recorded.items.get(queue, ())
        }
        for key, listed in needed_items.get(queue, {}).items():
            if _EVERYTHING not in (theirs := items_of(wanted, key)):
                new = sorted(listed.difference(theirs))
                wanted[key] = (*theirs, *new)
                added.setdefault(key, set()).update(new)
        items[queue] = {key: tuple(sorted(listed)) for key, listed in added.items() if listed}
        on_queues[queue] = {
            key: wanted.get(key) for key in sorted({*wanted, *own}) if not same(wanted.get(key), own.get(key))
        }
    keys = TemporaryKeys(brokers=_filled(brokers), items=_filled(items), replaced=_filled(replaced))
    return keys, SetTemporaryKeys(_filled(on_brokers), _filled(on_queues))


def _plan_broker(
    broker: Broker, stored: Values, recorded: Mapping[str, tuple[str, ...]], needed: Mapping[str, str]
) -> tuple[dict[str, tuple[str, ...]], dict[str, str | None]]:
    """The broker's new record, and the writes."""
    record, writes = {}, {}
    for key in sorted({*recorded, *needed} - broker.wanted.live.keys()):
        running = to_text(stored[key]) if key in stored else None
        if running is not None and running not in recorded.get(key, ()):
            continue
        if values := tuple(sorted({value for value in (running, needed.get(key)) if value is not None})):
            record[key] = values
        if running != needed.get(key):
            writes[key] = needed.get(key)
    return record, writes


def _needed_items(moving: Moving, copies: Sequence[Transfer]) -> dict[str, dict[str, set[str]]]:
    needed: dict[str, dict[str, set[str]]] = {}
    for transfer in copies:
        for key, listed in moving.throttled(transfer.change).items():
            needed.setdefault(transfer.change.queue, {}).setdefault(key, set()).update(listed)
    return needed


def _keep_shared_items(
    moving: Moving, layout: Layout, recorded: TemporaryKeys, needed: dict[str, dict[str, set[str]]]
) -> None:
    """Somebody else may list the very items that we have. Those stay until that reassignment ends."""
    for found in layout.partitions if recorded.items else ():
        if found.is_moving and (ours := recorded.items.get(found.queue)):
            own = layout.queue_keys.get(found.queue, {})
            for key, listed in moving.throttled(Change(*found[:2], found.settled, found.replicas)).items():
                if shared := set(listed).intersection(ours.get(key, ()), items_of(own, key)):
                    needed.setdefault(found.queue, {}).setdefault(key, set()).update(shared)


def _replica_counts(layout: Layout, queues: Collection[str]) -> dict[str, list[int]]:
    counts: dict[str, list[int]] = {}
    for partition in layout.partitions if queues else ():
        if partition.queue in queues:
            counts.setdefault(partition.queue, []).append(len(partition.settled))
    return counts


def _while_moving(
    reassignment: Reassignment, inherited: Sequence[Values], counts: Sequence[int], own: Values
) -> Values:
    """For a change of `replicas` the queue's own plan sets these, since its policy may be changing them."""
    needed: dict[str, Value] = {}
    for values in inherited:
        needed |= reassignment.while_moving(Queue(len(counts), tuple(counts), own, values), own)
    return needed


def _filled(nested: Mapping[K, V]) -> dict[K, V]:
    return {key: inner for key, inner in nested.items() if inner}
