"""All that the operator asks of an engine. `Engine` is pure; `Admin` does the I/O.

An engine subclasses both. What differs between brokers is grouped into capabilities. An engine lacks one
by leaving it None, and a part of one by leaving that at its default.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import RESERVED_REFERENCE
from brokerconfig.catalog.values import Value
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.clients import QuotaAdmin, QuotaEntity
from brokerconfig.engines.closing import Closing, ReplicaGroups
from brokerconfig.engines.commands import Command
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.discovery import Attaching, Discovery, Seeds
from brokerconfig.engines.features import Features, Levels
from brokerconfig.engines.groups import GroupAdmin
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan, Refusal
from brokerconfig.engines.moves import Moving
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import (
    Health,
    LogReading,
    Obstacle,
    Report,
    UnreachableError,
    Unreached,
    UnsupportedError,
)
from brokerconfig.engines.other_operators import OtherOperator
from brokerconfig.engines.queues import QueueAdmin, QueueRules
from brokerconfig.engines.quorums import QuorumRules
from brokerconfig.engines.startup import start_script
from brokerconfig.engines.targets import Target
from brokerconfig.engines.users import UserAdmin, UserRules
from brokerconfig.engines.volumes import Volume


class Admin(Protocol):
    """The connections to one cluster. The other calls go to the brokers that answered the last `read`."""

    async def discover(self, seeds: Seeds) -> Discovery:
        """For an engine with `Attaching`. Raises UnreachableError, or NotPermittedError if that is why."""
        raise UnreachableError("this engine cannot be attached to by its address")

    async def read(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, Report | str]:
        """Each target's report, or why it gave none. A pod's address may have gone to another cluster."""

    async def health(self, nodes: Sequence[Node], uncached: bool) -> Health: ...

    async def alter(self, config_changes: Sequence[ConfigChange], nodes: Sequence[Node]) -> Sequence[Refusal]:
        """Applies the changes that the brokers accept, and returns the refusals. Raises UnreachableError."""

    async def probe(self, node: Node, keys: Sequence[str]) -> str:
        """Why a new client would not be served, now that the broker runs these keys; "" if it would be."""

    async def losses(self, transitions: Transitions, catalog: Catalog) -> Sequence[Loss]:
        """What these brokers would delete after that change of their keys. Raises UnreachableError."""

    async def reload(self, node: Node, files: Values) -> Sequence[Refusal]:
        """Makes the broker reload the files that these keys name. Raises UnreachableError."""
        return ()

    async def replica_groups(self, closed: Collection[str], uncached: bool) -> ReplicaGroups:
        """For an engine with `Closing`: every group, and the backlog of those that are `closed`."""
        return {}

    async def hand_over(self, node: Node) -> None:
        """Moves the broker's work to another broker, as its `Handover` asks. Raises UnreachableError."""
        return

    async def check_followers(self, node: Node, restarted_for: Sequence[str]) -> Unreached | None:
        """None if the broker's followers fetch from it, or if it has none. Raises UnreachableError.

        `restarted_for` has what is new in this process. It is empty for a process that has served before.
        """
        return None

    async def restore_leadership(self, node: Node) -> None:
        """Return to a restarted broker the work that it handed over. Raises UnreachableError."""
        return

    async def validate_levels(self, levels: Levels) -> str:
        """Why the brokers would not raise these feature levels, and the fix. Raises UnreachableError."""
        raise UnsupportedError("this engine has no feature levels")

    async def layout(self, queue_catalog: Catalog) -> Layout:
        """For an engine with `Moving`. Raises UnreachableError."""
        raise UnsupportedError("this engine cannot move replicas")

    async def perform(self, command: Command) -> str:
        """Why the brokers refuse the command for good; "" if they took it. Raises UnreachableError."""
        raise UnsupportedError("this engine has no such call")

    def stranded(self, leaving: Sequence[Node]) -> Mapping[str, str]:
        """What each would take with it if they all went for good, or "", as of an uncached `health`.

        The text follows the node's name. A node of which the brokers cannot tell is left out.
        """
        return {}

    async def close(self) -> None:
        """Closes the connections. A later `read` opens new ones."""


@dataclass(frozen=True, slots=True)
class Roles:
    """What a pool's nodes can be, and what follows from that."""

    names: tuple[str, ...]
    default: tuple[str, ...]
    required: tuple[str, ...] = ()
    """Some pool of each cluster must have each of these."""
    stateless: tuple[str, ...] = ()
    """A node with any other role has a volume, which its start script reports: see volumes.py."""
    storing: tuple[str, ...] = ("broker",)
    """The roles whose nodes hold messages."""
    has_groups: bool = False
    """The brokers form replica groups. Ids then count within one group and role."""
    check_pool: Callable[[frozenset[str]], str | None] = lambda roles: None
    """Why one pool cannot have these roles."""
    turns_away: Callable[[Node, str, Value], str | None] = lambda node, key, value: None
    """Why a setting is not for that node, which then does not inherit it."""
    usual_rank: Callable[[Node], int] = lambda node: 0
    """`BrokerHealth.rank` as far as it can be known without asking the brokers."""

    def missing(self, present: frozenset[str]) -> list[str]:
        return [role for role in self.required if role not in present]

    def stores_messages(self, node: Node) -> bool:
        return any(role in self.storing for role in node.roles)

    def has_volume(self, node: Node) -> bool:
        return any(role not in self.stateless for role in node.roles)


@dataclass(frozen=True, slots=True)
class LiveKeys:
    """Changing the keys of a running broker, with `Admin.alter` and `Admin.probe`."""

    plan: Callable[[LiveGoal], LivePlan]
    by_file: bool = False
    """A live value reaches a running broker through its file, and so must be there first."""
    error_pattern: str = ""
    """A regular expression for what a broker logs when it has taken a live value that does not work."""
    check: Callable[[Node, str, Values, Mapping[Node, str]], str] = lambda *_: ""
    """Why a `needs_canary` key's value is not even to be tried. The mapping has each pod's IP."""


@dataclass(frozen=True, slots=True)
class Adoption:
    """Taking over a cluster that booted without us. Both functions get each node's declared keys."""

    from_report: Callable[[Mapping[Node, Values], Report], Bootstrap]
    """The bootstrap of a cluster that is already running."""
    from_volume: Callable[[Mapping[Node, Values], Volume], Bootstrap | str] | None = None
    """The bootstrap that a stopped cluster's volumes hold, or why these nodes do not fit it."""
    reports_keys: bool = True
    """A broker that runs on a file of its own reports its keys, so that they can be compared with ours."""
    hides_only_set_keys: bool = False
    """`Report.hidden` has only keys that the broker's file sets, and not every key that it hides."""


@dataclass(frozen=True, slots=True)
class Retention:
    """The broker keys that decide which messages are kept. `Admin.losses` counts what a change deletes."""

    discards: Callable[[Catalog, Values, Values], Sequence[str]]
    """From the values before and after: the keys, all with `protects_data`, by which a broker keeps less."""
    unlimited: Values = field(default_factory=dict)
    """The values with which a broker deletes no message."""
    of_offsets: tuple[str, ...] = ()
    """The keys of `discards` that expire consumer groups' offsets, and delete no message."""


@dataclass(frozen=True, slots=True)
class Peering:
    """How the nodes find each other. Each function gets a node's values."""

    advertised: Callable[[Node, Values], Sequence[Address]]
    """The addresses that the node advertises, except those that only its pod can fill in."""
    check_peers: Callable[[Node, Values, Mapping[Node, Values]], list[Finding]] = lambda *_: []
    """Why the others, on their values, would not find the node."""
    check_mixed: Callable[[Values, Values], list[Finding]] = lambda values, peer: []
    """Why a node could not talk to one on the peer's values, and what to do instead."""


@dataclass(frozen=True, slots=True)
class Reloads:
    """Making a running broker read its mounted files again, with `Admin.reload`."""

    files: Callable[[Report], Values]
    """The keys, with their paths, of the files that this process can read again."""
    tls_ports: Callable[[Report], Mapping[str, int]]
    """The listeners on which this process serves a certificate, by name."""


@dataclass(frozen=True, slots=True)
class NodeLogin:
    """The login that the nodes share with the operator under `admin.auth.generate`."""

    key: str
    """The key of the generated Secret that has the login as the nodes read it."""
    template: str
    """That key's text, with $username and $password."""
    check_lock_out: Callable[[Values, Values], list[Finding]]
    """From a node's wanted and running values: why its clients would have no time to get a login."""


class Engine(Protocol):
    name: str
    versions: tuple[str, ...]
    """The versions with a catalog, as "major.minor", oldest first."""
    file_suffix: str
    roles: Roles
    live: LiveKeys
    adoption: Adoption
    retention: Retention
    peering: Peering
    queues: QueueRules
    users: UserRules | None = None
    node_login: NodeLogin | None = None
    quorum: QuorumRules | None = None
    reloads: Reloads | None = None
    closing: Closing | None = None
    features: Features | None = None
    attaching: Attaching | None = None
    moving: Moving | None = None
    other_operator: OtherOperator | None = None
    mechanisms: tuple[str, ...] = ("PLAIN",)
    """The values of `admin.auth.mechanism` that it honours."""
    admin_has_tls: bool = True
    rack_key: str = ""
    """The key that names a broker's rack, if its `Health` can judge the loss of several brokers at once."""

    def catalog(self, version: str) -> Catalog: ...

    def bootstrap(self, seed: str, declared: Mapping[Node, Values]) -> Bootstrap:
        """The bootstrap of a new cluster. The same seed gives the same cluster id."""

    def identity(self, node: Node, bootstrap: Bootstrap) -> Values:
        """The derived keys."""

    def fit_identity(self, identity: Values, bootstrap: Bootstrap, values: Values, /) -> Values:
        """The derived keys, as they must read in a file that has these other keys."""
        return identity

    def defaults(self, node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
        """The operator's defaults. Changing them restarts brokers, so golden tests pin them."""

    def fit_to_node(self, node: Node, bootstrap: Bootstrap, values: Values, /) -> Values:
        """The merged keys, without those that are only for the pool's pods of the first boot."""
        return values

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        """The cross-field rules, over all of one file."""

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        """What is valid in that file, but probably a mistake."""

    def roll_obstacle(
        self, bootstrap: Bootstrap, running: Mapping[Node, Values], node: Node
    ) -> Obstacle | None:
        """Why `Admin.health` would never spare the node, as far as the nodes and their keys tell."""
        return None

    def quota_catalog(self, client: QuotaEntity) -> Catalog:
        return Catalog("", (), title="a quota", last_resort=f"{self.name} has none, so remove the override")

    def file_name(self, pod: str) -> str:
        return f"{pod}.{self.file_suffix}"

    def render(self, values: Values, marker: str, bootstrap: Bootstrap) -> str: ...

    def read_file(self, catalog: Catalog, text: str) -> Report | None:
        """What a broker started on this file would report; None unless we rendered it."""

    def secret_reference(self, entry: str) -> str:
        """The text by which a file refers to this entry of the pool's Secret. start.sh fills in this one."""
        return f"{RESERVED_REFERENCE}{entry}}}"

    def start_script(self) -> str:
        """The start.sh that lies beside the engine's module."""
        return start_script(type(self).__module__.rpartition(".")[0]).replace("@SUFFIX@", self.file_suffix)

    def read_log(self, text: str) -> LogReading: ...

    def admin(self) -> Admin:
        """Both admins import their protocol's code only when called, since offline commands never need it."""

    def queue_admin(self) -> QueueAdmin:
        """Has connections of its own, so that a long call about queues delays no health check."""

    def quota_admin(self) -> QuotaAdmin | None:
        return None

    def user_admin(self) -> UserAdmin | None:
        """This and `group_admin` are there if `users` is."""
        return None

    def group_admin(self) -> GroupAdmin | None:
        return None
