"""What an operation does in one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.problems import Problem
from brokerconfig.engines.commands import Command
from brokerconfig.members.view import ComparedView, Notice


@dataclass(frozen=True, slots=True)
class Step:
    view: ComparedView
    """Its ledger is stored before the commands are sent."""
    notices: Sequence[Notice] = ()
    commands: Sequence[Command] = ()
    drained: Mapping[str, bool] = field(default_factory=dict)
    """For the brokers in `spec.drain`: whether this operation has nothing left to take from them."""
    status: Mapping[str, object] = field(default_factory=dict)
    """Fields of `ClusterStatus`."""
    queue_problems: Mapping[str, Problem] = field(default_factory=dict)
    """By queue: what its policy reports, and not the cluster."""

    def then(self, later: "Step") -> "Step":
        names = (*self.drained, *later.drained)
        return Step(
            later.view,
            [*self.notices, *later.notices],
            [*self.commands, *later.commands],
            {name: self.drained.get(name, True) and later.drained.get(name, True) for name in names},
            {**self.status, **later.status},
            {**self.queue_problems, **later.queue_problems},
        )
