"""All that the operator asks of an engine. `Engine` is pure; `Admin` does the I/O.

An engine subclasses both, and inherits defaults for the features that its brokers lack.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Protocol

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.api.problems import Slot
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan, Refusal
from brokerconfig.engines.nodes import Bootstrap, Node, Target, Values
from brokerconfig.engines.observations import Health, LogReading, Report, Unreached
from brokerconfig.engines.queues import QueueRules
from brokerconfig.engines.volumes import Volume


class Admin(Protocol):
    """The connections to one cluster. The other calls go to the brokers that answered the last `read`."""

    async def read(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, Report | str]:
        """Each target's report, or why it gave none. A pod's address may have gone to another cluster."""

    async def health(self, nodes: Sequence[Node], uncached: bool) -> Health: ...

    async def alter(self, config_changes: Sequence[ConfigChange], nodes: Sequence[Node]) -> Sequence[Refusal]:
        """Applies the changes that the brokers accept, and returns the refusals. Raises UnreachableError."""

    async def probe(self, node: Node, keys: Sequence[str]) -> str:
        """Why a new client would not be served, now that the broker runs these keys; "" if it would be."""
        return ""

    async def losses(self, transitions: Transitions, catalog: Catalog) -> Sequence[Loss]:
        """What these brokers would delete after that change of their keys. Raises UnreachableError."""
        return ()

    async def reload(self, node: Node, files: Values) -> Sequence[Refusal]:
        """Makes the broker reload the files that these keys name. Raises UnreachableError."""
        return ()

    async def read_quotas(self) -> Mapping[Slot, float]:
        """By client and key; NaN while the brokers disagree. Raises UnreachableError."""
        return {}

    async def alter_quotas(self, config_changes: Sequence[ConfigChange]) -> Sequence[Refusal]:
        """Each scope is a `QuotaEntity` as text. Raises UnreachableError."""
        return ()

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

    async def close(self) -> None: ...


class Engine(Protocol):
    name: str
    roles: tuple[str, ...]
    default_roles: tuple[str, ...]
    versions: tuple[str, ...]
    """The versions with a catalog, as "major.minor", oldest first."""
    queues: QueueRules
    has_groups: bool = False
    """The brokers form replica groups. Ids then count within one group and role."""
    live_by_file: bool = False
    """A live value reaches a running broker through its file, and so must be there first."""
    live_error: str = ""
    """A regular expression for what a broker logs when it has taken a live value that does not work."""
    rack_key: str = ""
    """The key that names a broker's rack, if its `Health` can judge the loss of several brokers at once."""
    tells_its_keys: bool = True
    """A broker that runs on a file of its own reports its keys, so that they can be compared with ours."""
    hides_only_set_keys: bool = False
    """`Report.hidden` has only keys that the broker's file sets, and not every key that it hides."""

    unlimited_retention: Values = MappingProxyType({})
    """The values with which a broker deletes no message."""

    def catalog(self, version: str) -> Catalog: ...

    def check_roles(self, roles: frozenset[str]) -> str | None:
        """What is missing from a cluster whose pools have only these roles."""
        return None

    def check_pool(self, roles: frozenset[str]) -> str | None:
        """Why one pool cannot have these roles."""
        return None

    def turns_away(self, node: Node, key: str, value: Value) -> str | None:
        """Why this setting is not for that node, which then does not inherit it."""
        return None

    def fit_to_node(self, node: Node, bootstrap: Bootstrap, values: Values, /) -> Values:
        """The merged keys, without those that are only for the pool's pods of the first boot."""
        return values

    def usual_rank(self, node: Node) -> int:
        """`BrokerHealth.rank` as far as it can be known without asking the brokers."""
        return 0

    def bootstrap(self, seed: str, declared: Mapping[Node, Values]) -> Bootstrap:
        """The bootstrap of a new cluster. The same seed gives the same cluster id."""

    def adopt(self, declared: Mapping[Node, Values], running: Report) -> Bootstrap:
        """The bootstrap of a cluster that is already running."""

    def has_volume(self, node: Node) -> bool:
        """If true, the node's start script reports its volume and obeys the permits: see volumes.py."""
        return True

    def restore(self, declared: Mapping[Node, Values], volume: Volume) -> Bootstrap | str:
        """The bootstrap that a stopped cluster's volumes hold, or why these nodes do not fit it."""
        return f"{self.name} cannot tell a cluster by its volumes"

    def identity(self, node: Node, bootstrap: Bootstrap) -> Values:
        """The derived keys."""

    def defaults(self, node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
        """The operator's defaults. Changing them restarts brokers, so golden tests pin them."""

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        """The cross-field rules, over all of one file."""

    def check_live(self, node: Node, key: str, values: Values, addresses: Mapping[Node, str], /) -> str:
        """Why this `needs_canary` key's value is not even to be tried. `addresses` has each pod's IP."""
        return ""

    def advertised(self, node: Node, values: Values, /) -> Sequence[Address]:
        """The addresses that the node advertises, except those that only its pod can fill in."""
        return ()

    def check_peers(self, node: Node, values: Values, others: Mapping[Node, Values], /) -> list[Finding]:
        """Why the others, on their values, would not find this node."""
        return []

    def check_mixed(self, values: Values, peer: Values, /) -> list[Finding]:
        """Why a node on these values could not talk to one on the peer's values, and what to do instead."""
        return []

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        """What is valid in that file, but probably a mistake."""

    def discards(self, catalog: Catalog, before: Values, after: Values) -> Sequence[str]:
        """The keys, all with `protects_data`, whose change lets a broker delete what it would have kept."""
        return ()

    def file_name(self, pod: str) -> str: ...

    def render(self, values: Values, marker: str, bootstrap: Bootstrap) -> str: ...

    def read_file(self, catalog: Catalog, text: str) -> Report | None:
        """What a broker started on this file would report; None unless we rendered it."""

    def start_script(self) -> str: ...

    def plan_live(self, goal: LiveGoal) -> LivePlan: ...

    def quota_catalog(self, client: QuotaEntity) -> Catalog:
        return Catalog("", (), title="a quota", last_resort=f"{self.name} has none, so remove the override")

    def secret_reference(self, entry: str) -> str:
        """The text by which a file refers to this entry of the pool's Secret."""

    def files_to_reload(self, report: Report) -> Values:
        """The keys, with their paths, of the files that this process can be made to read again."""
        return {}

    def tls_ports(self, report: Report) -> Mapping[str, int]:
        """The listeners on which this process serves a certificate, by name."""
        return {}

    def read_log(self, text: str) -> LogReading: ...

    def admin(self) -> Admin: ...
