"""The connections to one cluster's nodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from brokerconfig.engines.kafka import addresses
from brokerconfig.engines.kafka.admin.wire import Connection
from brokerconfig.engines.kafka.roles import BROKER
from brokerconfig.engines.nodes import Node, Target

Connect = Callable[[str, int], Connection]


@dataclass(frozen=True, slots=True)
class Peer:
    """A node that has answered."""

    node: Node
    connection: Connection
    controller: Connection | None
    """Its controller listener, if it has one that we can speak to."""

    @property
    def is_broker(self) -> bool:
        return BROKER in self.node.roles


class Connections:
    """Kept from one pass to the next, for as long as their pods are there."""

    def __init__(self, connect: Connect = Connection) -> None:
        self._connect = connect
        self._open: dict[tuple[str, int], Connection] = {}

    def keep_only(self, targets: Sequence[Target]) -> None:
        hosts = {target.host for target in targets}
        for address in [address for address in self._open if address[0] not in hosts]:
            self._open.pop(address).close()

    def ways_to(self, target: Target) -> Iterator[Peer]:
        """The ports that a pod may be listening on, the likeliest first."""
        tried = set()
        for values in target.configs:
            controller = addresses.plaintext_port([addresses.controller_listener(values)], values)
            broker = addresses.plaintext_port(addresses.broker_listeners(values), values)
            port = target.port or (broker if BROKER in target.node.roles else controller)
            if port and port not in tried:
                tried.add(port)
                to_controller = self._to(target.host, controller) if controller else None
                yield Peer(target.node, self._to(target.host, port), to_controller)

    def _to(self, host: str, port: int) -> Connection:
        if (host, port) not in self._open:
            self._open[host, port] = self._connect(host, port)
        return self._open[host, port]
