"""Reads and validates a BrokerCluster's spec on its own, without its overrides or policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from brokerconfig.api import names
from brokerconfig.api.addresses import HostPort
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import AdminAccess, ClusterSpec, Pool
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.parsing import InvalidSpecError, did_you_mean, parse_spec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config import external
from brokerconfig.config.access_rules import check_access, check_generated_login
from brokerconfig.config.features import read_features
from brokerconfig.config.layers import Layer, Level, read_layer
from brokerconfig.config.moves import check_moves
from brokerconfig.config.windows import check_window
from brokerconfig.engines.features import Levels, read_release
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.registry import engine_names, find_engine

_LONGEST_LABEL = 63


@dataclass(frozen=True)
class Cluster:
    manifest: Manifest
    spec: ClusterSpec
    engine: Engine
    catalog: Catalog
    layers: Sequence[Layer]
    faults: Sequence[Finding]
    warnings: Sequence[Finding]
    addresses: Sequence[HostPort] = ()
    """From `spec.external.bootstrap`."""
    features: Levels = field(default_factory=dict)
    """From `spec.features`, as numbers."""

    @property
    def is_external(self) -> bool:
        return self.spec.external is not None

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def timeout(self) -> timedelta:
        return parse_duration(self.spec.rollout.timeout)

    @property
    def drain(self) -> frozenset[str]:
        return frozenset(name.strip() for name in self.spec.drain)

    @property
    def rebalance_request(self) -> str:
        return self.manifest.annotations.get(names.REBALANCE_ANNOTATION, "").strip()

    def ignores_drift(self, name: str) -> bool:
        key = self.catalog.find(name)
        spellings = [name, *(synonym.name for synonym in (key.synonyms if key else ()))]
        return any(map(self.spec.drift.ignores, spellings))

    def pool(self, name: str) -> Pool:
        return next(pool for pool in self.spec.pools if pool.name == name)

    @property
    def generates_login(self) -> bool:
        return bool(self.spec.admin.auth and self.spec.admin.auth.generate)

    def access(self, pool: str) -> AdminAccess:
        """`spec.admin`, overlaid with the fields that the pool sets."""
        if self.is_external:
            return self.spec.admin
        own = {name: value for name, value in self.pool(pool).admin if value is not None}
        return self.spec.admin.model_copy(update=own)

    def node(self, pool: Pool, ordinal: int, name: str, fqdn: str) -> Node:
        roles = tuple(sorted(_roles(self.engine, pool)))
        group = (pool.group or self.name) if self.engine.roles.has_groups else ""
        return Node(
            name, self.manifest.namespace, pool.name, ordinal, pool.first_id + ordinal, roles, fqdn, group
        )


def read_cluster(manifest: Manifest) -> Cluster:
    """Raises InvalidSpecError only if no engine can check the spec. Other faults are in the result."""
    spec = parse_spec(ClusterSpec, manifest.spec)
    engine = find_engine(spec.engine)
    if engine is None:
        fix = did_you_mean(spec.engine, engine_names())
        raise InvalidSpecError([Finding("spec.engine", f"{spec.engine!r} is not an engine; {fix}")])

    faults: list[Finding] = []
    warnings: list[Finding] = []
    catalog = engine.catalog(_catalog_version(engine, spec, faults, warnings))
    shared = read_layer(catalog, spec.config, "spec.config", spec.allow_unknown_keys, Level.CLUSTER)
    layers = [external.without_secrets(shared) if spec.external else shared]
    for index, pool in enumerate(spec.pools):
        path = f"spec.pools[{index}].config"
        layer = read_layer(catalog, pool.config, path, spec.allow_unknown_keys, Level.POOL)
        layers.append(replace(layer, scope=frozenset({pool.name})))

    if len(manifest.name) > _LONGEST_LABEL:
        message = f"must fit in a label; use at most {_LONGEST_LABEL} characters"
        faults.append(Finding("metadata.name", message))
    addresses, bad_addresses = external.read_bootstrap(engine, spec)
    faults += external.check_external(engine, spec) if spec.external else _check_pools(engine, spec.pools)
    faults += [*bad_addresses, *check_access(engine, spec), *_check_timing(spec), *check_moves(engine, spec)]
    faults += check_generated_login(engine, spec, manifest.name)
    features, bad_features = read_features(engine, spec)
    faults += bad_features
    faults += [fault for layer in layers for fault in layer.faults]
    warnings += [warning for layer in layers for warning in layer.warnings]
    return Cluster(manifest, spec, engine, catalog, layers, faults, warnings, addresses, features)


def try_cluster(manifest: Manifest | None) -> Cluster | None:
    """None where there is no manifest, or `read_cluster` would raise."""
    try:
        return read_cluster(manifest) if manifest else None
    except InvalidSpecError:
        return None


def _catalog_version(
    engine: Engine, spec: ClusterSpec, faults: list[Finding], warnings: list[Finding]
) -> str:
    unusable = engine.attaching.external_versions if engine.attaching and not spec.external else ()
    versions = [version for version in engine.versions if version not in unusable]
    known = {tuple(map(int, version.split("."))): version for version in versions}
    written, oldest, newest = spec.version, versions[0], versions[-1]
    wanted: tuple[int, ...] = read_release(written) or ()
    if wanted > max(known):
        message = f"{written} is newer than our catalogs; keys are checked as for {newest}"
        warnings.append(Finding("spec.version", message))
    elif spec.external and wanted and wanted < min(known):
        message = f"{written} is older than our catalogs; keys are checked as for {oldest}"
        warnings.append(Finding("spec.version", message))
        return oldest
    elif wanted not in known:
        choices = ", ".join(f'"{version}"' for version in versions)
        is_external_only = ".".join(map(str, wanted)) in unusable
        fault = "is supported only with spec.external" if is_external_only else "is not a supported version"
        message = f"{written!r} {fault}; use one of {choices}"
        faults.append(Finding("spec.version", message))
    return known.get(wanted, newest)


def _check_pools(engine: Engine, pools: Sequence[Pool]) -> Iterator[Finding]:
    if not pools:
        yield Finding(
            "spec.pools", "is missing; list the StatefulSets here, or give an address in spec.external"
        )
        return
    for index, pool in enumerate(pools):
        path = f"spec.pools[{index}]"
        for role in pool.roles:
            if role not in engine.roles.names:
                fix = did_you_mean(role, engine.roles.names)
                yield Finding(f"{path}.roles", f"{role!r} is not a role; {fix}")
        if objection := engine.roles.check_pool(_roles(engine, pool)):
            yield Finding(f"{path}.roles", objection)
        if pool.group and not engine.roles.has_groups:
            yield Finding(f"{path}.group", f"{engine.name} has no replica groups; remove it")
        for earlier in pools[:index]:
            if earlier.name == pool.name:
                yield Finding(f"{path}.name", f"two pools are named {pool.name}; rename one")
            if earlier.stateful_set == pool.stateful_set:
                message = f"pool {earlier.name} has it already; give each pool its own"
                yield Finding(f"{path}.statefulSet", message)
            if earlier.first_id == pool.first_id and _share_ids(engine, earlier, pool):
                message = (
                    f"pool {earlier.name} starts at {pool.first_id} too; choose ids of its own, such "
                    f"as {pool.first_id + 100}{', or another group' if engine.roles.has_groups else ''}"
                )
                yield Finding(f"{path}.firstId", message)
    roles = frozenset(role for pool in pools for role in _roles(engine, pool))
    if roles <= set(engine.roles.names) and (missing := engine.roles.missing(roles)):
        yield Finding("spec.pools", f"no pool has the role {missing[0]}; give it to one")


def _roles(engine: Engine, pool: Pool) -> frozenset[str]:
    return frozenset(pool.roles or engine.roles.default)


def _share_ids(engine: Engine, one: Pool, other: Pool) -> bool:
    are_alike = one.group == other.group and _roles(engine, one) == _roles(engine, other)
    return are_alike or not engine.roles.has_groups


def _check_timing(spec: ClusterSpec) -> Iterator[Finding]:
    durations = (
        ("spec.rollout.pause", spec.rollout.pause, 0),
        ("spec.rollout.timeout", spec.rollout.timeout, 1),
        ("spec.drift.interval", spec.drift.interval, 1),
    )
    for path, written, least in durations:
        try:
            if parse_duration(written) < timedelta(seconds=least):
                yield Finding(path, f"must be at least {least}s")
        except ValueError as error:
            yield Finding(path, str(error))
    for index, window in enumerate(spec.rollout.windows):
        yield from check_window(window, f"spec.rollout.windows[{index}]")
