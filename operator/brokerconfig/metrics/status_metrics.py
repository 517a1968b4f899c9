"""Counts objects by their statuses, as the watches show them. All replicas of a shard agree.

The counts are updated event by event, so a scrape costs the same for ten policies as for ten thousand.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from brokerconfig.api.cluster import BrokerState
from brokerconfig.api.kinds import KINDS
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.metrics import NO_CLUSTER, Cluster
from brokerconfig.metrics.gauges import gauge
from brokerconfig.metrics.user_metrics import UserMetrics

_Body = Mapping[str, Any]
_CLUSTER_KIND, _USER_KIND = "BrokerCluster", "BrokerUser"
_REASONS = frozenset({ConditionType.APPLIED, *Reason})
# In the order in which kstatus looks for them.
_STATES = (ConditionType.RECONCILING, ConditionType.STALLED, ConditionType.READY)


class _ObjectState(NamedTuple):
    kind: str
    state: str
    reason: str
    drifted: bool


# Thousands of objects are in the same state, so they share one tuple.
_state = cache(_ObjectState)


@dataclass(frozen=True, slots=True)
class _Brokers:
    engine: str
    states: Counter[str]
    bytes_left: int


class StatusMetrics(Collector):
    def __init__(self, shown: Callable[[Cluster], bool] = lambda cluster: True) -> None:
        self._shown = shown
        self._objects: dict[str, dict[str, tuple[Cluster, _ObjectState]]] = {kind.name: {} for kind in KINDS}
        self._counts: dict[Cluster, Counter[_ObjectState]] = {}
        self._clusters: dict[Cluster, _Brokers] = {}
        self._users = UserMetrics()

    def observe(self, kind: str, namespace: str, name: str, body: _Body | None) -> None:
        if kind not in self._objects:
            return
        objects, id = self._objects[kind], sys.intern(f"{namespace}/{name}")
        if before := objects.pop(id, None):
            self._count(*before, -1)
            if kind == _USER_KIND:
                self._users.remove(before[0], id)
        if body:
            objects[id] = _cluster_of(namespace, name, body), _state_of(kind, body)
            self._count(*objects[id], 1)
            if kind == _USER_KIND:
                self._users.add(objects[id][0], id, body)
        if kind == _CLUSTER_KIND and body:
            brokers = (body.get("status") or {}).get("brokers") or ()
            states = Counter(broker.get("state") for broker in brokers)
            moves = (body.get("status") or {}).get("moves") or {}
            left = moves.get("bytes", 0) - moves.get("bytesDone", 0)
            self._clusters[namespace, name] = _Brokers(body["spec"]["engine"], states, left)
        elif kind == _CLUSTER_KIND:
            self._clusters.pop((namespace, name), None)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_brokers()
        yield from self._of_objects()
        yield from self._users.collect(filter(self._shown, self._clusters), time.time())

    def _count(self, cluster: Cluster, counted_state: _ObjectState, step: int) -> None:
        counts = self._counts.setdefault(cluster, Counter())
        counts[counted_state] += step
        if not counts[counted_state]:
            del counts[counted_state]
        if not counts:
            del self._counts[cluster]

    def _of_brokers(self) -> Iterator[Metric]:
        info = gauge("cluster_info", "1 for each BrokerCluster.", "engine")
        brokers = gauge("brokers", "Brokers in each state.", "state")
        pending = gauge("pending_restarts", "Brokers that have yet to restart, or to finish restarting.")
        to_move = gauge("bytes_to_move", "What a drain, rebalance or change of replicas has yet to copy.")
        for cluster, counted in self._clusters.items():
            if not self._shown(cluster):
                continue
            info.add_metric([*cluster, counted.engine], 1)
            for state in BrokerState:
                brokers.add_metric([*cluster, state.value], counted.states[state])
            unfinished = counted.states[BrokerState.RESTART_PENDING] + counted.states[BrokerState.RESTARTING]
            pending.add_metric(cluster, unfinished)
            to_move.add_metric(cluster, counted.bytes_left)
        yield from (info, brokers, pending, to_move)

    def _of_objects(self) -> Iterator[Metric]:
        by_reason: Counter[tuple[str, ...]] = Counter()
        clusters = filter(self._shown, self._clusters)
        stalled = Counter({(*cluster, kind.name): 0 for cluster in clusters for kind in KINDS})
        drifted = stalled.copy()
        for named, counts in self._counts.items():
            if not self._shown(named):
                continue
            cluster = named if named in self._clusters else NO_CLUSTER
            for state, count in counts.items():
                by_reason[*cluster, state.kind, state.state, state.reason] += count
                stalled[*cluster, state.kind] += count * (state.state == ConditionType.STALLED)
                drifted[*cluster, state.kind] += count * state.drifted
        for family, figures in (
            (
                gauge("objects", "Objects in each state, by its reason.", "kind", "state", "reason"),
                by_reason,
            ),
            (gauge("stalled_objects", "Objects that wait for a person to act.", "kind"), stalled),
            (gauge("drifted_objects", "Objects whose drift is reported and not repaired.", "kind"), drifted),
        ):
            for labels, count in figures.items():
                family.add_metric(labels, count)
            yield family


def _cluster_of(namespace: str, name: str, body: _Body) -> Cluster:
    reference = body["spec"].get("clusterRef") or {"name": name}
    return sys.intern(reference.get("namespace") or namespace), sys.intern(reference["name"])


def _state_of(kind: str, body: _Body) -> _ObjectState:
    status = body.get("status") or {}
    if status.get("observedGeneration") != body["metadata"].get("generation"):
        return _state(kind, ConditionType.RECONCILING.value, "Unobserved", False)
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    holding = {name for name, condition in conditions.items() if condition["status"] == "True"}
    state = next((state.value for state in _STATES if state in holding), "Waiting")
    reason = (conditions.get(state) or conditions.get(ConditionType.READY) or {}).get("reason")
    # Anyone who may write a status can put any reason there.
    return _state(kind, state, reason if reason in _REASONS else "Other", ConditionType.DRIFTED in holding)
