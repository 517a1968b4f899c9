"""What can happen to one broker's restart, and what the operator then has to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from brokerconfig.engines.nodes import Values
from brokerconfig.members.files import FileChoice
from brokerconfig.members.view import Broker, Notice
from brokerconfig.state.ledger import Probation, Purpose, RevertedLiveKey


@dataclass(frozen=True)
class Claim:
    """The broker is chosen for a restart, on this file."""

    purpose: Purpose
    keys: tuple[str, ...]
    file: FileChoice


@dataclass(frozen=True)
class RevertLiveKeys:
    """The broker crashes, and is to try once without these live values, if there are any."""

    reverted: Mapping[str, RevertedLiveKey]


@dataclass(frozen=True)
class Postpone:
    """The broker may not be evicted in this pass."""

    held: Mapping[str, Values] | None = None
    """The live values that its handover needs, if they are not in force yet."""


class Evict: ...


class Cancel: ...


class PodStopped: ...


class ExcusedDelay:
    """The broker is slow through no fault of its file, so its timeout begins again."""


class Serving: ...


class Unwanted:
    """The spec has gone back while the broker starts on the new file."""


@dataclass(frozen=True)
class Failed:
    error: str


@dataclass(frozen=True)
class UpdateProbation:
    probation: Probation | None


Signal = (
    Claim
    | RevertLiveKeys
    | Postpone
    | Evict
    | Cancel
    | PodStopped
    | ExcusedDelay
    | Serving
    | Unwanted
    | Failed
    | UpdateProbation
)


class Verb(Enum):
    FENCE = auto()
    """Annotate the pod, which makes an eviction that is still on its way fail."""
    EVICT = auto()
    HAND_OVER = auto()
    RESTORE_LEADERSHIP = auto()


class Command(NamedTuple):
    verb: Verb
    broker: Broker


class HandingOver(NamedTuple):
    """For the status: what a broker's eviction waits for."""

    broker: Broker
    awaited: str


RestartOutput = Command | HandingOver | Notice
RuleResult = Signal | RestartOutput
