"""A call that an operation asks for, as data. `Admin.perform` makes it."""

from dataclasses import dataclass

from brokerconfig.api.problems import Event


@dataclass(frozen=True, slots=True)
class Command:
    """A command may be sent twice, or late by a former leader, and must then do no harm."""

    def action(self) -> str:
        """Completes the word "cannot", as "unregister broker 3" does."""
        raise NotImplementedError

    def event(self) -> Event | None:
        """What to tell once the brokers have accepted it."""
        return None
