"""Checks what the layers add up to."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, show
from brokerconfig.config import connectivity
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Layer, Level, mode_of
from brokerconfig.config.merging import Wanted, with_defaults
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of

# A ConfigMap holds 1 MiB. The rest is room for start.sh, and for files that still have older keys.
_LARGEST_POOL_BYTES = 900 * 1024


@dataclass(frozen=True, slots=True)
class Fault:
    """A finding in one broker's merged keys."""

    finding: Finding
    wanted: Wanted

    def layers(self) -> list[Layer]:
        """The layers that set the keys involved, strongest first."""
        sources = (self.wanted.sources[key] for key in self.finding.keys if key in self.wanted.sources)
        return sorted(sources, key=lambda layer: (layer.level, layer.priority), reverse=True)

    def path_in(self, override: str = "") -> str:
        """The field to edit, in that override or else in the cluster."""
        written = (layer for layer in self.layers() if layer.level is not Level.DEFAULT)
        own = (layer for layer in written if layer.override == override)
        paths = (layer.paths[key] for layer in own for key in self.finding.keys if key in layer.paths)
        return self.finding.path or next(paths, "spec.config")


def check_ids(cluster: Cluster, nodes: Sequence[Node]) -> Iterator[Finding]:
    holders: dict[object, Node] = {}
    clashing = set()
    for node in () if cluster.is_external else nodes:
        holder = holders.setdefault((node.id, node.group, node.group and node.roles), node)
        if holder is not node and node.pool not in clashing:
            clashing.add(node.pool)
            path = f"spec.pools[{cluster.spec.pools.index(cluster.pool(node.pool))}].firstId"
            clash = f"{node.name} and {holder.name} would both have the id {node.id}"
            yield Finding(path, f"{clash}; leave room between the pools' ids")


def check_brokers(
    cluster: Cluster,
    bootstrap: Bootstrap,
    brokers: Iterable[Wanted],
    ledger: Ledger,
    layers: Iterable[Layer] = (),
) -> list[Fault]:
    engine, brokers = cluster.engine, list(brokers)
    faults = [fault for layer in layers for fault in _turned_away(cluster, layer, brokers)]
    if cluster.is_external:
        return faults + [
            Fault(found, wanted) for wanted in brokers for found in _check_declared(cluster, wanted)
        ]
    sizes: dict[str, int] = {}
    addresses = {wanted.node: "" for wanted in brokers}
    for wanted in brokers:
        node, values = wanted.node, {**wanted.values, **wanted.identity}
        findings = list(_check_fixed(cluster.catalog, wanted, ledger))
        # With a wrong identity, the engine's other findings would only be consequences.
        if not any(finding.path for finding in findings):
            findings += engine.check(cluster.catalog, node, bootstrap, values | dict(ledger.constraints))
        if not ledger.booted:
            refused = {key for finding in findings for key in finding.keys}
            findings += _check_first_boot(cluster, wanted, addresses, refused)
            if engine.quorum and not ledger.volumes_unread and ledger.bootstrap:
                findings += engine.quorum.check_founder(node, bootstrap, values)
        before = sizes.get(node.pool, 0)
        sizes[node.pool] = before + len(engine.render(values, "", bootstrap).encode())
        if before <= _LARGEST_POOL_BYTES < sizes[node.pool]:
            largest = max(wanted.values, key=lambda key: len(str(wanted.values[key])))
            message = f"the files of pool {node.pool} do not fit in one ConfigMap"
            findings.append(Finding("", f"{message}; split the pool, or shorten {largest}", (largest,)))
        faults += [Fault(finding, wanted) for finding in findings]
    # Compare the brokers only on keys that are valid in each of them.
    faulty = {key for fault in faults for key in fault.finding.keys}
    across = (
        *connectivity.shared_addresses(engine, brokers, ledger),
        *connectivity.misdialled(engine, brokers),
        # The way around a lock-out avoids its splits too.
        *(
            [*connectivity.lock_outs(cluster, brokers, ledger)]
            or connectivity.splits(engine, brokers, ledger)
        ),
    )
    return faults + [Fault(finding, wanted) for wanted, finding in across if faulty.isdisjoint(finding.keys)]


def _check_declared(cluster: Cluster, wanted: Wanted) -> Iterator[Finding]:
    """The rest of an external broker's file is unknown, so a rule counts only if all its keys are declared.

    The rules read a whole file. The one that the broker would have in a pool stands in for it.
    """
    engine, node = cluster.engine, wanted.node
    peer = replace(node, name="", id=node.id + 1, roles=tuple(sorted(engine.roles.default)))
    bootstrap = engine.bootstrap(cluster.name, {node: wanted.values, peer: {}})
    whole = with_defaults(cluster, bootstrap, node, [Layer(Level.CLUSTER, wanted.values)])
    for finding in engine.check(cluster.catalog, node, bootstrap, {**whole.values, **whole.identity}):
        if finding.keys and wanted.values.keys() >= set(finding.keys):
            yield finding


def _check_first_boot(
    cluster: Cluster, wanted: Wanted, addresses: Mapping[Node, str], refused: Collection[str]
) -> Iterator[Finding]:
    """Finds values that a running cluster would refuse to try. At a first boot, all brokers get them."""
    for key in filter(None, map(cluster.catalog.find, sorted(wanted.live.keys() - refused))):
        if key.needs_canary and (
            objection := cluster.engine.live.check(wanted.node, key.name, wanted.values, addresses)
        ):
            yield Finding("", f"{show(wanted.live[key.name])} cannot work: {objection}", (key.name,))


def check_addresses(cluster: Cluster, brokers: Sequence[Wanted], ledger: Ledger) -> list[Finding]:
    shared = connectivity.shared_addresses(cluster.engine, brokers, ledger)
    return summarise((Fault(finding, wanted) for wanted, finding in shared), len(brokers))


def _turned_away(cluster: Cluster, layer: Layer, brokers: Sequence[Wanted]) -> Iterator[Fault]:
    """Finds the keys that none of their target nodes accepts."""
    reached = [wanted for wanted in brokers if layer.reaches(wanted.node)]
    # A key for all pools may await a pool that takes it. An external cluster never gets one.
    is_checked = reached and (cluster.is_external or not layer.level.covers_all)
    for key, value in layer.values.items() if is_checked else ():
        reasons = [cluster.engine.roles.turns_away(wanted.node, key, value) for wanted in reached]
        if all(reasons):
            yield Fault(Finding("", str(reasons[0]), (key,)), replace(reached[0], sources={key: layer}))


def cautions(cluster: Cluster, brokers: Collection[Wanted]) -> dict[str, list[Finding]]:
    """The cautions by override. The cluster's own are under ""."""
    nodes = [wanted.node for wanted in brokers]
    found = []
    # An engine's cautions are about a whole file, and that of an external broker is unknown.
    for wanted in () if cluster.is_external else brokers:
        values, access = {**wanted.values, **wanted.identity}, cluster.access(wanted.node.pool)
        findings = cluster.engine.cautions(cluster.catalog, wanted.node, values, access, nodes)
        found += [Fault(finding, wanted) for finding in findings]
    shared = cluster.layers[0]
    idle = (
        Finding(shared.paths[key], "reaches no pod, since no pool has a role that takes it", (key,))
        for key, value in shared.values.items()
        if nodes and all(cluster.engine.roles.turns_away(node, key, value) for node in nodes)
    )
    by_source: dict[str, list[Fault]] = {"": []}
    for fault in found:
        written = (layer.override for layer in fault.layers() if layer.level is not Level.DEFAULT)
        for source in dict.fromkeys(written) or [""]:
            by_source.setdefault(source, []).append(fault)
    result = {source: summarise(faults, len(brokers), source) for source, faults in by_source.items()}
    result[""] += [*idle, *_without_racks(cluster, brokers)]
    return result


def _without_racks(cluster: Cluster, brokers: Collection[Wanted]) -> Iterator[Finding]:
    if cluster.spec.rollout.by != "Rack":
        return
    key = cluster.engine.rack_key
    racks = [rack for wanted in brokers if (rack := wanted.values.get(key))]
    if not key:
        why = f"{cluster.engine.name} restarts one broker at a time; remove it"
        yield Finding("spec.rollout.by", f"Rack has no effect, since {why}")
    elif brokers and len(set(racks)) == len(racks):
        why = f"no two brokers have the same {key}; set it in each pool's config"
        yield Finding("spec.rollout.by", f"Rack has no effect while {why}")


def fixed_changes(
    catalog: Catalog, wanted: Wanted, fixed: Values
) -> dict[str, tuple[Value | None, Value | None]]:
    """The identity and fixed keys that differ from these, as (running, wanted)."""
    values = {**wanted.values, **wanted.identity}
    keys = {key for key in values if mode_of(catalog, key) is Mode.FIXED} | set(fixed)
    pairs = {key: (catalog.effective(key, fixed), catalog.effective(key, values)) for key in sorted(keys)}
    return {key: pair for key, pair in pairs.items() if not _alike(catalog, key, *pair)}


def summarise(faults: Iterable[Fault], broker_count: int, override: str = "") -> list[Finding]:
    """One finding for all the brokers that share it."""
    groups: dict[Finding, list[str]] = {}
    for fault in faults:
        finding = Finding(fault.path_in(override), fault.finding.message, fault.finding.keys)
        groups.setdefault(finding, []).append(fault.wanted.node.name)
    return [
        finding
        if len(names) == broker_count or any(name in finding.message for name in names)
        else Finding(finding.path, f"{finding.message} (on {some_of(names, 3)})", finding.keys)
        for finding, names in groups.items()
    ]


def _alike(catalog: Catalog, key: str, one: Value | None, other: Value | None) -> bool:
    if mode_of(catalog, key) is Mode.DERIVED and isinstance(one, tuple) and isinstance(other, tuple):
        return set(one) == set(other)
    return one == other


def _check_fixed(catalog: Catalog, wanted: Wanted, ledger: Ledger) -> Iterator[Finding]:
    entry = ledger.brokers.get(wanted.node.name)
    # On a broker that is yet to be adopted, a difference only holds up its move onto our file.
    if entry is None or entry.fixed is None or entry.foreign:
        return
    for key, (running, new) in fixed_changes(catalog, wanted, entry.fixed).items():
        if mode_of(catalog, key) is Mode.DERIVED:
            message = (
                f"{key} would change from {show(running)} to {show(new)}; keep the pool's "
                f"{'roles, group' if wanted.node.group else 'roles'} and firstId"
            )
            yield Finding("spec.pools", message, (key,))
        else:
            message = f"{key} is fixed at {show(running)}, since a change would orphan data; keep that value"
            yield Finding("", message, (key,))
