"""Plans the moves of one pass: what the ledger records, and which commands are sent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from brokerconfig.api.problems import Problem
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.moves import read_throttle
from brokerconfig.engines.commands import Command
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import CancelMoves, ElectLeaders, Reassign, SetTemporaryKeys
from brokerconfig.members.observation import Observation
from brokerconfig.members.view import ComparedView, Notice
from brokerconfig.operations.moves import departures, recovery, reporting
from brokerconfig.operations.moves.decisions import Decision
from brokerconfig.operations.moves.requests import Requests, has_new_request, holders, with_balanced
from brokerconfig.operations.moves.temporary_keys import plan_keys
from brokerconfig.operations.steps import Step
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.moves import Checkpoint, Moves, TemporaryKeys, Transfer

_PARTITIONS_PER_SECOND = 5000
_SLOWEST_POLL = 10.0


def needs_layout(cluster: Cluster, ledger: Ledger, seen: Observation) -> bool:
    if (moving := cluster.engine.moving) is None:
        return False
    if not ledger.booted:
        # The ledger may be lost. This pass rewrites the status, which is then all that tells of our keys.
        return bool(seen.reports) and recovery.may_have_unrecorded(cluster, moving, seen.reports)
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
        or (ledger.moves is None and recovery.may_have_unrecorded(cluster, moving, seen.reports))
    )


def recover_moves(view: ComparedView) -> ComparedView:
    """Comes before the restarts are planned, which must wait for a batch that the ledger has lost."""
    layout, moving = view.seen.layout, view.cluster.engine.moving
    if view.ledger.moves or not (moving and isinstance(layout, Layout)):
        return view
    record = recovery.recover(view, moving, layout, read_throttle(view.cluster.spec.balance))
    return view if record == Moves() else view.with_ledger(replace(view.ledger, moves=record))


def plan_moves(view: ComparedView, held_by: Problem | None) -> Step:
    cluster, layout = view.cluster, view.seen.layout
    if (moving := cluster.engine.moving) is None:
        return Step(view)
    if isinstance(layout, Layout):
        rate = read_throttle(cluster.spec.balance)
        record = view.ledger.moves or Moves()
        return _step(Decision(view, held_by, moving, layout, with_balanced(cluster, record, layout), rate))
    requests = Requests.of(cluster, moving, view.ledger.moves or Moves(), view.seen)
    notices: list[Notice] = [*departures.unknown_names(cluster, requests)]
    if layout and (requests.drain or requests.rebalance):
        notices.append(layout)
    cordoned = [] if view.ledger.moves else recovery.still_cordoned(cluster, moving, view.seen.reports)
    return Step(
        view,
        notices,
        drained=dict.fromkeys([*requests.drain, *cordoned], False),
        status={} if layout or not view.seen.reports else {"moves": None},
        queue_problems=dict.fromkeys(requests.counts, layout) if layout else {},
    )


def _step(decision: Decision) -> Step:
    view, requests = decision.view, decision.requests
    batch = decision.batch.with_begun(decision.begun)
    keys, writes = plan_keys(
        view, decision.moving, decision.layout, decision.record.keys, batch, decision.rate, decision.cordoned
    )
    is_busy = bool(batch or decision.work.moves or _has_throttle(decision, keys) or decision.is_interrupted)
    record = Moves(
        batch=batch,
        keys=keys,
        checkpoint=_checkpoint(decision, batch, keys) if batch or writes else None,
        done=decision.done if is_busy else None,
        drained=decision.record.drained,
        registered=decision.record.registered,
        balanced=_balanced(decision),
    )
    record, unregistering = departures.follow(view, decision.layout, record, requests)
    commands = [*_commands(decision, writes), *unregistering]
    status: dict[str, object] = {"moves": reporting.status(decision) if is_busy else None}
    if decision.is_rebalanced and has_new_request(view.cluster):
        status["rebalanced"] = view.cluster.rebalance_request
    is_known = not decision.layout.hidden
    return Step(
        view.with_ledger(replace(view.ledger, moves=None if record == Moves() else record)),
        [
            *departures.unknown_names(view.cluster, requests),
            *reporting.problems(decision, bool(writes)),
            *reporting.events(decision),
            *_poll(decision, record, commands),
        ],
        commands,
        {name: is_known and id not in decision.holding for name, id in requests.drain.items()},
        status,
        reporting.queue_problems(decision),
    )


def _commands(decision: Decision, writes: SetTemporaryKeys) -> Iterator[Command]:
    if decision.cancelled:
        yield CancelMoves([flight.transfer.change for flight in decision.cancelled])
    if decision.begun:
        yield Reassign([transfer.change for transfer in decision.begun], writes)
    elif writes:
        yield writes
    placed = (
        decision.layout.partitions
        if decision.is_rebalanced
        else (each.partition for each in decision.batch.arrived)
    )
    if misled := [each[:2] for each in placed if each.leader != each.replicas[0] and not each.is_moving]:
        yield ElectLeaders(misled)


def _has_throttle(decision: Decision, keys: TemporaryKeys) -> bool:
    answering = (broker.node.id for broker in decision.view.brokers if broker.report)
    rates = (key for id in answering for key in keys.brokers.get(id, ()) if key in decision.moving.rate_keys)
    return bool(any(rates) or keys.items or keys.replaced)


def _checkpoint(decision: Decision, batch: Sequence[Transfer], keys: TemporaryKeys) -> Checkpoint:
    """It is renewed once in each timeout, so that mere progress writes no ledger."""
    record = decision.record
    is_same = [each.change for each in batch] == [each.change for each in record.batch]
    has_gained = decision.is_overdue and decision.batch.in_flight and not decision.stuck
    if record.checkpoint and is_same and keys == record.keys and not has_gained:
        return record.checkpoint
    return Checkpoint(
        decision.view.now, decision.batch.left + sum(transfer.size for transfer in decision.begun)
    )


def _balanced(decision: Decision) -> tuple[int, ...] | None:
    if decision.record.balanced is None:
        return None
    present = (node.id for node in holders(decision.view.cluster, decision.moving, decision.view.seen))
    return tuple(
        sorted(
            {*decision.record.balanced, *(present if decision.is_rebalanced else ())}
            - decision.requests.leaving
        )
    )


def _poll(decision: Decision, record: Moves, commands: Sequence[Command]) -> Iterator[datetime]:
    """Slower for a large cluster, and for a command that the brokers keep refusing."""
    now, seconds = decision.view.now, _SLOWEST_POLL
    if decision.batch.in_flight or decision.roll_waits or (record.batch and not commands):
        seconds = 1.0
    elif commands:
        seconds = min(
            seconds, (now - record.checkpoint.at).total_seconds() / 10 + 0.5 if record.checkpoint else 2.0
        )
    elif not (decision.requests.counts or record.drained.keys() - decision.requests.drain.keys()):
        return
    yield now + timedelta(seconds=max(seconds, len(decision.layout.partitions) / _PARTITIONS_PER_SECOND))
