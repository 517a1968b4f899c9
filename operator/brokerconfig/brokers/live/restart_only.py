"""Live keys that a broker can take, or drop, only by restarting. That restart needs approval too."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Slot
from brokerconfig.config.layers import is_sensitive
from brokerconfig.members.view import ComparedView, Notice
from brokerconfig.state.ledger import Ledger, digest

_SOON = timedelta(seconds=0.5)


def add_to_revision(view: ComparedView, needs_restart: Collection[Slot]) -> tuple[ComparedView, list[Notice]]:
    """The ledger keeps each cause until the roll is over, so that one revision covers the whole roll."""
    wanted = {broker.name: broker.wanted.live for broker in view.brokers}
    on_our_file = {broker.name for broker in view.brokers if broker.running_marker}
    causes = {
        (name, key, digest(wanted[name].get(key)))
        for name, key in needs_restart
        # The revision already covers sensitive keys, and a move onto our file changes the pod template.
        if name in on_our_file and not is_sensitive(view.cluster.catalog, key)
    }
    any_differs = any(broker.differences for broker in view.brokers)
    if any_differs or any(broker.entry.restart or not broker.report for broker in view.brokers):
        causes.update(
            (name, key, value)
            for name, key, value in view.ledger.live_restarts
            if name in wanted and value == digest(wanted[name].get(key))
        )
    # Wake soon, so that the revision settles with the roll and not one drift interval later.
    is_ending = causes and view.ledger.has_restart() and not any_differs
    ledger = replace(view.ledger, live_restarts=tuple(sorted(causes)))
    view = replace(view, ledger=ledger, revision=whole_revision(view.revision, ledger))
    return view, [view.now + _SOON] if is_ending else []


def whole_revision(of_the_specs: str, ledger: Ledger) -> str:
    return digest([of_the_specs, ledger.live_restarts]) if ledger.live_restarts else of_the_specs
