"""The addresses under which a broker tells others to find it."""

import ipaddress
from dataclasses import dataclass

from brokerconfig.engines.nodes import Node

_USUAL_DOMAIN = ".cluster.local"


@dataclass(frozen=True, slots=True)
class Address:
    key: str
    """The key that sets the address."""
    host: str
    port: int
    fix: str
    """A value that gives each broker an address of its own."""
    for_peers: bool = True
    """Other brokers dial the address, and not only clients."""
    listener: str = ""
    bound_by: str | None = ""
    """The listener that has this port in the pod. None if the broker does not bind it for other pods."""

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def name(self) -> str:
        """The host, normalised."""
        return self.host.lower().removesuffix(".").removesuffix(_USUAL_DOMAIN)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.name == "localhost"

    def names_pod(self, node: Node) -> bool:
        """Whether the host is the pod's name, in full or as short as the DNS search path allows."""
        return "." in self.name and f"{node.fqdn}.".startswith(f"{self.name}.")
