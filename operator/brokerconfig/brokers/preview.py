"""What an edit will do, in the lines that `kubectl apply` shows."""

from collections.abc import Iterator
from datetime import datetime

from brokerconfig.brokers import discards
from brokerconfig.brokers.live import restart_only
from brokerconfig.brokers.live.trials.changes import is_harmless, is_tried
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, show
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import mode_of
from brokerconfig.config.merging import Wanted
from brokerconfig.config.placeholders import expand
from brokerconfig.config.running import as_running, edited_keys
from brokerconfig.discards import holds
from brokerconfig.engines.nodes import Values
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import counted, some_of

TRIAL = "trial: "


def describe_edit(
    cluster: Cluster, before: Desired, after: Desired, ledger: Ledger, now: datetime
) -> list[str]:
    counts: dict[str, int] = {}
    runs = as_running(cluster.catalog, before, ledger)
    for name, wanted in after.brokers.items():
        if name in before.brokers:
            for line in _changes(cluster, after, before.brokers[name], runs.brokers[name], wanted, ledger):
                counts[line] = counts.get(line, 0) + 1
    quotas = (
        (slot, before.quotas.get(slot), after.quotas.get(slot))
        for slot in sorted({*before.quotas, *after.quotas})
    )
    return [
        *_discards(cluster, before, runs, after, ledger, now),
        *sorted(line for line in counts if line.startswith(TRIAL)),
        *(
            f"{line} ({counted(count, 'broker')})"
            for line, count in sorted(counts.items())
            if not line.startswith(TRIAL)
        ),
        *(
            f"live: {key} {show(old)} -> {show(new)} ({client})"
            for (client, key), old, new in quotas
            if old != new
        ),
    ]


def _changes(
    cluster: Cluster, desired: Desired, before: Wanted, runs: Wanted, after: Wanted, ledger: Ledger
) -> Iterator[str]:
    catalog, entry = cluster.catalog, ledger.brokers.get(after.node.name)
    # An earlier edit may still wait for its restart, so a restart is judged against what runs.
    running: Values = ledger.records[entry.good].values if entry and entry.good else before.at_start
    live = before.live if entry is None or entry.good_live is None else entry.good_live
    started = {**expand(running, after.node), **live, **before.identity}
    changed = edited_keys(catalog, before.values, after.values)
    live_keys = {key for key in changed if mode_of(catalog, key) is Mode.LIVE}
    needs_restart = (
        restart_only.foresee(cluster, desired.bootstrap, started, after) if live_keys else frozenset()
    )
    for key in changed:
        old, new = catalog.effective(key, runs.values), catalog.effective(key, after.values)
        if key in live_keys - needs_restart and old == new:
            yield f"no change: {key} goes back to the value that is running"
        elif key in live_keys - needs_restart:
            yield from _trial(cluster, desired, after, key, old, new)
            yield f"live: {_change(catalog, key, old, new)}"
        elif (old := catalog.effective(key, started)) == new:
            yield f"no restart: {key} goes back to the value that is running"
            continue
        else:
            sides = (started, after.live) if key in live_keys else (running, after.at_start)
            change = _change(catalog, key, *(catalog.effective(key, side) for side in sides))
            yield f"needs our file mounted: {change}" if entry and entry.foreign else f"restart: {change}"


def _trial(
    cluster: Cluster, desired: Desired, wanted: Wanted, name: str, old: Value | None, new: Value | None
) -> Iterator[str]:
    key = cluster.catalog.find(name)
    if key is None or new is None or not is_tried(key) or is_harmless(key, old, new):
        return
    addresses = {other.node: "" for other in desired.brokers.values()}
    if not cluster.engine.live.check(wanted.node, name, wanted.values, addresses):
        where = "one broker at a time" if key.each_broker_tries else "one broker first"
        yield f"{TRIAL}{name} is tried on {where}, and is taken back if that broker stops serving"


def _discards(
    cluster: Cluster, before: Desired, runs: Desired, after: Desired, ledger: Ledger, now: datetime
) -> Iterator[str]:
    edited = {
        key
        for name in before.brokers.keys() & after.brokers.keys()
        for key in edited_keys(cluster.catalog, before.brokers[name].values, after.brokers[name].values)
    }
    for proposal in discards.foresee(cluster, runs, after, ledger, now):
        if proposal.keys.isdisjoint(edited):
            continue
        resource, annotation = discards.reporter_of(cluster, after, proposal)
        yield (
            f"may discard data by {some_of(dict.fromkeys(map(str, proposal.changes)), 3)}; "
            f"{holds.forewarning([proposal], resource, annotation)}"
        )


def _change(catalog: Catalog, name: str, old: Value | None, new: Value | None) -> str:
    key = catalog.find(name)
    # A key that we do not know may hold a secret.
    return catalog.show_change(name, old, new) if key and not key.sensitive else f"{name} changes"
