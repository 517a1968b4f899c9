"""Checks across brokers: each has an address of its own, and old and new can talk during a roll."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.merging import Wanted
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


def shared_addresses(
    engine: Engine, brokers: Sequence[Wanted], ledger: Ledger
) -> Iterator[tuple[Wanted, Finding]]:
    """A broker may keep an address that it already serves on: refusing that would fix nothing."""
    holders: dict[tuple[str, int], dict[str, tuple[Wanted, Address]]] = defaultdict(dict)
    for wanted in brokers:
        for address in engine.peering.advertised(wanted.node, wanted.values):
            # A client in the same pod finds its own broker on the loopback address.
            if address.for_peers or not address.is_loopback:
                holders[address.name, address.port].setdefault(wanted.node.name, (wanted, address))
    for sharing in holders.values():
        for wanted, address in sharing.values() if len(sharing) > 1 else ():
            if not is_proven(engine, ledger, wanted.node, address):
                message = (
                    f"{some_of(sharing, 3)} would all advertise {address}, so what is meant for one broker "
                    f"would reach another; give each its own address in {address.key}, such as {address.fix}"
                )
                yield wanted, Finding("", message, (address.key,))


def misdialled(engine: Engine, brokers: Sequence[Wanted]) -> Iterator[tuple[Wanted, Finding]]:
    everybody = {wanted.node: wanted.values for wanted in brokers}
    for wanted in brokers:
        for finding in engine.peering.check_peers(wanted.node, wanted.values, everybody):
            yield wanted, finding


def splits(engine: Engine, brokers: Sequence[Wanted], ledger: Ledger) -> Iterator[tuple[Wanted, Finding]]:
    """The changes after which a broker could not talk to one that has not been restarted yet."""
    # Brokers with the same record and roles speak the same protocols, so two of each kind are enough.
    kinds: dict[object, list[Node]] = defaultdict(list)
    for known in ledger.brokers.values():
        kinds[known.good, known.node.roles].append(known.node)
    peers = [node for nodes in kinds.values() for node in nodes[:2]]
    for wanted in brokers:
        entry = ledger.brokers.get(wanted.node.name)
        if entry is None or entry.good is None or ledger.records[entry.good].values == wanted.at_start:
            continue
        running = _last_good(ledger, wanted.node)
        findings = (
            finding
            for peer in peers
            if peer.name != wanted.node.name and (theirs := _last_good(ledger, peer))
            # If two brokers cannot talk today, the change may be the fix.
            if not engine.peering.check_mixed(running, theirs)
            for finding in engine.peering.check_mixed(wanted.values, theirs)
        )
        if first := next(findings, None):
            yield wanted, first


def lock_outs(
    cluster: Cluster, brokers: Sequence[Wanted], ledger: Ledger
) -> Iterator[tuple[Wanted, Finding]]:
    """The changes that would require a login of clients that have had no way to use one."""
    login = cluster.engine.node_login
    for wanted in brokers:
        if login and cluster.generates_login and (running := _last_good(ledger, wanted.node)):
            yield from ((wanted, finding) for finding in login.check_lock_out(wanted.values, running))


def is_proven(engine: Engine, ledger: Ledger, node: Node, address: Address) -> bool:
    """Whether the broker has already served with that address."""
    served = engine.peering.advertised(node, _last_good(ledger, node))
    return any((old.listener, str(old)) == (address.listener, str(address)) for old in served)


def _last_good(ledger: Ledger, node: Node) -> Values:
    entry = ledger.brokers.get(node.name)
    return expand(ledger.records[entry.good].values, node) if entry and entry.good else {}
