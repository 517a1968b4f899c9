"""Who the brokers are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from brokerconfig.catalog.values import Value

Values = Mapping[str, Value]


@dataclass(frozen=True, slots=True)
class Node:
    """One pod of a pool, whatever its roles."""

    name: str
    namespace: str
    pool: str
    ordinal: int
    id: int
    roles: tuple[str, ...]
    fqdn: str
    group: str = ""
    """The node's replica group, if the engine has groups."""
    memo: Annotated[str, Field(exclude_if=lambda value: not value)] = ""
    """What the engine remembers of an external broker. Only the engine reads it."""


@dataclass(frozen=True, slots=True)
class Bootstrap:
    """What a cluster first booted with, so that scaling it changes no file. Only a dynamic quorum changes."""

    cluster_id: str
    members: tuple[str, ...]
    """The pods that form the quorum."""
    facts: dict[str, Value]
    """Whatever else the engine needs to remember."""
