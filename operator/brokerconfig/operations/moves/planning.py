"""Plans the moves of one pass: follows the batch, cancels what is no longer wanted, and refills it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from brokerconfig.api.cluster import BrokerState, MovesStatus
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.moves import read_throttle
from brokerconfig.engines.commands import Command
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import CancelMoves, ElectLeaders, Moving, Reassign, SetTemporaryKeys
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import ComparedView, Notice
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.moves import departures, holds, progress, recovery
from brokerconfig.operations.moves.batch import Batch, InFlight
from brokerconfig.operations.moves.requests import Requests, has_new_request, holders, with_balanced
from brokerconfig.operations.moves.temporary_keys import plan_keys
from brokerconfig.operations.moves.work import Work, holding, plan_work
from brokerconfig.operations.restart.rolling import awaits_its_turn
from brokerconfig.operations.steps import Step
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.moves import Checkpoint, MovePurpose, Moves, TemporaryKeys, Transfer
from brokerconfig.wording import brokers_named, counted, some_of

_PARTITIONS_PER_SECOND = 5000
_SLOWEST_POLL = 10.0
# The cluster's own messages name other teams' queues.
_TOLD_TO_POLICIES = {
    Reason.MOVE_STUCK: "are not being copied; check that it has leaders, and raise spec.balance.throttle",
    Reason.DOES_NOT_FIT: "may not fit the fullest disk of a broker; make room there",
    Reason.UNSUPPORTED: "cannot be changed; see the condition Limited of its BrokerCluster",
    Reason.SUSPENDED: "wait for the end of the cluster's spec.suspend",
}


def needs_layout(cluster: Cluster, ledger: Ledger, seen: Observation) -> bool:
    if (moving := cluster.engine.moving) is None or not ledger.booted:
        return False
    record = ledger.moves or Moves()
    requests = Requests.of(cluster, moving, record, seen)
    answering = {node.id for node in holders(cluster, moving, seen) if node.name in seen.reports}
    # What we set on a broker that is away is lifted when it is back.
    keys = {id: keys for id, keys in record.keys.brokers.items() if id in answering}
    return bool(
        requests.drain
        or requests.counts
        or requests.rebalance
        or replace(record, keys=replace(record.keys, brokers=keys), balanced=None) != Moves()
        or (cluster.spec.balance.policy == "Automatic") == (record.balanced is None)
        or (ledger.moves is None and recovery.may_have_unrecorded(cluster, moving, seen.reports.values()))
    )


def plan_moves(view: ComparedView, held_by: Problem | None) -> Step:
    cluster, layout = view.cluster, view.seen.layout
    if (moving := cluster.engine.moving) is None:
        return Step(view)
    if isinstance(layout, Layout):
        rate = read_throttle(cluster.spec.balance)
        record = view.ledger.moves or recovery.recover(view, moving, layout, rate)
        return _Pass(view, held_by, moving, layout, with_balanced(cluster, record, layout), rate).step()
    requests = Requests.of(cluster, moving, view.ledger.moves or Moves(), view.seen)
    notices: list[Notice] = [*departures.unknown_names(cluster, requests)]
    if layout and (requests.drain or requests.rebalance):
        notices.append(layout)
    return Step(
        view,
        notices,
        drained=dict.fromkeys(requests.drain, False),
        status={} if layout or not view.seen.reports else {"moves": None},
        queue_problems=dict.fromkeys(requests.counts, layout) if layout else {},
    )


@dataclass(frozen=True)
class _Pass:
    view: ComparedView
    held_by: Problem | None
    moving: Moving
    seen: Layout
    record: Moves
    rate: int

    def step(self) -> Step:
        view, requests = self.view, self.requests
        batch = tuple(sorted([*(flight.transfer for flight in self.batch.in_flight), *self.begun]))
        keys, writes = plan_keys(
            view, self.moving, self.layout, self.record.keys, batch, self.rate, self._cordoned()
        )
        is_busy = bool(batch or self.work.moves or self._has_throttle(keys) or self.is_interrupted)
        record = Moves(
            batch=batch,
            keys=keys,
            checkpoint=self._checkpoint(batch, keys) if batch or writes else None,
            done=self.done if is_busy else None,
            drained=self.record.drained,
            registered=self.record.registered,
            balanced=self._balanced(),
        )
        record, unregistering = departures.follow(view, self.layout, record, requests)
        commands = [*self._commands(writes), *unregistering]
        status: dict[str, object] = {"moves": self._status() if is_busy else None}
        if self.is_rebalanced and has_new_request(view.cluster):
            status["rebalanced"] = view.cluster.rebalance_request
        is_known = not self.layout.hidden
        return Step(
            view.with_ledger(replace(view.ledger, moves=None if record == Moves() else record)),
            [
                *departures.unknown_names(view.cluster, requests),
                *self._problems(bool(writes)),
                *self._events(),
                *self._poll(record, commands),
            ],
            commands,
            {name: is_known and id not in self.holding for name, id in requests.drain.items()},
            status,
            self._queue_problems(),
        )

    # What there is to do.

    @cached_property
    def requests(self) -> Requests:
        return Requests.of(self.view.cluster, self.moving, self.record, self.view.seen)

    @cached_property
    def batch(self) -> Batch:
        # A cordon of ours that is no longer wanted is lifted in this very pass.
        key, _ = self.moving.cordon
        brokers = {
            id: space._replace(accepts=space.is_up) if key in self.record.keys.brokers.get(id, ()) else space
            for id, space in self.seen.brokers.items()
        }
        return Batch.of(self.record.batch, replace(self.seen, brokers=brokers), self.is_overdue)

    @property
    def layout(self) -> Layout:
        return self.batch.layout

    @cached_property
    def holding(self) -> set[int]:
        """The drained brokers that still have a replica."""
        return holding(self.layout, self.requests.leaving)

    @cached_property
    def outage(self) -> Wait | None:
        return holds.by_cluster(self.view, self.moving, self.layout, self.requests)

    @cached_property
    def work(self) -> Work:
        return Work() if self.outage else plan_work(self.layout, self.requests)

    @property
    def is_interrupted(self) -> bool:
        """There was work, and what is left of it cannot be told now."""
        is_asked = self.holding or self.requests.rebalance or self.requests.counts
        return bool(self.outage and is_asked and self.record.done is not None)

    @cached_property
    def is_rebalanced(self) -> bool:
        is_moving = any(flight.transfer.purpose is MovePurpose.REBALANCE for flight in self.batch.in_flight)
        is_planned = not (self.outage or self.work.stall or self.holding)
        is_left = is_moving or MovePurpose.REBALANCE in self.work.moves
        return self.requests.rebalance and is_planned and not is_left

    # What happens to the batch.

    @property
    def is_overdue(self) -> bool:
        checkpoint = self.record.checkpoint
        return checkpoint is not None and self.view.now - checkpoint.at > self.view.cluster.timeout

    @cached_property
    def stuck(self) -> Sequence[InFlight]:
        checkpoint, batch = self.record.checkpoint, self.batch
        is_same = len(batch.in_flight) == len(self.record.batch)
        has_gained = checkpoint is None or batch.left < checkpoint.left or not self.layout.has_sizes
        return batch.in_flight if is_same and self.is_overdue and not has_gained else ()

    @cached_property
    def roll_waits(self) -> bool:
        """A roll that has had its turn, and still cannot go on, may need these very moves."""
        return bool(self.record.batch) and awaits_its_turn(self.view, self.held_by)

    @cached_property
    def cancelled(self) -> list[InFlight]:
        def is_hopeless(flight: InFlight) -> bool:
            spaces = (self.layout.brokers.get(id) for id in flight.adding)
            return self.roll_waits or not all(space and space.is_up for space in spaces)

        return [
            flight
            for flight in self.batch.in_flight
            if flight.transfer.purpose is not MovePurpose.UNKNOWN
            if not self.requests.still_wants(flight.transfer) or (self.stuck and is_hopeless(flight))
            # Otherwise only a new replica has every message.
            if not set(flight.partition.settled) <= set(flight.partition.lagging)
        ]

    @cached_property
    def waits(self) -> Mapping[MovePurpose, Wait]:
        found = {
            purpose: holds.by_gates(self.view, self.held_by, purpose, self.layout, self.requests)
            for purpose in self.work.moves
        }
        return {purpose: wait for purpose, wait in found.items() if wait}

    @cached_property
    def begun(self) -> list[Transfer]:
        free = {purpose: moves for purpose, moves in self.work.moves.items() if purpose not in self.waits}
        return [] if self.roll_waits else self.batch.refill(free, self.rate)

    def _cordoned(self) -> set[int]:
        """A drain that does not fit, or is not yet allowed, must not keep queues from being created."""
        key, _ = self.moving.cordon
        may_begin = not (self.outage or self.work.stall or MovePurpose.DRAIN in self.waits)
        return {
            id
            for id in self.requests.leaving & self.layout.brokers.keys()
            if key in self.record.keys.brokers.get(id, ())
            or (may_begin and self.layout.brokers[id].can_cordon)
        }

    def _commands(self, writes: SetTemporaryKeys) -> Iterator[Command]:
        if self.cancelled:
            yield CancelMoves([flight.transfer.change for flight in self.cancelled])
        if self.begun:
            yield Reassign([transfer.change for transfer in self.begun], writes)
        elif writes:
            yield writes
        placed = (
            self.layout.partitions if self.is_rebalanced else (each.partition for each in self.batch.arrived)
        )
        if misled := [each[:2] for each in placed if each.leader != each.replicas[0] and not each.is_moving]:
            yield ElectLeaders(misled)

    # What is stored.

    @property
    def done(self) -> tuple[int, int]:
        partitions, size = self.record.done or (0, 0)
        arrived = self.batch.arrived
        return partitions + len(arrived), size + sum(flight.transfer.size for flight in arrived)

    def _has_throttle(self, keys: TemporaryKeys) -> bool:
        answering = (broker.node.id for broker in self.view.brokers if broker.report)
        rates = (key for id in answering for key in keys.brokers.get(id, ()) if key in self.moving.rate_keys)
        return bool(any(rates) or keys.items or keys.replaced)

    def _checkpoint(self, batch: Sequence[Transfer], keys: TemporaryKeys) -> Checkpoint:
        """It is renewed once in each timeout, so that mere progress writes no ledger."""
        record = self.record
        is_same = [each.change for each in batch] == [
            each.change for each in record.batch
        ] and keys == record.keys
        if record.checkpoint and is_same and (self.stuck or not (self.is_overdue and self.batch.in_flight)):
            return record.checkpoint
        return Checkpoint(self.view.now, self.batch.left + sum(transfer.size for transfer in self.begun))

    def _balanced(self) -> tuple[int, ...] | None:
        if self.record.balanced is None:
            return None
        present = (node.id for node in holders(self.view.cluster, self.moving, self.view.seen))
        return tuple(
            sorted({*self.record.balanced, *(present if self.is_rebalanced else ())} - self.requests.leaving)
        )

    # What is reported.

    def _obstacle(self, purpose: MovePurpose) -> Wait | None:
        """Why these moves do not go on."""
        if stuck := [flight.partition for flight in self.stuck if flight.transfer.purpose is purpose]:
            timeout = self.view.cluster.spec.rollout.timeout
            fix = "raise spec.balance.throttle above what is written to it, or see the logs of its brokers"
            return Wait(Reason.MOVE_STUCK, f"the copy of {some_of(stuck)} has not gained in {timeout}; {fix}")
        if self.outage or purpose not in self.work.moves:
            return self.outage
        if purpose in self.waits or self.record.batch or self.begun:
            return self.waits.get(purpose)
        return holds.of_moves_left_out(self.work.moves[purpose])

    def _problems(self, has_writes: bool) -> Iterator[Notice]:
        """A change of `replicas` is its policy's business, and leaves the cluster's conditions alone."""
        if self.work.stall:
            yield self.work.stall
        under_way = {flight.transfer.purpose for flight in self.batch.in_flight}
        is_due = {
            MovePurpose.DRAIN: bool(self.holding),
            MovePurpose.REBALANCE: self.requests.rebalance and not (self.is_rebalanced or self.holding),
        }
        for purpose, due in is_due.items():
            obstacle = self._obstacle(purpose) if due else None
            yield from obstacle.notices() if obstacle else ()
            if purpose in under_way or (due and not (obstacle or self.work.stall)):
                yield Problem(Reason.MOVING, self._activity(purpose, due), frozenset())
        shown = self.view.cluster.manifest.status.get("moves") or {}
        if has_writes and not self.begun and shown.get("purpose") != MovePurpose.REPLICAS and not under_way:
            reason = Reason.SUSPENDED if self.view.cluster.spec.suspend else Reason.MOVING
            yield Problem(reason, "throttles or cordons are to be changed", frozenset())

    def _activity(self, purpose: MovePurpose, is_due: bool) -> str:
        if not is_due:
            return f"cancelling the {purpose.lower()}"
        if purpose is MovePurpose.REBALANCE:
            return "evening out the brokers"
        names = brokers_named(name for name, id in self.requests.drain.items() if id in self.holding)
        ours = {flight.transfer.purpose for flight in self.batch.in_flight} | self.work.moves.keys()
        if purpose in ours:
            return f"moving replicas off {names}"
        return f"waiting for other reassignments, which leave replicas on {names}"

    def _queue_problems(self) -> dict[str, Problem]:
        problems = dict(self.work.queue_stalls)
        if self.requests.counts and (obstacle := self._obstacle(MovePurpose.REPLICAS)):
            reason = obstacle.reason if obstacle.reason in _TOLD_TO_POLICIES else Reason.APPLYING
            affected = {flight.partition.queue for flight in self.stuck} or self.requests.counts.keys()
            for queue in affected & self.requests.counts.keys():
                message = _TOLD_TO_POLICIES.get(reason, "wait until the brokers are up and free")
                problems.setdefault(queue, Problem(reason, f"the replicas of {queue} {message}"))
        return problems

    def _events(self) -> Iterator[Event]:
        before = self.view.cluster.manifest.status.get("brokers") or ()
        draining = {broker["name"] for broker in before if broker["state"] == BrokerState.DRAINING}
        emptied = [
            name for name, id in self.requests.drain.items() if name in draining and id not in self.holding
        ]
        if emptied and self.record.done:
            yield Event("ReplicasMoved", f"{brokers_named(emptied)} holds no replica any more")
        if self.is_rebalanced:
            yield Event(
                "Rebalanced", f"the brokers are even, after moving {counted(self.done[0], 'partition')}"
            )

    def _status(self) -> MovesStatus | None:
        shown = self.view.cluster.manifest.status.get("moves")
        planned = [move for moves in self.work.moves.values() for move in moves]
        purposes = [*self.work.moves, *(flight.transfer.purpose for flight in self.batch.in_flight)]
        status = progress.moves_status(purposes, self.done, self.batch, planned)
        if shown and (self.outage or set(purposes) <= {MovePurpose.UNKNOWN}):
            earlier = MovesStatus.model_validate({**shown, "secondsLeft": None})
            status = earlier if self.outage else status.model_copy(update={"purpose": earlier.purpose})
        if self.outage or self.stuck or not (self.batch.in_flight or self.begun):
            return status
        seconds = progress.seconds_left(self.view, self.moving, self.batch, planned, self.rate)
        return status.model_copy(update={"seconds_left": seconds})

    def _poll(self, record: Moves, commands: Sequence[Command]) -> Iterator[datetime]:
        """Slower for a large cluster, and for a command that the brokers keep refusing."""
        now, seconds = self.view.now, _SLOWEST_POLL
        if self.batch.in_flight or self.roll_waits:
            seconds = 1.0
        elif commands:
            seconds = min(
                seconds, (now - record.checkpoint.at).total_seconds() / 10 + 0.5 if record.checkpoint else 2.0
            )
        elif not (self.requests.counts or record.drained.keys() - self.requests.drain.keys()):
            return
        yield now + timedelta(seconds=max(seconds, len(self.layout.partitions) / _PARTITIONS_PER_SECOND))
