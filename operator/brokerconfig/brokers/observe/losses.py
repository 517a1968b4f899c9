"""Asks the brokers what a change would delete."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from brokerconfig.catalog.keys import Catalog
from brokerconfig.discards.proposals import Answer
from brokerconfig.engines.discards import Transitions
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import UnreachableError

# Counting losses reads every queue, and passes run twice a second during a change.
_FRESH_FOR = timedelta(seconds=5)


class LossCache:
    def __init__(self) -> None:
        self._answers: list[tuple[datetime, Transitions, Answer]] = []

    def fresh(self, now: datetime) -> Sequence[tuple[Transitions, Answer]]:
        self._answers = [found for found in self._answers if now - found[0] < _FRESH_FOR]
        return [(question, answer) for _, question, answer in self._answers]

    async def ask(self, admin: Admin, question: Transitions, catalog: Catalog, now: datetime) -> None:
        answer: Answer
        try:
            answer = await admin.losses(question, catalog)
        except UnreachableError as error:
            answer = str(error)
        self._answers.append((now, question, answer))
