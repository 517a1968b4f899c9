"""Chooses the sensitive live values in a broker's file.

They go together with restart keys, as a password does with the keystore that it opens. So the file keeps the
values that its broker runs, until a restart changes both or a rollback restores both.
"""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.brokers.live.keys import without_reverted_keys
from brokerconfig.catalog.values import Value
from brokerconfig.members.differences import sensitive_live_values
from brokerconfig.members.view import Broker, ComparedView
from brokerconfig.operations.restart.planning import RestartPlan
from brokerconfig.state.ledger import BrokerEntry, Purpose


def file_secrets(restarts: RestartPlan) -> Iterator[BrokerEntry]:
    view = restarts.view
    for broker in view.brokers:
        entry, secrets = broker.entry, _for_file(view, broker)
        filed = sensitive_live_values(view, entry.live)
        live = {key: value for key, value in entry.live.items() if key not in filed} | secrets
        is_good = broker.serving and entry.restart is None
        yield replace(entry, live=live, good_secrets=secrets if is_good else entry.good_secrets)


def _for_file(view: ComparedView, broker: Broker) -> dict[str, Value]:
    entry, restart = broker.entry, broker.entry.restart
    wanted = sensitive_live_values(view, without_reverted_keys(view, broker.wanted.live))
    purpose = restart.purpose if restart else None
    if view.cluster.engine.live.by_file or entry.good is None or purpose is Purpose.RECOVERY:
        return wanted
    if purpose is Purpose.ROLLBACK:
        return dict(entry.good_secrets)
    filed = sensitive_live_values(view, entry.live)
    if restart and restart.begun:
        return filed
    running = sensitive_live_values(view, broker.report.effective) if broker.report else filed
    if restart:
        kept = {key: value for key, value in running.items() if key not in restart.keys}
        return kept | {key: value for key, value in wanted.items() if key in restart.keys}
    return wanted if broker.crashing and view.revision not in view.ledger.failed else running
