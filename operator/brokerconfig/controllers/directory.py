"""Which brokers of each cluster answer, for the reconcilers that need brokers but do not manage them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from brokerconfig.engines.nodes import Target
from brokerconfig.kube.cache import ClusterKey


@dataclass(frozen=True, slots=True)
class Contacts:
    cluster_id: str | None
    targets: Sequence[Target]
    """Those that answered on the last pass."""


class Directory:
    def __init__(self, on_change: Callable[[ClusterKey], None] = lambda key: None) -> None:
        self._on_change = on_change
        self._contacts: dict[ClusterKey, Contacts] = {}

    def get(self, key: ClusterKey) -> Contacts | None:
        """None until the cluster has had a pass."""
        return self._contacts.get(key)

    def publish(self, key: ClusterKey, contacts: Contacts | None) -> None:
        before = self._contacts.pop(key, None)
        if contacts:
            self._contacts[key] = contacts
        if _addresses(before) != _addresses(contacts):
            self._on_change(key)


def _addresses(contacts: Contacts | None) -> list[str] | None:
    return [target.host for target in contacts.targets] if contacts else None
