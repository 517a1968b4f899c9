"""All that one pass has seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from brokerconfig.engines.observations import Health, LogReading, Report
from brokerconfig.planning.workloads import Pod, StatefulSet


@dataclass(frozen=True, slots=True)
class Observation:
    now: datetime
    stateful_sets: Mapping[str, StatefulSet]
    """Only those that have opted in."""
    pods: Mapping[str, Pod] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """What the ConfigMaps hold, by file name."""
    reports: Mapping[str, Report] = field(default_factory=dict)
    silences: Mapping[str, str] = field(default_factory=dict)
    """Why a pod that was asked gave no report."""
    health: Health = field(default_factory=Health)
    logs: Mapping[str, LogReading] = field(default_factory=dict)
    thorough: bool = False
    """Nothing came from a cache, and the replicas were looked at. No restart is decided on less."""
