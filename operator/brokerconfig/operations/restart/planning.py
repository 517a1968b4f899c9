"""Plans the restarts of one pass: asks each rule about each broker, and gives the signals to the machine."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from brokerconfig.api.problems import Problem
from brokerconfig.members.view import Broker, ComparedBroker, ComparedView, NeedsUncached
from brokerconfig.operations.restart import (
    batches,
    handover,
    machine,
    probation,
    progress,
    reachability,
    recovery,
    rolling,
)
from brokerconfig.operations.restart.signals import Cancel, Command, RestartOutput, RuleResult, Signal, Verb
from brokerconfig.state.ledger import BrokerEntry

Rule = Callable[[ComparedView, ComparedBroker], Iterable[RuleResult]]


@dataclass(frozen=True, slots=True)
class RestartPlan:
    view: ComparedView
    outputs: Sequence[RestartOutput] = ()

    def commanded(self, verb: Verb) -> list[Broker]:
        commands = (output for output in self.outputs if isinstance(output, Command))
        return [command.broker for command in commands if command.verb is verb]

    def then(self, brokers: Iterable[Broker], *rules: Rule) -> "RestartPlan":
        """Each rule sees the transitions that the rules before it have caused."""
        view, outputs = self.view, list(self.outputs)
        for broker, rule in itertools.product(brokers, rules):
            for result in rule(view, view.broker(broker.name)):
                if isinstance(result, Signal):
                    view, caused = machine.step(view, view.broker(broker.name), result)
                    outputs += caused
                else:
                    outputs.append(result)
        return RestartPlan(view, outputs)

    def noting(self, note: Callable[[ComparedView, ComparedBroker], BrokerEntry]) -> "RestartPlan":
        """Stores what has to be remembered of an observation, such as since when it has lasted."""
        entries = (note(self.view, broker) for broker in self.view.brokers)
        return RestartPlan(self.view.with_entries(entries), self.outputs)


def plan_restarts(view: ComparedView, held_by: Problem | None) -> RestartPlan:
    """With `held_by`, no working broker restarts. Rollbacks, and restarts of failing brokers, go on."""
    plan = RestartPlan(view, [NeedsUncached()] if view.ledger.has_restart() else [])
    following = reachability.restore_leadership, probation.watch, progress.await_stop, progress.await_start
    plan = plan.noting(reachability.note_unreached).then(view.brokers, *following)
    plan = plan.noting(recovery.note_first_crash).then(view.brokers, recovery.recover)
    plan = plan.noting(rolling.note_unwell)
    view = batches.without_old_canaries(plan.view, any(map(rolling.is_due, plan.view.brokers)))
    batch, notices = rolling.next_batch(view, held_by)
    # This includes the rest of a batch whose first pods have gone. They wait for the next step.
    passed_over = [broker for broker in view.brokers if rolling.is_claimed(broker) and broker not in batch]
    return (
        RestartPlan(view, [*plan.outputs, *notices])
        .then(passed_over, lambda *_: [Cancel()])
        .then(batch, rolling.claim, handover.hand_over)
        .then(view.brokers, partial(rolling.update_stopping_broker, held_by))
    )
