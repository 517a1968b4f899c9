"""The replica groups of a view, and what the names in `spec.drain` ask of each."""

from collections.abc import Sequence
from dataclasses import dataclass

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.closing import ReplicaGroup
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.members.view import ComparedBroker, ComparedView


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    members: Sequence[ComparedBroker]
    named: tuple[str, ...]
    """Its members that are in `spec.drain`."""
    answer: ReplicaGroup | UnreachableError

    @property
    def state(self) -> ReplicaGroup | None:
        return self.answer if isinstance(self.answer, ReplicaGroup) else None

    @property
    def closed_by(self) -> tuple[str, ...]:
        """The names that ask to close it. An election must not turn the drain of one broker into that."""
        if self.state and not self.state.is_elected:
            return (self.state.master,) if self.state.master in self.named else ()
        return self.named if len(self.named) == len(self.members) else ()

    def silence(self) -> Problem:
        """For a group with no `state`."""
        reason = (
            Reason.UNSUPPORTED if isinstance(self.answer, UnsupportedError) else Reason.BROKER_UNREACHABLE
        )
        return problem(reason, f"the drain needs an answer from group {self.name}: {self.answer}")


def groups_of(view: ComparedView) -> dict[str, Group]:
    members: dict[str, list[ComparedBroker]] = {}
    for broker in view.brokers:
        if view.cluster.engine.roles.stores_messages(broker.node):
            members.setdefault(broker.node.group, []).append(broker)
    return {
        name: Group(
            name,
            brokers,
            tuple(broker.name for broker in brokers if broker.name in view.cluster.drain),
            view.seen.replica_groups.get(name) or UnreachableError("it has no master that answers"),
        )
        for name, brokers in sorted(members.items())
    }


def problem(reason: Reason, message: str) -> Problem:
    """A drain holds up no key, and so no override."""
    return Problem(reason, message, frozenset())
