"""Policies whose text differs at most in their names. One of them is parsed.

An import has thousands of those, and so do the two sides of a plan.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from brokerconfig.manifests.located import line_of
from brokerconfig.manifests.objects import POLICY, Object

# Such a value is text, since every word with another meaning in YAML is shorter. The schema takes it too.
_NAME_LINE = re.compile(
    r"\n  (?:name: (?=.{6,253}$)([a-z][a-z0-9]*(?:(?:-+|\.)[a-z0-9]+)*)|queue: ([A-Za-z][-.\w]{5,252}))$",
    re.MULTILINE | re.ASCII,
)


@dataclass
class _First:
    document: str
    offset: int
    sound: Object

    @cached_property
    def can_be_renamed(self) -> bool:
        """Only if those lines are its name and its queue, and not a part of something else."""
        fields, sound = [], self.sound
        for found in _NAME_LINE.finditer(self.document):
            part, field = ("metadata", "name") if found[1] else ("spec", "queue")
            line = self.offset + self.document.count("\n", 0, found.end()) + 1
            is_that = sound.body[part].get(field) == (found[1] or found[2])
            fields.append(field if is_that and line_of(sound.written, f"{part}.{field}") == line else "")
        return sorted(fields) in (["name"], ["name", "queue"])


class Twins:
    """For files with one default namespace. Each document comes with the number of lines above it."""

    def __init__(self) -> None:
        self._first: dict[tuple[object, ...], _First] = {}

    def find(self, document: str, file: str, offset: int) -> Object | None:
        likeness, name, queue = _split(document)
        if (first := self._first.get(likeness)) is None:
            return None
        identity, body = first.sound.identity, first.sound.body
        if document != first.document:
            if not first.can_be_renamed:
                return None
            identity, body = (
                identity._replace(name=name),
                {**body, "metadata": {**body["metadata"], "name": name}},
            )
            body["spec"] = {**body["spec"], "queue": queue} if queue else body["spec"]
        return Object(identity, body, file, first.sound.written, offset - first.offset)

    def remember(self, document: str, offset: int, sound: Object) -> None:
        # An anchor or a merge could bring the name to another place as well.
        if sound.kind == POLICY and "&" not in document:
            self._first[_split(document)[0]] = _First(document, offset, sound)


def _split(document: str) -> tuple[tuple[object, ...], str, str]:
    """All but the names, the object's name, and the queue's."""
    parts = _NAME_LINE.split(document)
    names, queues = parts[1::3], parts[2::3]
    name, queue = next(filter(None, names), ""), next(filter(None, queues), "")
    return (*parts[::3], *map(bool, names)), name, queue
