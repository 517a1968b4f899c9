"""What the brokers run where the earlier spec was held, refused or rolled back, as the ledger has it."""

from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import is_sensitive, is_volatile, mode_of
from brokerconfig.config.merging import Wanted
from brokerconfig.config.placeholders import expand
from brokerconfig.discards.proposals import keeping
from brokerconfig.engines.nodes import Values
from brokerconfig.state.ledger import Ledger


def as_running(catalog: Catalog, declared: Desired, ledger: Ledger) -> Desired:
    """`declared`, with each value that a broker has not taken replaced by its running value."""
    brokers = {name: _as_running(catalog, wanted, ledger) for name, wanted in declared.brokers.items()}
    return replace(declared, brokers=brokers)


def edited_keys(catalog: Catalog, before: Values, after: Values) -> list[str]:
    keys = sorted({*before, *after})
    return [key for key in keys if catalog.effective(key, before) != catalog.effective(key, after)]


def _as_running(catalog: Catalog, wanted: Wanted, ledger: Ledger) -> Wanted:
    entry = ledger.brokers.get(wanted.node.name)
    if entry is None or not (entry.good or entry.foreign):
        return wanted
    # The broker runs these keys, or is about to, whatever its file has.
    taken = set(ledger.held_for(wanted.node.name))
    taken.update(key for key, value in entry.applied.items() if wanted.live.get(key) == value)
    taken.update(key for key, trial in entry.trials.items() if trial.was_seen_running and not trial.reverted)
    # A live value enters the file once the broker has accepted it, unless it is volatile or secret.
    live = {
        key
        for key in edited_keys(catalog, entry.live, wanted.live)
        if key not in taken and not is_volatile(catalog, key) and not is_sensitive(catalog, key)
    }
    started = expand(ledger.records[entry.good].values, wanted.node) if entry.good else wanted.values
    at_start = {key for key in {*started, *wanted.values} if mode_of(catalog, key) is Mode.RESTART}
    return replace(
        wanted,
        live=keeping(live, entry.live, wanted.live),
        values=keeping(at_start, started, keeping(live, entry.live, wanted.values)),
    )
