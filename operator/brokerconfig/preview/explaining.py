"""One key of one cluster: every layer that sets it, the winner, and what each broker runs."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from operator import attrgetter

from brokerconfig.api.conditions import is_observed
from brokerconfig.catalog import suggestions
from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.values import Type, Value
from brokerconfig.config import merging
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import Layer, Level
from brokerconfig.config.merging import Wanted
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.queues import Portable, QueueRules, Translation
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.state.ledger import Ledger

HIDDEN = "(hidden)"
ENGINE_DEFAULT, _OUR_DEFAULT = "the engine's default", "brokerconfig's default"
_ITS_OWN = "the broker itself"
_STOPPED = {"Drifted": "drifted", "Held": "held", "Rejected": "rejected", "RolledBack": "rolled back"}
_CLIENTS = (QuotaEntity((("user", None),)), QuotaEntity((("ip", None),)))

# A QueuePolicy's own fields, each with a value by which the engine tells what it makes of the field.
_FIELDS = {
    "partitions": Portable(partitions=2),
    "replicas": Portable(replicas=2),
    "retention.maxAge": Portable(max_age_ms=1000),
    "retention.maxBytes": Portable(max_bytes=1024),
    "durability": Portable(durability="fsync"),
    "topics": Portable(topics=("a",)),
}
_COUNTS = {
    "partitions": "How many partitions a queue has. It can only grow.",
    "replicas": "How many copies of a queue there are.",
}


class NoSuchKeyError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ValueSource:
    resource: str
    value: Value | None
    field: str = ""
    scope: str = ""
    priority: int | None = None
    wins_on: tuple[str, ...] = ()
    remark: str = ""


@dataclass(frozen=True, slots=True)
class Run:
    broker: str
    wanted: Value | None
    source: str
    running: Value | None
    known: bool
    """Whether `running` is known."""
    state: str


@dataclass(slots=True)
class Explanation:
    name: str
    key: Key | None
    """None for one that passes by allowUnknownKeys."""
    subject: str
    """broker, queue or quota."""
    layers: list[ValueSource] = field(default_factory=list)
    """The strongest first."""
    brokers: list[Run] = field(default_factory=list)
    inherits: str = ""
    """For a queue's key: the broker's key whose value holds while it is not set."""


def explain(objects: ClusterObjects, ledger: Ledger | None, asked: str, now: datetime) -> list[Explanation]:
    """More than one, if brokers and queues both have a key of this name."""
    cluster = objects.specs.cluster
    desired = objects.specs.resolve(ledger or Ledger(), now)
    context, found = QueueContext.of(cluster, objects.specs.nodes), []
    declared = [*cluster.layers, *(outcome.written.layer for outcome in desired.overrides.values())]
    is_declared = any(asked in layer.values for layer in declared if layer.level.is_of_brokers)
    for each in look_up(cluster.engine, cluster.catalog.version, asked, is_declared):
        if each.subject == "broker":
            each = of_brokers(cluster, desired, ledger, each.name, now)
        elif each.subject == "queue":
            overrides = list(_by_scope(desired, Level.QUEUE, each.name, now))
            overridden = {queue for layer in overrides for queue in layer.wins_on}
            each.layers = [*overrides, *_policies(objects, context, each.name, overridden)]
        else:
            each.layers = list(_by_scope(desired, Level.CLIENT, each.name, now))
        found.append(each)
    return found


def look_up(engine: Engine, version: str, asked: str, is_declared: bool = False) -> list[Explanation]:
    """What the catalogs alone say. `is_declared` is for a broker's key that passes by allowUnknownKeys."""
    brokers, queues, found = engine.catalog(version), engine.queues.catalog(version), []
    if (key := _head(brokers, asked)) or is_declared:
        found.append(Explanation(key.name if key else asked, key, "broker"))
    if key := _head(queues, asked) or (None if found else _of_field(engine.queues, queues, asked)):
        found.append(
            Explanation(key.name, key, "queue", inherits=engine.queues.broker_key(version, key.name))
        )
    quotas = [engine.quota_catalog(client) for client in _CLIENTS]
    if key := next(filter(None, (catalog.find(asked) for catalog in quotas)), None):
        found.append(Explanation(asked, key, "quota"))
    if not found:
        close = filter(None, (suggestions.closest(each, asked[:255]) for each in (brokers, queues, *quotas)))
        meant = get_close_matches(asked[:255], _FIELDS, 1, 0.85) or get_close_matches(
            asked[:255], close, 1, 0
        )
        fix = brokers.advice(asked) or (f"did you mean {meant[0]}?" if meant else "check the name")
        raise NoSuchKeyError(f"{asked} is not a key of {brokers.title}; {fix}")
    return found


def of_brokers(
    cluster: Cluster, desired: Desired, ledger: Ledger | None, name: str, now: datetime
) -> Explanation:
    key = _head(cluster.catalog, name)
    return _Broker(cluster, desired, ledger, key.name if key else name, now).explanation()


def is_out_of_force(remark: str) -> bool:
    return remark.startswith(("expired", "left out"))


def _head(catalog: Catalog, name: str) -> Key | None:
    key = catalog.find(name)
    return catalog.find(key.head) if key and key.head else key


def _of_field(rules: QueueRules, catalog: Catalog, asked: str) -> Key | None:
    name = asked.removeprefix("spec.")
    if name not in _FIELDS:
        return None
    for translation in rules.translate(_FIELDS[name]):
        if isinstance(translation, Translation):
            return _head(catalog, translation.key)
        raise NoSuchKeyError(f"a QueuePolicy for this engine cannot have {name}: {translation.message}")
    return Key(name, Type.INTEGER, mode=Mode.LIVE, meaning=_COUNTS[name])


class _Broker:
    def __init__(
        self, cluster: Cluster, desired: Desired, ledger: Ledger | None, name: str, now: datetime
    ) -> None:
        self._cluster, self._desired, self._ledger = cluster, desired, ledger
        self._name, self._now = name, now
        self._key = cluster.catalog.find(name)
        self._mode = self._key.mode if self._key else Mode.RESTART
        self._statuses = {broker["name"]: broker for broker in cluster.manifest.status.get("brokers") or ()}

    def explanation(self) -> Explanation:
        runs = [self._run(wanted) for wanted in self._desired.brokers.values() if self._is_for(wanted)]
        return Explanation(self._name, self._key, "broker", list(self._layers(runs)), runs)

    def _is_for(self, wanted: Wanted) -> bool:
        """False if the broker's role has no such key."""
        default = self._cluster.catalog.effective(self._name, {})
        is_set = self._name in wanted.values or self._name in wanted.identity
        return is_set or not self._cluster.engine.roles.turns_away(wanted.node, self._name, default or "")

    def _layers(self, runs: list[Run]) -> Iterator[ValueSource]:
        name, brokers = self._name, self._desired.brokers
        for layer, remark in strongest_first(self._cluster.layers, self._desired, self._now):
            if name in layer.values and layer.level.is_of_brokers:
                wins = (pod for pod, wanted in brokers.items() if _is_same(wanted.sources.get(name), layer))
                value = f"secretKeyRef {layer.secrets[name]}" if name in layer.secrets else layer.values[name]
                yield ValueSource(
                    self._resource(layer),
                    value if name in layer.secrets else self._shown(value),
                    layer.paths[name],
                    ", ".join(sorted(layer.scope)) or "all brokers",
                    layer.priority if layer.override else None,
                    () if is_out_of_force(remark) else tuple(wins),
                    remark,
                )
        ours: dict[Value, list[Wanted]] = {}
        for wanted in brokers.values():
            if name in wanted.defaults:
                ours.setdefault(wanted.defaults[name], []).append(wanted)
        for default, having in ours.items():
            wins = (broker.node.name for broker in having if broker.sources[name].level is Level.DEFAULT)
            yield ValueSource(_OUR_DEFAULT, default, wins_on=tuple(wins))
        if self._cluster.is_external:
            if undeclared := tuple(run.broker for run in runs if run.source == _ITS_OWN):
                yield ValueSource(_ITS_OWN, None, wins_on=undeclared, remark="as whoever runs it has set it")
        elif self._key and self._mode is not Mode.DERIVED:
            wins = (run.broker for run in runs if run.source == ENGINE_DEFAULT)
            remark = f"that of {self._key.inherits}" if self._key.inherits else ""
            builtin = None if self._key.inherits else self._key.default
            yield ValueSource(ENGINE_DEFAULT, builtin, wins_on=tuple(wins), remark=remark)

    def _resource(self, layer: Layer | None) -> str:
        if layer is None:
            return "its pool" if self._mode is Mode.DERIVED else ENGINE_DEFAULT
        if layer.level is Level.DEFAULT:
            return _OUR_DEFAULT
        return f"BrokerOverride/{layer.override}" if layer.override else f"BrokerCluster/{self._cluster.name}"

    def _run(self, wanted: Wanted) -> Run:
        pod, name = wanted.node.name, self._name
        if self._cluster.is_external:
            return self._run_on_external(wanted)
        value = self._cluster.catalog.effective(name, {**wanted.values, **wanted.identity})
        known, running, state = self._running(wanted, value)
        source = self._resource(wanted.sources.get(name))
        return Run(pod, self._shown(value), source, self._shown(running), known, state)

    def _run_on_external(self, wanted: Wanted) -> Run:
        """Only a declared key has a wanted value. The ledger has what the broker last reported."""
        broker, name, value = wanted.node.name, self._name, wanted.values.get(self._name)
        status, entry = self._statuses.get(broker), self._ledger.brokers.get(broker) if self._ledger else None
        source = _ITS_OWN if value is None else self._resource(wanted.sources[name])
        if status is None or status["state"] in ("Unreachable", "Unchecked"):
            state = status["state"].lower() if status else "not seen yet"
            return Run(broker, self._shown(value), source, None, False, state)
        told = {**(entry.foreign_keys or {}), **entry.reported} if entry else {}
        # The ledger has no value that may be a secret.
        known = bool(told and self._key and not (self._key.sensitive or self._key.may_be_secret))
        running = self._cluster.catalog.effective(name, {k: v for k, v in told.items() if v is not None})
        if value is None:
            state = "not declared"
        elif name in status.get("pendingKeys", ()):
            state = "not applied yet" if self._mode is Mode.LIVE else "awaits a restart"
            state = _STOPPED.get(status["state"], state)
        elif running != value and self._is_unapplied(wanted):
            known, state = known and running is not None, "not applied"
        elif is_observed(self._cluster.manifest):
            known, running, state = True, value, "applied"
        else:
            state = "not seen yet"
        return Run(broker, self._shown(value), source, self._shown(running) if known else None, known, state)

    def _is_unapplied(self, wanted: Wanted) -> bool:
        """An override's refused key is not among the broker's pending keys, so only the ledger tells."""
        entry = self._ledger.brokers.get(wanted.node.name) if self._ledger else None
        if entry is None or self._mode is not Mode.LIVE or not wanted.sources[self._name].override:
            return False
        return entry.applied.get(self._name) != wanted.values[self._name]

    def _running(self, wanted: Wanted, value: Value | None) -> tuple[bool, Value | None, str]:
        """By what the operator last saw: its status, and its ledger."""
        pod, name, catalog = wanted.node.name, self._name, self._cluster.catalog
        status, ledger = self._statuses.get(pod), self._ledger
        entry = ledger.brokers.get(pod) if ledger else None
        if status is None:
            return False, None, "not seen yet"
        if status["state"] in ("Unreachable", "Failed") or (entry and entry.restart and entry.restart.begun):
            return False, None, status["state"].lower()
        if name in status.get("unmanagedKeys", ()):
            return False, None, "set by someone else"
        if entry and name in entry.shadowed:
            return False, None, "shadowed by a flag or a variable"
        if entry and entry.foreign and name not in wanted.declared(wanted.values):
            fixed = entry.fixed or {}
            return name in fixed, fixed.get(name), "not on our file"
        pending = name in status.get("pendingKeys", ())
        if ledger and entry and entry.good and self._mode is not Mode.LIVE:
            started = {**expand(ledger.records[entry.good].values, wanted.node), **entry.identity}
            running = catalog.effective(name, started)
            return True, running, "applied" if running == value else "awaits a restart"
        if pending and self._mode is not Mode.LIVE:
            return False, None, "awaits a restart"
        if pending:
            drifted = status["state"] == "Drifted" or (entry and entry.applied.get(name, ()) == value)
            return False, None, "drifted" if drifted else _STOPPED.get(status["state"], "not applied yet")
        if entry and name in entry.applied:
            return True, entry.applied[name], "applied" if entry.applied[name] == value else "not applied yet"
        if not is_observed(self._cluster.manifest):
            return False, None, "not seen yet"
        return True, value, "applied"

    def _shown(self, value: Value | None) -> Value | None:
        # A key that we do not know may hold a secret.
        return HIDDEN if value is not None and (self._key is None or self._key.sensitive) else value


def _is_same(one: Layer | None, other: Layer) -> bool:
    place = attrgetter("level", "override", "scope")
    return one is not None and place(one) == place(other)


def _override_layers(desired: Desired, now: datetime) -> Iterator[tuple[Layer, str]]:
    for outcome in desired.overrides.values():
        if outcome.in_force is not outcome.written:
            yield outcome.written.layer, "left out, as invalid"
        if (override := outcome.in_force) is None:
            continue
        if override.expires_at:
            verb = "expired" if override.has_expired(now) else "expires"
            yield override.layer, f"{verb} at {override.expires_at.isoformat()}"
        else:
            yield override.layer, "" if override is outcome.written else "its last valid spec"


def strongest_first(others: Sequence[Layer], desired: Desired, now: datetime) -> list[tuple[Layer, str]]:
    """These layers and the overrides', each with its remark."""
    of_overrides = list(_override_layers(desired, now))
    remarks = {id(layer): remark for layer, remark in of_overrides}
    layers = merging.by_precedence([*others, *(layer for layer, _ in of_overrides)])
    return [(layer, remarks.get(id(layer), "")) for layer in reversed(layers)]


def _by_scope(desired: Desired, level: Level, name: str, now: datetime) -> Iterator[ValueSource]:
    """The overrides of clients or of queues."""
    taken: set[str] = set()
    for layer, remark in strongest_first((), desired, now):
        if layer.level is level and name in layer.values:
            wins = () if is_out_of_force(remark) else tuple(sorted(layer.scope - taken))
            taken.update(wins)
            resource, scope = f"BrokerOverride/{layer.override}", ", ".join(sorted(layer.scope))
            scope = f"queue {scope}" if level is Level.QUEUE else scope
            yield ValueSource(
                resource, layer.values[name], layer.paths[name], scope, layer.priority, wins, remark
            )


def _policies(
    objects: ClusterObjects, context: QueueContext, name: str, overridden: Set[str]
) -> Iterator[ValueSource]:
    read = [(manifest, read_policy(manifest, context, Access.FULL)) for manifest in objects.policies]
    read.sort(key=lambda pair: (pair[1].is_pattern, -pair[1].priority, pair[0].name))
    for manifest, policy in read:
        if (value := getattr(policy, name) if name in _COUNTS else policy.values.get(name)) is not None:
            yield ValueSource(
                f"QueuePolicy/{policy.id}",
                value,
                scope=f"queues matching {policy.subject}" if policy.is_pattern else f"queue {policy.subject}",
                priority=policy.priority if policy.is_pattern else None,
                wins_on=(policy.subject,) if manifest.owns_queue and policy.subject not in overridden else (),
                remark=manifest.condition("Ready").get("reason", "not seen yet"),
            )
