"""What the commands read from Kubernetes besides objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.queue_ledger import QueueEntry


@dataclass(slots=True)
class Facts:
    """The facts of one cluster."""

    ledger: Ledger | None = None
    queues: Mapping[str, QueueEntry] = field(default_factory=dict)
    """The ledger of the queues."""
    pods: dict[str, Pod] = field(default_factory=dict)
    templates: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """Earlier pod templates, by the name of their revision."""
    gaps: list[str] = field(default_factory=list)
    """What could not be read, and what follows from that."""
