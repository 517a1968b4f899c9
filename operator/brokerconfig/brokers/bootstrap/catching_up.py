"""Follows a node that came back empty until it has its data and its vote again."""

from dataclasses import replace

from brokerconfig.api.problems import Event
from brokerconfig.members.view import Broker, ComparedView, NeedsUncached, Notice


def follow(view: ComparedView) -> tuple[ComparedView, list[Notice]]:
    notices: list[Notice] = []
    for broker in view.brokers:
        entry, lacks_vote = broker.entry, _lacks_vote(view, broker)
        if not entry.recovering:
            if entry.empty_volume and entry.empty_volume.had_data:
                view = view.with_entry(replace(entry, recovering=True))
            elif (voter := view.ledger.voters.get(broker.name)) and voter.lost:
                view = view.with_entry(replace(entry, recovering=True))
                notices.append(Event("EmptyVolume", f"{broker.name} runs on a new volume", warning=True))
        elif broker.report:
            # A cached observation does not look at the replicas.
            notices.append(NeedsUncached())
            if broker.serving and not entry.empty_volume and not lacks_vote:
                view = view.with_entry(replace(entry, recovering=False))
                notices.append(Event("CaughtUp", f"{broker.name} has caught up on its new volume"))
    return view, notices


def _lacks_vote(view: ComparedView, broker: Broker) -> bool:
    if not view.ledger.voters or broker.name not in view.bootstrap.members:
        return False
    voter = view.ledger.voters.get(broker.name)
    return voter is None or voter.lost
