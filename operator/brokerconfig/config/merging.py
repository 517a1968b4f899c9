"""Stacks the layers for one broker."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Layer, Level, with_modes
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.nodes import Bootstrap, Node, Values


@dataclass(frozen=True, slots=True)
class Wanted:
    """What one broker should run."""

    node: Node
    identity: Values
    sources: Mapping[str, Layer]
    """The layer that won each key."""
    values: Values
    """Every key but the identity, with placeholders filled in."""
    at_start: Values
    """The keys that are read only at a start, with placeholders left in, so that a pool shares them."""
    live: Values
    defaults: Values
    """The operator's defaults, which are the lowest layer."""

    def declared(self, values: Values) -> Values:
        """The values that a spec declares, as opposed to the operator's defaults."""
        return {key: value for key, value in values.items() if self.sources[key].level is not Level.DEFAULT}


@dataclass(frozen=True, slots=True)
class Tie:
    loser: str
    winner: str
    key: str

    def __str__(self) -> str:
        return (
            f"BrokerOverride {self.winner} sets {self.key} otherwise at the same priority, and wins by name; "
            "change a priority"
        )


def by_precedence(layers: Iterable[Layer]) -> list[Layer]:
    """Weakest first. On a tie, the first by name is the stronger."""
    by_name = sorted(layers, key=lambda layer: layer.override, reverse=True)
    return sorted(by_name, key=lambda layer: (layer.level, layer.priority))


def flatten(layers: Iterable[Layer]) -> dict[str, Value]:
    return {key: value for layer in layers for key, value in layer.values.items()}


def declared_for(node: Node, ordered: Sequence[Layer]) -> Values:
    return expand(flatten(layer for layer in ordered if layer.reaches(node)), node)


def declared_by_node(cluster: Cluster, nodes: Iterable[Node], ordered: Sequence[Layer]) -> dict[Node, Values]:
    return {node: declared_for(node, layers_for(cluster, node, ordered)) for node in nodes}


def layers_for(cluster: Cluster, node: Node, layers: Iterable[Layer]) -> list[Layer]:
    """The layers that target this node, each without the keys that are for other nodes."""

    def narrowed(layer: Layer) -> Layer:
        roles = cluster.engine.roles
        taken = {key: value for key, value in layer.values.items() if not roles.turns_away(node, key, value)}
        return layer if len(taken) == len(layer.values) else replace(layer, values=taken)

    return [narrowed(layer) for layer in layers if layer.reaches(node)]


def merge(cluster: Cluster, bootstrap: Bootstrap, node: Node, ordered: Sequence[Layer]) -> Wanted:
    own = layers_for(cluster, node, ordered)
    if cluster.is_external:
        return _wanted(cluster, node, {}, [Layer(Level.DEFAULT, {}), *own], flatten(own))
    return with_defaults(cluster, bootstrap, node, own)


def with_defaults(cluster: Cluster, bootstrap: Bootstrap, node: Node, own: Sequence[Layer]) -> Wanted:
    engine = cluster.engine
    stack = [Layer(Level.DEFAULT, engine.defaults(node, bootstrap, declared_for(node, own))), *own]
    written = engine.fit_to_node(node, bootstrap, flatten(stack))
    identity = engine.fit_identity(engine.identity(node, bootstrap), bootstrap, written)
    return _wanted(cluster, node, identity, stack, written)


def _wanted(
    cluster: Cluster, node: Node, identity: Values, stack: Sequence[Layer], written: Values
) -> Wanted:
    values = expand(written, node)
    return Wanted(
        node=node,
        identity=identity,
        sources={key: layer for layer in stack for key in layer.values},
        values=values,
        at_start=with_modes(cluster.catalog, written, Mode.RESTART, Mode.FIXED),
        live=with_modes(cluster.catalog, values, Mode.LIVE),
        defaults=stack[0].values,
    )


def ties(wanted: Wanted, overrides: Iterable[Layer]) -> Iterator[Tie]:
    for layer in overrides:
        for key in layer.values if layer.reaches(wanted.node) else ():
            if _ties(layer, wanted.sources[key], key):
                yield Tie(layer.override, wanted.sources[key].override, key)


def merge_by_target(ordered: Sequence[Layer], level: Level) -> tuple[dict[Slot, Value], set[Tie]]:
    """The values of each client, or of each queue."""
    entries = [
        ((target, key), layer)
        for layer in ordered
        if layer.level is level
        for target in layer.scope
        for key in layer.values
    ]
    winners = dict(entries)
    tied = {
        Tie(layer.override, winners[slot].override, slot[1])
        for slot, layer in entries
        if _ties(layer, winners[slot], slot[1])
    }
    return {slot: layer.values[slot[1]] for slot, layer in winners.items()}, tied


def _ties(layer: Layer, winner: Layer, key: str) -> bool:
    is_as_strong = (winner.level, winner.priority) == (layer.level, layer.priority)
    return is_as_strong and winner.values[key] != layer.values[key]
