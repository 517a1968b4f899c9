"""One Kubernetes object, and where it was read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from brokerconfig.api.kinds import KINDS
from brokerconfig.catalog.findings import Finding
from brokerconfig.manifests.located import line_of
from brokerconfig.manifests.problems import InputProblem, Severity

CLUSTER, OVERRIDE, POLICY, USER = OUR_KINDS = tuple(kind.name for kind in KINDS)
STATEFUL_SET, SECRET, NAMESPACE = "StatefulSet", "Secret", "Namespace"


class Identity(NamedTuple):
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Object:
    identity: Identity
    body: Mapping[str, Any]
    """Its metadata has its namespace."""
    file: str = ""
    written: object = None
    """As it stands in the file, with its lines."""
    lines_below: int = 0
    """If `written` is that of its twin: how much further down in the file it stands."""
    is_stand_in: bool = False
    """It takes the place of a BrokerCluster of which only the engine and the version are known."""

    @classmethod
    def of(cls, body: Mapping[str, Any], namespace: str, file: str = "", written: object = None) -> "Object":
        metadata = body["metadata"]
        namespace = "" if body["kind"] == NAMESPACE else metadata.get("namespace") or namespace
        identity = Identity(body["kind"], namespace, metadata.get("name") or metadata["generateName"])
        return cls(identity, {**body, "metadata": {**metadata, "namespace": namespace}}, file, written)

    def with_body(self, body: Mapping[str, Any]) -> "Object":
        return Object(self.identity, body, self.file, self.written, self.lines_below, self.is_stand_in)

    @property
    def kind(self) -> str:
        return self.identity.kind

    @property
    def labels(self) -> Mapping[str, str]:
        return self.body["metadata"].get("labels") or {}

    def problem(self, severity: Severity, finding: Finding) -> InputProblem:
        line, subject = line_of(self.written, finding.path), f"{self.kind}/{self.identity.name}"
        return InputProblem(
            severity, finding.message, self.file, line and line + self.lines_below, subject, finding.path
        )
