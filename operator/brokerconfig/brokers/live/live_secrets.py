"""Chooses the sensitive live values in a broker's file.

They go together with restart keys, as a password does with the keystore that it opens. So the file keeps the
values that its broker runs, until a restart changes both or a rollback restores both.
"""

from brokerconfig.brokers.live.keys import without_reverted_keys
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config.layers import is_sensitive, with_modes
from brokerconfig.engines.nodes import Values
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import Purpose


def file_live_secrets(draft: Draft) -> None:
    """Call once the restarts of this pass are decided."""
    for broker in draft.brokers:
        entry, secrets = broker.entry, _for_file(draft, broker)
        filed = _sensitive(draft, entry.live)
        entry.live = {key: value for key, value in entry.live.items() if key not in filed} | secrets
        if broker.serving and entry.restart is None:
            entry.good_secrets = secrets


def differ_from_good(draft: Draft, broker: Broker) -> bool:
    return _sensitive(draft, broker.entry.live) != broker.entry.good_secrets


def _for_file(draft: Draft, broker: Broker) -> dict[str, Value]:
    entry, restart = broker.entry, broker.entry.restart
    wanted = _sensitive(draft, without_reverted_keys(draft, broker.wanted.live))
    if (
        draft.cluster.engine.live_by_file
        or entry.good is None
        or (restart and restart.purpose is Purpose.RECOVERY)
    ):
        return wanted
    if restart and restart.purpose is Purpose.ROLLBACK:
        return dict(entry.good_secrets)
    filed = _sensitive(draft, entry.live)
    if restart and restart.begun:
        return filed
    running = _sensitive(draft, broker.report.effective) if broker.report else filed
    if restart:
        kept = {key: value for key, value in running.items() if key not in restart.keys}
        return kept | {key: value for key, value in wanted.items() if key in restart.keys}
    return wanted if broker.crashing and draft.revision not in draft.ledger.failed else running


def _sensitive(draft: Draft, values: Values) -> dict[str, Value]:
    live = with_modes(draft.cluster.catalog, values, Mode.LIVE)
    return {key: value for key, value in live.items() if is_sensitive(draft.cluster.catalog, key)}
