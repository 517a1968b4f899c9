"""The connections to one cluster's nodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from brokerconfig.engines.connections import ConnectionPool, Endpoint
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import Listener
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.targets import Credentials, Target

Connect = Callable[[Endpoint], KafkaConnection]


@dataclass(frozen=True, slots=True)
class KafkaPeer:
    """A node that has answered."""

    node: Node
    connection: KafkaConnection
    controller: KafkaConnection | None
    """The node's controller listener, if it has one that we can speak to."""

    @property
    def is_broker(self) -> bool:
        return BROKER in self.node.roles

    @property
    def is_external(self) -> bool:
        return self.connection.endpoint.allowed is not None


class Connections(ConnectionPool[KafkaConnection]):
    def keep_only(self, targets: Sequence[Target]) -> None:
        """An external broker may have moved to another port of its host."""
        super().keep_only(targets)
        advertised = {(target.host, target.port) for target in targets}
        for endpoint, credentials in list(self._open):
            if endpoint.is_advertised and (endpoint.host, endpoint.port) not in advertised:
                self._open.pop((endpoint, credentials)).close()

    def ways_to(self, target: Target) -> Iterator[KafkaPeer]:
        """The ports that a pod may be listening on, the likeliest first."""
        tried = set()
        for values in target.configs:
            way = _admin_way(target, values)
            if way and way not in tried:
                tried.add(way)
                listener = None if target.is_external else addresses.controller_listener(values)
                controller = _speakable(target, [listener], values)
                to_controller = self._to(target, *controller[0]) if controller else None
                yield KafkaPeer(target.node, self._to(target, *way), to_controller)

    def _to(self, target: Target, port: int, protocol: str) -> KafkaConnection:
        tls, login = target.credentials.tls, target.credentials.login
        used = Credentials(
            tls if "SSL" in protocol else None,
            login if "SASL" in protocol else None,
            target.credentials.fixes,
        )
        return self.to(target, port, used)


def _admin_way(target: Target, values: Values) -> tuple[int, str] | None:
    ways = (
        []
        if target.is_external
        else _speakable(target, addresses.admin_listeners(target.node.roles, values), values)
    )
    if target.port is None:
        return next(iter(ways), None)
    # A port that no listener of ours has, as on adoption, is spoken to with all that was given.
    tls, login = target.credentials.tls, target.credentials.login
    assumed = ("SASL_" if login else "") + (addresses.SSL if tls else addresses.PLAINTEXT)
    return next((way for way in ways if way[0] == target.port), (target.port, assumed))


def _speakable(target: Target, listeners: Sequence[Listener | None], values: Values) -> list[tuple[int, str]]:
    return addresses.speakable(
        listeners, values, bool(target.credentials.tls), bool(target.credentials.login)
    )
