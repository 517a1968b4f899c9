"""Keeps the ledger's bootstrap in step with a dynamic quorum, whoever has changed it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from brokerconfig.brokers.bootstrap import bootstrapping
from brokerconfig.config import merging
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.quorums import Membership
from brokerconfig.engines.volumes import PERMITS_FILE, is_hold
from brokerconfig.members.observation import Observation
from brokerconfig.operations.quorum.changes import wanted_voters
from brokerconfig.state.ledger import Ledger, Voter


def follow(cluster: Cluster, nodes: Sequence[Node], ledger: Ledger, seen: Observation) -> Ledger:
    rules, bootstrap, membership = cluster.engine.quorum, ledger.bootstrap, seen.health.membership
    if rules is None or bootstrap is None or ledger.cluster_id is None or cluster.is_external:
        return ledger
    known = {name: voter.node for name, voter in ledger.voters.items()}
    known |= {name: entry.node for name, entry in ledger.brokers.items()}
    known |= {node.name: node for node in nodes}
    running = {node: _running(cluster, node, ledger, seen) for node in known.values()}

    def with_members(bootstrap: Bootstrap, members: Iterable[str]) -> Bootstrap:
        declared = merging.declared_by_node(cluster, nodes, merging.by_precedence(cluster.layers))
        # The order of the first boot stays, so that only a change of the voters changes a file.
        places = {name: place for place, name in enumerate(dict.fromkeys([*bootstrap.members, *known]))}
        ordered = [known[name] for name in sorted(members, key=places.__getitem__)]
        is_ours = ledger.voter_change is not None
        return rules.with_members(bootstrap, ordered, declared, is_ours) if ordered else bootstrap

    if membership and membership.is_committed:
        ledger = replace(ledger, voters=_voters(ledger, known, membership))
        bootstrap = with_members(bootstrap, {*ledger.voters, *_about_to_vote(cluster, ledger, known)})
    elif seen.is_dry_run and rules.is_asked_for(cluster.features):
        bootstrap = with_members(bootstrap, known.keys() & bootstrap.members)
    if not rules.is_dynamic(bootstrap):
        return ledger
    bootstrap = rules.with_roles(bootstrap, running)
    wanted = {node.name for node in wanted_voters(cluster, nodes, bootstrap, ledger)}
    joining = wanted & {*ledger.joining, *(wanted - set(bootstrap.members))}
    if seen.is_dry_run:
        # A preview shows the restarts that follow once the voters are as the spec has them.
        staying = (known.keys() & bootstrap.members) - cluster.drain
        bootstrap = rules.with_roles(with_members(bootstrap, staying | wanted), running)
    return replace(ledger, bootstrap=bootstrap, joining=tuple(sorted(joining)))


def _voters(ledger: Ledger, known: Mapping[str, Node], membership: Membership) -> dict[str, Voter]:
    voters = {}
    for node in {node.id: node for node in known.values()}.values():
        if replica := membership.voters.get(node.id):
            earlier = ledger.voters.get(node.name)
            stays_lost = earlier and earlier.lost and earlier.directory == replica.directory
            lost = not replica.in_step and bool(stays_lost or membership.is_displaced(node.id))
            voters[node.name] = Voter(node=node, directory=replica.directory, lost=lost)
    return voters


def _about_to_vote(cluster: Cluster, ledger: Ledger, known: Mapping[str, Node]) -> list[str]:
    """The node that is being added, and those that are between their old vote and their new one."""
    change, members = ledger.voter_change, ledger.bootstrap.members if ledger.bootstrap else ()
    recovering = (name for name, entry in ledger.brokers.items() if entry.recovering and name in members)
    adding = [change.name] if change and change.adds and change.name in known else []
    return [*adding, *(name for name in recovering if name not in cluster.drain)]


def _running(cluster: Cluster, node: Node, ledger: Ledger, seen: Observation) -> Values:
    """The keys that the node runs with, or would start on."""
    if report := seen.reports.get(node.name):
        return report.started
    if entry := ledger.brokers.get(node.name):
        return entry.fixed or (entry.identity if entry.file else {})
    filed = None if is_hold(seen.files.get(PERMITS_FILE, "")) else bootstrapping.filed(cluster, node, seen)
    return filed.started if filed else {}
