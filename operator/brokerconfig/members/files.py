"""Chooses each broker's file between restarts, and renders the ConfigMaps from the ledger."""

from collections.abc import Collection

from brokerconfig.api import names
from brokerconfig.brokers import start_delays
from brokerconfig.brokers.bootstrap import volumes
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config.layers import with_modes
from brokerconfig.config.placeholders import expand
from brokerconfig.engines import readiness_probe
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.volumes import PERMITS_FILE
from brokerconfig.members import differences, queue_starts
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import BrokerEntry, Ledger


def settle_files(draft: Draft, withheld: Collection[str]) -> None:
    for broker in draft.brokers:
        if broker.serving and broker.entry.restart is None:
            mark_good(draft, broker)
    for broker in draft.brokers:
        entry = broker.entry
        if broker.name in withheld:
            entry.file = None
        elif entry.restart:
            continue
        elif not broker.mounts or (
            broker.serving and not broker.differences.keys() - {differences.POD_TEMPLATE}
        ):
            give_wanted_file(draft, broker)
        elif broker.running_marker and (broker.serving or entry.file is None):
            entry.file, entry.identity = broker.running_marker, dict(broker.wanted.identity)
        elif entry.file is None or (entry.good is None and broker.pod is None and not draft.ledger.booted):
            give_first_file(draft, broker)


def mark_good(draft: Draft, broker: Broker) -> None:
    if broker.pod and broker.report and broker.running_marker:
        broker.entry.good = broker.running_marker
        broker.entry.good_template = broker.pod.template
        broker.entry.good_live = dict(with_modes(draft.cluster.catalog, broker.report.started, Mode.LIVE))


def give_wanted_file(draft: Draft, broker: Broker) -> None:
    broker.entry.file = draft.ledger.remember(broker.wanted.at_start)
    broker.entry.identity = dict(broker.wanted.identity)


def give_first_file(draft: Draft, broker: Broker) -> None:
    """The wanted file, except that a key which the siblings still wait for keeps their last good value."""
    values = dict(broker.wanted.at_start)
    for key, old in _waiting_keys(draft, broker).items():
        values.pop(key, None)
        if old is not None:
            values[key] = old
    whole = {**broker.wanted.live, **expand(values, broker.node), **broker.wanted.identity}
    if draft.cluster.engine.check(draft.cluster.catalog, broker.node, draft.bootstrap, whole):
        values = dict(broker.wanted.at_start)  # the siblings' old values do not fit its roles
    broker.entry.file = draft.ledger.remember(values)
    broker.entry.identity = dict(broker.wanted.identity)


def config_maps(engine: Engine, ledger: Ledger, pools: Collection[str]) -> dict[str, dict[str, str]]:
    scripts = {names.START_SCRIPT: engine.start_script(), readiness_probe.FILE: readiness_probe.script()}
    data = {pool: dict(scripts) for pool in pools}
    for pool in pools:
        if delays := start_delays.render(ledger, pool):
            data[pool][start_delays.FILE] = delays
        if permits := volumes.permits(ledger, pool):
            data[pool][PERMITS_FILE] = permits
    for name, entry in ledger.brokers.items():
        if entry.node.pool in data and (text := file_text(engine, ledger, entry)):
            data[entry.node.pool][engine.file_name(name)] = text
    return data


def file_text(engine: Engine, ledger: Ledger, entry: BrokerEntry) -> str | None:
    if entry.file is None or ledger.bootstrap is None:
        return None
    values = {**expand(ledger.records[entry.file].values, entry.node), **entry.live, **entry.identity}
    return engine.render(values | queue_starts.as_keys(entry.queues), entry.file, ledger.bootstrap)


def _waiting_keys(draft: Draft, broker: Broker) -> dict[str, Value | None]:
    established = [other for other in draft.brokers if other.entry.good and other is not broker]
    siblings = [other for other in established if other.node.pool == broker.node.pool] or established
    waits = {other.name: differences.from_record(draft, other, other.entry.good) for other in siblings}
    # A value is good once a sibling serves on it, unless another sibling has failed on it.
    enough = any if draft.revision in draft.ledger.failed else all
    old: dict[str, Value | None] = {}
    for key in sorted({key for keys in waits.values() for key in keys} - {differences.RESTART_REQUEST}):
        alike = [
            sibling
            for sibling in siblings
            if sibling.wanted.at_start.get(key) == broker.wanted.at_start.get(key)
        ]
        waiting = [other for other in alike if key in waits[other.name]]
        if waiting and enough(other in waiting for other in alike):
            old[key] = draft.ledger.records[str(waiting[0].entry.good)].values.get(key)
    return old
