"""A quorum whose voters can change. It knows each voter by its id and by the id of its volume's directory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.commands import Command
from brokerconfig.engines.nodes import Bootstrap, Node, Values


@dataclass(frozen=True, slots=True)
class Replica:
    """One copy of the quorum's log."""

    id: int
    directory: str
    in_step: bool


@dataclass(frozen=True, slots=True)
class Membership:
    """A dynamic quorum, as its leader sees it."""

    leader: int
    voters: Mapping[int, Replica]
    observers: Mapping[int, Replica]
    """Those that are in step."""
    is_committed: bool = True
    """A majority has the leader's whole log, so no election can undo this set of voters."""

    def is_displaced(self, node_id: int) -> bool:
        """The node follows from a new volume, while its vote is still with the old one."""
        voter = self.voters.get(node_id)
        return voter is not None and not voter.in_step and node_id in self.observers


@dataclass(frozen=True, slots=True)
class AddVoter(Command):
    node: Node
    directory: str

    def action(self) -> str:
        return f"add {self.node.name} to the quorum"


@dataclass(frozen=True, slots=True)
class RemoveVoter(Command):
    node: Node
    directory: str

    def action(self) -> str:
        return f"remove {self.node.name} from the quorum"


class QuorumRules(Protocol):
    """`declared` has each node's declared keys."""

    how_to_ask: str
    """What makes a static quorum dynamic."""

    def is_asked_for(self, features: Mapping[str, int]) -> bool | None:
        """Whether `spec.features` asks for a dynamic quorum or a static one. None if it does not say."""

    def is_dynamic(self, bootstrap: Bootstrap) -> bool: ...

    def found(self, static: Bootstrap, declared: Mapping[Node, Values]) -> Bootstrap:
        """The same new cluster, with a dynamic quorum."""

    def founders(self, bootstrap: Bootstrap, nodes: Sequence[Node]) -> str:
        """The first set of voters, as the start script writes it to their volumes."""

    def first_directory(self, bootstrap: Bootstrap, node: Node) -> str:
        """The directory id of a founder."""

    def check_founder(self, node: Node, bootstrap: Bootstrap, values: Values) -> list[Finding]:
        """Why the node would not fit the first set of voters, which nothing can change before it has met."""

    def can_vote(self, node: Node, bootstrap: Bootstrap) -> bool: ...

    def with_members(
        self, bootstrap: Bootstrap, members: Sequence[Node], declared: Mapping[Node, Values], is_ours: bool
    ) -> Bootstrap:
        """A dynamic quorum of these. Unless `is_ours`, the addresses that somebody else chose may stay."""

    def with_roles(self, bootstrap: Bootstrap, running: Mapping[Node, Values]) -> Bootstrap:
        """Lets each node that is no member keep the roles that it has run with."""

    def static_keys(self, identity: Values, started: Values) -> Values:
        """The keys that a process lacks, if it started for a static quorum."""

    def stale_keys(self, node: Node, bootstrap: Bootstrap, identity: Values, started: Values) -> Values:
        """The keys that a process lacks, if it knows too few of the voters to be sure to find a leader."""

    def rejoins_by(self, values: Values) -> str:
        """The key by which a node would add itself again after its removal; "" if none is set."""
