"""Live keys that a broker can take, or drop, only by restarting. That restart needs approval too."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import is_sensitive
from brokerconfig.config.merging import Wanted
from brokerconfig.engines.live import LiveGoal
from brokerconfig.engines.nodes import Bootstrap, Values
from brokerconfig.members import differences
from brokerconfig.members.view import ComparedView, Notice
from brokerconfig.state.ledger import Ledger, digest

_SOON = timedelta(seconds=0.5)
_ASSIGNED = re.compile(r"^([\w.-]+) ?=", re.MULTILINE)


def foresee(cluster: Cluster, bootstrap: Bootstrap, started: Values, wanted: Wanted) -> frozenset[str]:
    """The live keys that would need a restart on a broker that started on these values."""
    catalog, name = cluster.catalog, wanted.node.name
    text = cluster.engine.render(started, "0", bootstrap)
    report = cluster.engine.read_file(catalog, text)
    if report is None:
        return frozenset()
    report = replace(report, hidden=added_keys(catalog, text, started))
    awaited = frozenset(differences.between(catalog, started, wanted.values))
    goal = LiveGoal(catalog, {name: wanted.live}, {}, {name: report}, awaiting_restart={name: awaited})
    return report.needs_restart | {key for _, key in cluster.engine.live.plan(goal).needs_restart}


def added_keys(catalog: Catalog, text: str, values: Values) -> frozenset[str]:
    """The keys that an engine adds to a file. The process has them, but does not report them."""
    return frozenset(name for name in _ASSIGNED.findall(text) if name not in values and catalog.find(name))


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
    if any(broker.differences or broker.entry.restart or not broker.report for broker in view.brokers):
        causes.update(
            (name, key, value)
            for name, key, value in view.ledger.live_restarts
            if name in wanted and value == digest(wanted[name].get(key))
        )
    # Wake soon, so that the revision settles with the roll and not one drift interval later.
    is_ending = (
        causes and view.ledger.has_restart() and not any(broker.differences for broker in view.brokers)
    )
    ledger = replace(view.ledger, live_restarts=tuple(sorted(causes)))
    view = replace(view, ledger=ledger, revision=whole_revision(view.revision, ledger))
    return view, [view.now + _SOON] if is_ending else []


def whole_revision(of_the_specs: str, ledger: Ledger) -> str:
    return digest([of_the_specs, ledger.live_restarts]) if ledger.live_restarts else of_the_specs
