"""What one queue runs, and which layer sets each key: by the statuses, or as the brokers tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_applied, is_observed
from brokerconfig.api.parsing import nearest
from brokerconfig.api.status import Reason
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import Value, same
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Level
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError
from brokerconfig.preview import explaining
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.preview.explaining import ENGINE_DEFAULT, Explanation, ValueSource
from brokerconfig.preview.object_sets import ClusterObjects
from brokerconfig.resources.claims import choose_owner
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import frozen
from brokerconfig.state.ledger import Ledger

_OTHERS = "someone else"
_UNSEEN = "not seen yet"
_ASK_BROKERS = "--bootstrap asks the brokers"


@dataclass(frozen=True, slots=True)
class QueueValue:
    name: str
    key: Key | None
    source: str
    wanted: Value | None = None
    running: Value | None = None
    known: bool = False
    """Whether `running` is known."""
    state: str = ""
    layers: Sequence[ValueSource] = ()
    """The strongest first."""


@dataclass(slots=True)
class RunningQueue:
    name: str
    owner: str = ""
    state: str = ""
    """The owner's reason."""
    partitions: int | None = None
    replicas: int | None = None
    values: list[QueueValue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    meant: str = ""
    """With no owner: the nearest name that has one."""


class DeclaredQueue:
    """By the specs, and by what the operator last wrote in their statuses."""

    def __init__(self, objects: ClusterObjects, ledger: Ledger | None, name: str, now: datetime) -> None:
        self._cluster, self._ledger, self._name, self._now = objects.specs.cluster, ledger, name, now
        self._desired = objects.specs.resolve(ledger or Ledger(), now)
        self._context = QueueContext.of(self._cluster, objects.specs.nodes)
        self._manifests = {manifest.id: manifest for manifest in objects.policies}
        self._overrides = {manifest.name: manifest for manifest in objects.overrides}
        policy_set = objects.policy_set(self._context)
        claimants = policy_set.claimants(name)
        owner = choose_owner(claimants, next((each.id for each in claimants if each.was_owner), ""))
        self._owner = self._manifests[owner.id] if owner else None
        patterns = (pattern for pattern in policy_set.patterns_on(name, owner) if pattern.is_granted)
        self._policies = [*filter(None, [owner]), *patterns]
        self._declared = policy_set.names
        self._status = self._owner.status if self._owner and is_observed(self._owner) else {}
        self._layers = [
            (layer, remark)
            for layer, remark in explaining.strongest_first((), self._desired, now)
            if layer.level is Level.QUEUE and name in layer.scope
        ]

    def whole(self) -> RunningQueue:
        names = {
            *_usual_keys(self._context),
            *(key for policy in self._policies for key in policy.values),
            *(key for layer, _ in self._layers for key in layer.values),
            *(self._status.get("unmanagedKeys") or ()),
            *_pending(self._owner),
        }
        return self.only(sorted(names))

    def only(self, names: Sequence[str]) -> RunningQueue:
        found = RunningQueue(self._name, values=list(map(self._value, names)), notes=list(self._notes()))
        if self._owner:
            found.owner, found.state = f"QueuePolicy/{self._owner.id}", _reason(self._owner)
            found.partitions, found.replicas = self._status.get("partitions"), self._status.get("replicas")
        else:
            found.meant = next(iter(nearest(self._name, self._declared)), "")
        return found

    def _notes(self) -> Iterator[str]:
        if self._owner is None:
            yield (
                f"no QueuePolicy owns {self._name}, so the statuses do not tell whether it exists, nor what "
                f"others have set on it ({_ASK_BROKERS})"
            )
        elif self._status.get("unmanagedKeys"):
            yield f"a status has no value that someone else set; {_ASK_BROKERS}"
        if self._cluster.manifest.condition("Ready").get("reason") == Reason.BROKER_UNREACHABLE:
            yield "a broker is unreachable, so these values may be from before that"

    def _value(self, name: str) -> QueueValue:
        key, own = self._context.catalog.find(name), [*self._of_overrides(name), *self._of_policies(name)]
        inherited = self._inherited(name, key)
        winner = next((layer for layer in own if layer.wins_on), None)
        pending, is_others = _pending(self._owner), name in (self._status.get("unmanagedKeys") or ())
        beneath = inherited.layers
        if winner or is_others:
            beneath = [replace(layer, wins_on=()) for layer in beneath]
        if is_others and not winner:
            own.append(ValueSource(_OTHERS, None, wins_on=(self._name,), remark="set on the queue itself"))
        value = replace(inherited, layers=[*own, *beneath])
        if winner:
            value = replace(value, source=winner.resource, wanted=winner.value, running=None, known=False)

        setter = self._setter(winner)
        if lingering := self._lingering(name):
            return replace(value, running=None, known=False, state=lingering)
        if setter and is_applied(setter):
            return replace(value, running=value.wanted, known=True, state="applied")
        if name in (held := {**_pending(setter), **pending}) and setter not in self._overrides.values():
            # A key that is not set on the queue runs what it inherits.
            running, known = (
                (inherited.running, inherited.known) if held[name] is None else (held[name], True)
            )
            return replace(value, running=running, known=known, state=_reason(setter or self._owner))
        if setter and setter is self._owner and self._is_read():
            return replace(value, running=value.wanted, known=True, state="applied")
        if setter:
            return replace(value, state=_reason(setter))
        if is_others:
            return replace(value, source=_OTHERS, wanted=None, running=None, known=False, state="left alone")
        if not self._is_read():
            state = _reason(self._owner) if self._owner else "unless set on the queue"
            return replace(value, running=None, known=False, wanted=inherited.running, state=state)
        return value

    def _is_read(self) -> bool:
        """Whether the owner's status comes from a reading of the queue, and so lists all that differs."""
        if self._owner is None:
            return False
        is_resting = _reason(self._owner) == Reason.SUSPENDED and not self._owner.is_true("Reconciling")
        return bool(
            is_applied(self._owner)
            or _pending(self._owner)
            or (is_resting and self._status.get("partitions"))
        )

    def _setter(self, winner: ValueSource | None) -> Manifest | None:
        kind, _, id = (winner.resource if winner else "").partition("/")
        return self._overrides.get(id) if kind == "BrokerOverride" else self._manifests.get(id)

    def _lingering(self, name: str) -> str:
        """Why the queue may still run the value of an override or a pattern that has ended."""
        for layer, remark in self._layers:
            is_over = _reason(self._overrides[layer.override]) == Reason.EXPIRED
            if name in layer.values and remark.startswith("expired") and not is_over:
                return f"BrokerOverride {layer.override} has yet to fall back"
        held = self._cluster.manifest.status.get("discard") or {}
        can_discard = (key := self._context.catalog.find(name)) and key.protects_data
        return "may be held: WouldDiscard" if can_discard and self._name in held.get("queues", ()) else ""

    def _of_overrides(self, name: str) -> Iterator[ValueSource]:
        is_taken = False
        for layer, remark in self._layers:
            if name in layer.values:
                wins = not (is_taken or explaining.is_out_of_force(remark))
                is_taken |= wins
                place = layer.paths[name], f"queue {self._name}", layer.priority
                resource = f"BrokerOverride/{layer.override}"
                yield ValueSource(resource, layer.values[name], *place, (self._name,) * wins, remark)

    def _of_policies(self, name: str) -> Iterator[ValueSource]:
        """A policy that is invalid or suspended still wins: its keys stay as they are."""
        is_taken = any(layer.wins_on for layer in self._of_overrides(name))
        for policy in self._policies:
            if name in policy.values:
                wins, is_taken = not is_taken, True
                yield ValueSource(
                    f"QueuePolicy/{policy.id}",
                    policy.values[name],
                    policy.path_of([name]),
                    f"queues matching {policy.subject}" if policy.is_pattern else f"queue {policy.subject}",
                    policy.priority if policy.is_pattern else None,
                    (self._name,) * wins,
                    _reason(self._manifests[policy.id]),
                )

    def _inherited(self, name: str, key: Key | None) -> QueueValue:
        """The value that the queue has while nothing sets the key on it."""
        broker_key = self._context.rules.broker_key(self._cluster.catalog.version, name)
        if not broker_key:
            default = key.default if key else None
            layer = ValueSource(ENGINE_DEFAULT, default, wins_on=(self._name,))
            return QueueValue(name, key, ENGINE_DEFAULT, default, default, True, "default", [layer])
        found = explaining.of_brokers(self._cluster, self._desired, self._ledger, broker_key, self._now)
        return _from_brokers(name, key, found)


def _from_brokers(name: str, key: Key | None, found: Explanation) -> QueueValue:
    runs, source = found.brokers, f"the brokers' {found.name}"
    layers = [replace(layer, field=layer.field or found.name) for layer in found.layers]
    value = QueueValue(name, key, source, state="inherited", layers=layers)
    # Brokers that do not answer say nothing of what the others pass on.
    told = [run.running for run in runs if run.known]
    if told and not all(same(running, told[0]) for running in told):
        return replace(value, state="differs between brokers")
    return replace(value, wanted=told[0], running=told[0], known=True) if told else value


def _usual_keys(context: QueueContext) -> list[str]:
    """Those that matter enough for the engine's rules to ask what a queue inherits."""
    return [key for key in context.rules.inherited(context.catalog.version, {}) if context.catalog.find(key)]


def _pending(manifest: Manifest | None) -> dict[str, Value | None]:
    found = manifest.status.get("pendingKeys") if manifest and is_observed(manifest) else None
    return {each["key"]: frozen(each.get("running")) for each in found or ()}


def _reason(manifest: Manifest | None) -> str:
    return (
        str(manifest.condition("Ready").get("reason", _UNSEEN))
        if manifest and is_observed(manifest)
        else _UNSEEN
    )


async def ask_brokers(running: RunningCluster, cluster: Cluster, name: str) -> RunningQueue:
    """`running` has observed the cluster."""
    context = running.queue_context(cluster)
    try:
        names = await running.queue_names()
        queue = (await running.queues([name], context)).get(name)
    except UnreachableError as error:
        return RunningQueue(name, notes=[f"what it runs cannot be read: {error}"])
    if isinstance(queue, OperationError):
        return RunningQueue(name, notes=[f"what it runs cannot be read: {queue.message}"])
    if queue is None:
        meant = "".join(f"; did you mean {other}?" for other in nearest(name, names)[:1])
        return RunningQueue(name, notes=[f"the brokers show no queue {name}{meant}"])
    found = RunningQueue(name, partitions=queue.partitions, replicas=min(queue.replicas, default=None))
    for key, value in sorted({**queue.inherited, **queue.own}.items()):
        if key in queue.own or context.catalog.find(key):
            broker_key = context.rules.broker_key(cluster.catalog.version, key)
            beneath = f"the brokers' {broker_key}" if broker_key else ENGINE_DEFAULT
            source = "the queue itself" if key in queue.own else beneath
            found.values.append(QueueValue(key, context.catalog.find(key), source, None, value, True))
    return found
