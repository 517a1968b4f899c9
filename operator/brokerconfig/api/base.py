"""What the models of all kinds share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel
from pydantic.config import JsonDict

from brokerconfig.api.names import DISCARD_ANNOTATION, GROUP, RETRY_ANNOTATION


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )


Config = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]
Size = Annotated[int | float | str, WithJsonSchema({"x-kubernetes-int-or-string": True})]
# People write a broker's id as a number.
BrokerName = Annotated[
    str, Field(coerce_numbers_to_str=True), WithJsonSchema({"x-kubernetes-int-or-string": True})
]
OBJECT_NAME = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
ObjectName = Annotated[str, Field(min_length=1, max_length=253)]


def cel(*rules: tuple[str, str]) -> JsonDict:
    """Schema extras for (rule, message) pairs, which the API server enforces even without our webhook."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


def immutable(fix: str) -> JsonDict:
    return cel(("self == oldSelf", f"is immutable; {fix}"))


def keyed_by(key: str) -> JsonDict:
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}


class ClusterRef(Model):
    name: ObjectName
    """The name of a BrokerCluster in this namespace."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """An object of one of our kinds as it is stored. Its spec may be invalid, so it stays unparsed."""

    namespace: str
    name: str
    spec: Mapping[str, Any]
    uid: str = ""
    generation: int = 0
    created: str = ""
    annotations: Mapping[str, str] = field(default_factory=dict)
    status: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, body: Mapping[str, Any], namespace: str = "default") -> "Manifest":
        metadata = body.get("metadata") or {}
        annotations = metadata.get("annotations") or {}
        return cls(
            namespace=metadata.get("namespace") or namespace,
            name=metadata.get("name") or metadata.get("generateName", ""),
            spec=body.get("spec") or {},
            uid=metadata.get("uid", ""),
            generation=metadata.get("generation", 0),
            created=metadata.get("creationTimestamp") or "",
            annotations={key: value for key, value in annotations.items() if key.startswith(GROUP)},
            status=body.get("status") or {},
        )

    def condition(self, type: str) -> Mapping[str, Any]:
        """Empty if the status lacks it."""
        return next((found for found in self.status.get("conditions") or () if found.get("type") == type), {})

    def is_true(self, condition: str) -> bool:
        return self.condition(condition).get("status") == "True"

    def brokers_in(self, *states: str) -> set[str]:
        """By a BrokerCluster's status. The one that a preview makes up has no states."""
        return {
            broker["name"] for broker in self.status.get("brokers") or () if broker.get("state") in states
        }

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def discard_annotation(self) -> str:
        return self.annotations.get(DISCARD_ANNOTATION, "")

    @property
    def retry_request(self) -> str:
        """The retry annotation, marked with its object: one value on two objects is two requests."""
        token = self.annotations.get(RETRY_ANNOTATION)
        return f"{self.id} {self.cluster_name} {token}" if token else ""

    @property
    def cluster_name(self) -> str:
        """The BrokerCluster that an override, a policy or a user refers to."""
        return str((self.spec.get("clusterRef") or {}).get("name", ""))

    @property
    def cluster_namespace(self) -> str:
        return str((self.spec.get("clusterRef") or {}).get("namespace") or self.namespace)
