"""A dynamic KRaft quorum (KIP-853), as far as the nodes' files and volumes go."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.kafka import BROKER, CONTROLLER, bootstrapping
from brokerconfig.engines.kafka.bootstrapping import BOOTSTRAP_SERVERS, OBSERVERS, VOTERS
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.features import KRAFT_VERSION
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.quorums import QuorumRules

_FIRST_LISTENER = "listener"
_AUTO_JOIN = "controller.quorum.auto.join.enable"
_POD_ADDRESS = re.compile(r"[^.]+-\d+\.[^.]+\.[^.]+\.svc:\d+")


class KRaftQuorum(QuorumRules):
    how_to_ask = bootstrapping.HOW_TO_ASK

    def is_asked_for(self, features: Mapping[str, int]) -> bool | None:
        return features[KRAFT_VERSION] > 0 if KRAFT_VERSION in features else None

    def is_dynamic(self, bootstrap: Bootstrap) -> bool:
        return bootstrapping.is_dynamic(bootstrap)

    def found(self, static: Bootstrap, declared: Mapping[Node, Values]) -> Bootstrap:
        dynamic = bootstrapping.as_dynamic(static)
        names = (_first_listener(values) for node, values in declared.items() if node.name in static.members)
        return replace(dynamic, facts={**dynamic.facts, _FIRST_LISTENER: next(names, "")})

    def founders(self, bootstrap: Bootstrap, nodes: Sequence[Node]) -> str:
        by_name = {node.name: node for node in nodes}
        servers = addresses.items(bootstrap.facts[BOOTSTRAP_SERVERS])
        if not by_name.keys() >= set(bootstrap.members):
            return ""  # a founder's pool has gone, which the status reports
        founders = zip((by_name[name] for name in bootstrap.members), servers, strict=True)
        return ",".join(
            f"{node.id}@{server}:{self.first_directory(bootstrap, node)}" for node, server in founders
        )

    def first_directory(self, bootstrap: Bootstrap, node: Node) -> str:
        # Derived, so that it is known even when the ledger is lost together with the volume.
        return bootstrapping.uuid_from(f"{bootstrap.cluster_id}/{node.id}")

    def check_founder(self, node: Node, bootstrap: Bootstrap, values: Values) -> list[Finding]:
        first = bootstrap.facts.get(_FIRST_LISTENER)
        if not first or node.name not in bootstrap.members or first == _first_listener(values):
            return []
        message = (
            f"the first voters know each other by the listener {first}; keep it first in "
            "controller.listener.names until the cluster runs, or start over with empty volumes"
        )
        return [finding(message, "controller.listener.names")]

    def can_vote(self, node: Node, bootstrap: Bootstrap) -> bool:
        return CONTROLLER in bootstrapping.roles_of(node, bootstrap)

    def with_members(
        self, bootstrap: Bootstrap, members: Sequence[Node], declared: Mapping[Node, Values], is_ours: bool
    ) -> Bootstrap:
        bootstrap = bootstrapping.as_dynamic(bootstrap)
        servers = addresses.items(bootstrap.facts[BOOTSTRAP_SERVERS])
        names = tuple(node.name for node in members)
        if not (is_ours or names != bootstrap.members or all(map(_POD_ADDRESS.fullmatch, servers))):
            return bootstrap
        known = {_pod_of(server): server for server in servers}

        def address(node: Node) -> str:
            values = declared.get(node)
            # A port that is in a listener's name is filled in for each file.
            if values is None or addresses.quorum_port(values):
                return f"{node.fqdn}:{servers[0].rpartition(':')[2]}"
            return f"{node.fqdn}:{bootstrapping.controller_port(values)}"

        wanted = tuple(known.get(node.name) or address(node) for node in members)
        facts = {**bootstrap.facts, BOOTSTRAP_SERVERS: servers if set(wanted) == set(servers) else wanted}
        return replace(bootstrap, members=names, facts=facts)

    def with_roles(self, bootstrap: Bootstrap, running: Mapping[Node, Values]) -> Bootstrap:
        observers = sorted(
            node.name
            for node, values in running.items()
            if BROKER in node.roles and node.name not in bootstrap.members
            if CONTROLLER in addresses.items(values.get("process.roles"))
        )
        facts = {key: value for key, value in bootstrap.facts.items() if key != OBSERVERS}
        return replace(bootstrap, facts=facts | ({OBSERVERS: tuple(observers)} if observers else {}))

    def static_keys(self, identity: Values, started: Values) -> Values:
        return {BOOTSTRAP_SERVERS: identity[BOOTSTRAP_SERVERS]} if started.get(VOTERS) else {}

    def stale_keys(self, node: Node, bootstrap: Bootstrap, identity: Values, started: Values) -> Values:
        # A voter finds the others in its log. Any other node asks only the servers that it started with.
        if BROKER not in node.roles or node.name in bootstrap.members:
            return {}
        servers = addresses.items(started.get(BOOTSTRAP_SERVERS) or started.get(VOTERS))
        known = set(map(_pod_of, servers)).intersection(bootstrap.members)
        may_be_down = (len(bootstrap.members) - 1) // 2
        is_enough = len(known) > may_be_down or servers == identity[BOOTSTRAP_SERVERS]
        return {} if is_enough else {BOOTSTRAP_SERVERS: identity[BOOTSTRAP_SERVERS]}

    def rejoins_by(self, values: Values) -> str:
        return _AUTO_JOIN if values.get(_AUTO_JOIN) is True else ""


def _first_listener(values: Values) -> str:
    return next(iter(addresses.controller_names(values)), "")


def _pod_of(server: str) -> str:
    return server.rpartition("@")[2].rpartition(":")[0].partition(".")[0]
