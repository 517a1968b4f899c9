"""The objects of an import by address, as they are collected, and what is left out of them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count

from brokerconfig.api.names import GROUP, VERSION
from brokerconfig.importing.pools import object_name
from brokerconfig.kube.resources import Json

_LONGEST_NAME = 253


@dataclass(slots=True)
class Drafts:
    cluster: str
    namespace: str | None
    bodies: list[Json] = field(default_factory=list)
    left_out: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By key and reason: where it was found. The key is empty if all of that was left out."""

    def add(self, kind: str, name: str, spec: Json) -> None:
        metadata = {"name": name, "namespace": self.namespace} if self.namespace else {"name": name}
        self.bodies.append(
            {"apiVersion": f"{GROUP}/{VERSION}", "kind": kind, "metadata": metadata, "spec": spec}
        )

    def leave_out(self, place: str, key: str, reason: str) -> None:
        self.left_out.setdefault((key, reason), []).append(place)


class Names:
    """The names of the objects of one kind."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        self._used = set(taken)

    def take(self, text: str) -> str:
        """A valid name that no other text has got."""
        others = (f"{text} {number}" for number in count(2))
        name = object_name(text, _LONGEST_NAME)
        while name in self._used:
            name = object_name(next(others), _LONGEST_NAME)
        self._used.add(name)
        return name

    def take_all(self, texts: Collection[str]) -> dict[str, str]:
        """A text that is a valid name goes first, and so keeps it."""
        is_altered = {text: object_name(text, _LONGEST_NAME) != text for text in texts}
        names = {text: self.take(text) for text in sorted(texts, key=is_altered.__getitem__)}
        return {text: names[text] for text in texts}
