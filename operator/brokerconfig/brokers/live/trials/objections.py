"""Says at admission which live values the operator will not even try."""

from collections.abc import Iterator

from brokerconfig.brokers.live.trials.changes import is_harmless
from brokerconfig.catalog.values import show
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.running import as_running
from brokerconfig.state.ledger import Ledger


def foresee(cluster: Cluster, before: Desired, after: Desired, ledger: Ledger) -> Iterator[str]:
    before = as_running(cluster.catalog, before, ledger)
    addresses = {wanted.node: "" for wanted in after.brokers.values()}
    for name in sorted(after.brokers.keys() & before.brokers.keys()):
        wanted = after.brokers[name]
        for key in filter(None, map(cluster.catalog.find, wanted.live)):
            old, new = cluster.catalog.effective(key.name, before.brokers[name].live), wanted.live[key.name]
            if not key.needs_canary or old == new or is_harmless(key, old, new):
                continue
            if objection := cluster.engine.live.check(wanted.node, key.name, wanted.values, addresses):
                yield f"will stall: {key.name}={show(new)} will be refused: {objection}"
