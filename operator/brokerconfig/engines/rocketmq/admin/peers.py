"""The processes that answer, and the connections to them."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.connections import ConnectionPool, Endpoint
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq import addresses, attaching, files
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.config import tiered_store
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST, Flavour
from brokerconfig.engines.rocketmq.roles import BROKER, CONTROLLER, NAME_SERVER, SLAVE, prefix_of, role_of
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

Connect = Callable[[Endpoint], RocketMQConnection]

_CONFIG_REQUESTS = {
    BROKER: RequestCode.BROKER_CONFIG,
    NAME_SERVER: RequestCode.NAME_SERVER_CONFIG,
    CONTROLLER: RequestCode.CONTROLLER_CONFIG,
}


@dataclass(frozen=True, slots=True)
class RocketMQPeer:
    target: Target
    connection: RocketMQConnection
    values: Values
    """The configuration that it shows, without its secrets."""
    mark: files.Mark | None = None
    generation: int = 0
    """Grows with each update of its configuration."""
    is_master: bool = False
    """In controller mode too: the role that it shows follows the elections."""
    name_server: RocketMQConnection | None = None
    """The name server in this pod: the peer itself, or one beside a broker."""
    tiered_store: Values = field(default_factory=dict)
    """What it shows of how long that plugin keeps messages, where that is not the default."""
    denial: str = ""
    """Why an external broker does not show its configuration. `values` then has only its names."""
    has_dledger: bool = False

    @property
    def node(self) -> Node:
        return self.target.node

    @property
    def marker(self) -> str | None:
        return self.mark.marker if self.mark else None

    @property
    def is_broker(self) -> bool:
        return role_of(self.node) == BROKER

    @property
    def address(self) -> str:
        return f"{self.values.get('brokerIP1')}:{self.values.get('listenPort')}"

    @property
    def broker_name(self) -> str:
        return str(self.values.get("brokerName"))

    def number(self, key: str, default: int) -> int:
        return int(str(self.values.get(key, default)))


class RocketMQPeers(ConnectionPool[RocketMQConnection]):
    def __init__(self, flavour: Flavour, connect: Connect) -> None:
        super().__init__(connect)
        self._flavour = flavour

    async def greet(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, RocketMQPeer | str]:
        """Each target as a peer, or why it cannot be used."""
        self.keep_only([_checking_identity(target) for target in targets])
        answers = await asyncio.gather(*(self._greet(target, catalog, cluster_id) for target in targets))
        return {target.node.name: answer for target, answer in zip(targets, answers, strict=True)}

    async def _greet(self, target: Target, catalog: Catalog, cluster_id: str | None) -> RocketMQPeer | str:
        role = role_of(target.node)
        # A port for the whole cluster is the brokers'.
        ports = [target.port] if target.port else []
        if role != BROKER or not ports:
            ports += (addresses.port_of(role, values) for values in target.configs)
        troubles = []
        for port in dict.fromkeys(ports):
            try:
                return await self._read(
                    target, self.to(_checking_identity(target), port), catalog, cluster_id
                )
            except UnreachableError as error:
                troubles.append(str(error))
        return "; ".join(troubles)

    async def _read(
        self, target: Target, connection: RocketMQConnection, catalog: Catalog, cluster_id: str | None
    ) -> RocketMQPeer:
        role = role_of(target.node)
        reply = await connection.call(_CONFIG_REQUESTS[role])
        if reply.is_forbidden and (memo := attaching.memo_of(target.node)):
            names = {CLUSTER_NAME: memo.identity.cluster, "brokerName": memo.identity.group}
            denial = connection.explain(reply)
            return RocketMQPeer(target, connection, names, is_master=memo.is_master, denial=denial)
        if reply.code != ResultCode.SUCCESS:
            raise UnreachableError(connection.explain(reply))
        texts = reply.pairs()
        mark = files.find_mark(texts.values())
        values = self._flavour.of_role(role).syntax.reported(catalog, texts, prefix_of(role))
        values = {key: value for key, value in values.items() if not mark or value != str(mark)}
        if target.is_external:
            self._require_flavour(reply)
            mark = None  # a file that we once wrote is now the broker's own
        if mark and mark.pod != target.node.fqdn:
            raise UnreachableError(f"its address is that of {mark.pod}")
        expected = cluster_id and attaching.cluster_name(cluster_id)
        if not mark and role == BROKER and expected not in (None, values.get(CLUSTER_NAME)):
            raise UnreachableError(
                f"it belongs to the cluster {values.get(CLUSTER_NAME)}, not to {cluster_id}"
            )
        with understanding("its configuration"):
            counter = json.loads(reply.fields.get("version", "{}")).get("counter", 0)
            generation = int(reply.fields.get("configGeneration", counter))
        name_server = connection if role == NAME_SERVER else None
        port = None if target.is_external else addresses.own_name_server(values, target.node.fqdn)
        if role == BROKER and port:
            name_server = self.to(target, port)
        is_master = role == BROKER and texts.get("brokerRole") != SLAVE
        tier = {
            key: texts[key]
            for key, default in tiered_store.DEFAULTS.items()
            if texts.get(key, default) != default
        }
        peer = RocketMQPeer(target, connection, values, mark, generation, is_master, name_server, tier)
        return replace(peer, has_dledger=texts.get("enableDLegerCommitLog") == "true")

    def _require_flavour(self, config: Reply) -> None:
        found = RUST if "configGeneration" in config.fields else JAVA
        if found is not self._flavour:
            raise UnreachableError(
                f"it is a {found.language.capitalize()} broker; use the engine {found.name}"
            )


def why_masterless(nodes: Sequence[Node], masters: Sequence[RocketMQPeer]) -> str:
    groups = {node.group for node in nodes if role_of(node) == BROKER}
    masterless = groups - {peer.node.group for peer in masters}
    return f"the master of group {some_of(sorted(masterless))} does not answer" if masterless else ""


def _checking_identity(target: Target) -> Target:
    """A cluster's name alone is a weak identity: most are called DefaultCluster."""
    memo = attaching.memo_of(target.node)
    return replace(target, cluster_id=memo.identity.model_dump_json() if memo else None)
