"""Which pod of which pool each broker is."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.catalog.reading import SecretKey
from brokerconfig.engines.importing import CannotImportError, FoundBroker, Place
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Node
from brokerconfig.importing.settings import ImportedSettings
from brokerconfig.platforms.statefulset.topology import ASSUMED_PODS

ONLY_POOL = "main"
_ID_STEP = 100


@dataclass(slots=True)
class PoolMember:
    broker: FoundBroker
    node: Node
    ip: str = ""
    """Only a pod that runs has one."""
    settings: ImportedSettings = field(default_factory=dict)
    pinned: ImportedSettings = field(default_factory=dict)
    secrets: Mapping[str, SecretKey] = field(default_factory=dict)
    """The keys that are declared to come from a Secret already."""


@dataclass(slots=True)
class ImportedPool:
    name: str
    stateful_set: str
    roles: tuple[str, ...]
    first_id: int
    group: str = ""
    members: list[PoolMember] = field(default_factory=list)
    config: ImportedSettings = field(default_factory=dict)
    other_fields: Mapping[str, object] = field(default_factory=dict)


def object_name(text: str, longest: int = 63) -> str:
    """Texts that differ give names that differ."""
    if re.fullmatch(r"[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*", text) and len(text) <= longest:
        return text
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return f"{label(text)[: longest - 7].rstrip('-')}-{digest}".lstrip("-")


def label(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40].rstrip("-")


def of_files(
    engine: Engine, brokers: Sequence[FoundBroker], cluster: str, notes: list[str]
) -> list[ImportedPool]:
    """Brokers of one kind whose ids follow one another make a pool."""
    runs: list[list[tuple[int, FoundBroker]]] = []
    for id, broker in sorted(_with_ids(engine, brokers), key=lambda pair: (_kind(pair[1]), pair[0])):
        last = runs[-1][-1] if runs else None
        is_near = last and (id - last[0] < ASSUMED_PODS or _first_id(id, broker) <= last[0])
        if last and is_near and _kind(last[1]) == _kind(broker):
            runs[-1].append((id, broker))
        else:
            runs.append([(id, broker)])
    pools = [
        ImportedPool(first.pool, "", first.roles, _first_id(id, first), first.group)
        for (id, first), *_ in runs
    ]
    if missing := missing_role(engine, pools):
        first_id = 0 if engine.roles.has_groups else _free_id(pools)
        pools.append(ImportedPool("", "", (missing,), first_id))
        notes.append(
            f"no file has the role {missing}, so a pool was added for it; give its file too, or check it"
        )
    name_pools(pools)
    for pool in pools:
        pool.stateful_set = cluster if len(pools) == 1 else f"{cluster}-{pool.name}"
    for pool, run in zip(pools, runs, strict=False):
        for id, broker in run:
            pod = f"{pool.stateful_set}-{id - pool.first_id}"
            node = Node(pod, "", pool.name, id - pool.first_id, id, pool.roles, f"{pod}.", pool.group)
            pool.members.append(PoolMember(broker, node))
    if not engine.roles.has_groups:
        _make_room(pools, notes)
    return pools


def missing_role(engine: Engine, pools: Sequence[ImportedPool]) -> str | None:
    missing = engine.roles.missing(frozenset(role for pool in pools for role in pool.roles))
    return missing[0] if pools and len(missing) == 1 else None


def name_pools(pools: Sequence[ImportedPool]) -> None:
    taken: set[str] = set()
    for pool in pools:
        name = label(pool.name or (ONLY_POOL if len(pools) == 1 else pool.group or "-".join(pool.roles)))
        pool.name = name if name and name not in taken else f"{name or ONLY_POOL}-{len(taken)}"
        taken.add(pool.name)


def _kind(broker: FoundBroker) -> tuple[object, ...]:
    return broker.pool, broker.roles, broker.group


def _first_id(id: int, broker: FoundBroker) -> int:
    return id if broker.first_id is None else min(id, broker.first_id)


def _with_ids(engine: Engine, brokers: Sequence[FoundBroker]) -> list[tuple[int, FoundBroker]]:
    holders: dict[tuple[object, int], FoundBroker] = {}
    for broker in sorted(brokers, key=lambda broker: broker.id is None):
        space, id = _kind(broker) if engine.roles.has_groups or broker.pool else None, broker.id or 0
        while broker.id is None and (space, id) in holders:
            id += 1
        if (other := holders.setdefault((space, id), broker)) is not broker:
            message = (
                f"has the id {id}, like {other.source}; give the files of one cluster, one for each broker"
            )
            raise CannotImportError(message, Place(broker.source))
    return [(id, broker) for (_, id), broker in holders.items()]


def _free_id(pools: Sequence[ImportedPool]) -> int:
    return (max(_last_id(pool) for pool in pools) // _ID_STEP + 1) * _ID_STEP


def _last_id(pool: ImportedPool) -> int:
    return pool.first_id + max([ASSUMED_PODS - 1, *(member.node.ordinal for member in pool.members)])


def _make_room(pools: Sequence[ImportedPool], notes: list[str]) -> None:
    """A pool's ids have no gaps, so another pool cannot have one between them."""
    reached = -1
    for pool in sorted(pools, key=lambda pool: pool.first_id):
        if pool.first_id > reached:
            reached = pool.first_id + max((member.node.ordinal for member in pool.members), default=0)
            continue
        was, pool.first_id = pool.first_id, _free_id(pools)
        notes.append(
            f"pool {pool.name} starts at the id {pool.first_id}, since {was} is among the ids of another "
            "pool; brokers that keep their data must keep their ids, so give each of them a pool of its own"
        )
