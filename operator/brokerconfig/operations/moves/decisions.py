"""What one pass does with the batch: which moves are cancelled, which begin, and which wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from brokerconfig.api.problems import Problem
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Moving
from brokerconfig.members.view import ComparedView
from brokerconfig.operations.gates import Wait
from brokerconfig.operations.moves import holds
from brokerconfig.operations.moves.batch import Batch, InFlight
from brokerconfig.operations.moves.requests import Requests, with_targets
from brokerconfig.operations.moves.work import Work, holding, plan_work
from brokerconfig.operations.restart.rolling import awaits_its_turn
from brokerconfig.state.moves import MovePurpose, Moves, Transfer


@dataclass(frozen=True)
class Decision:
    view: ComparedView
    held_by: Problem | None
    moving: Moving
    seen: Layout
    record: Moves
    rate: int

    # What there is to do.

    @cached_property
    def requests(self) -> Requests:
        return Requests.of(self.view.cluster, self.moving, self.record, self.view.seen)

    @cached_property
    def batch(self) -> Batch:
        (key, _), members = self.moving.cordon, {broker.node.id for broker in self.view.brokers}
        # A cordon of ours that is no longer wanted is lifted in this very pass.
        ours = {id for id, keys in self.record.keys.brokers.items() if key in keys}
        layout = with_targets(self.seen, members, ours)
        return Batch.of(self.record.batch, layout, self.is_overdue, self.view.now)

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
        is_planned = not (self.outage or self.work.stall or self.holding or self.cancelled)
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
        if self.cancelled:
            # The rebalance was planned as if the cancelled moves would arrive.
            free.pop(MovePurpose.REBALANCE, None)
        return [] if self.roll_waits else self.batch.refill(free, self.rate, self.view.now)

    @property
    def cordoned(self) -> set[int]:
        """A drain that does not fit, or is not yet allowed, must not keep queues from being created."""
        key, _ = self.moving.cordon
        may_begin = not (self.outage or self.work.stall or MovePurpose.DRAIN in self.waits)
        return {
            id
            for id in self.requests.leaving & self.layout.brokers.keys()
            if key in self.record.keys.brokers.get(id, ())
            or (may_begin and self.layout.brokers[id].can_cordon)
        }

    @property
    def done(self) -> tuple[int, int]:
        partitions, size = self.record.done or (0, 0)
        arrived = self.batch.arrived
        return partitions + len(arrived), size + sum(flight.transfer.size for flight in arrived)
