"""Policies whose text differs only in their names, as thousands in an import do. One of them is parsed."""

import re

from brokerconfig.manifests.located import line_of
from brokerconfig.manifests.objects import POLICY, Object

# Such a value is text, since every word with another meaning in YAML is shorter. The schema takes it too.
_NAME_LINE = re.compile(
    r"^  (?:name: (?=.{6,253}$)([a-z][a-z0-9]*(?:(?:-+|\.)[a-z0-9]+)*)|queue: ([A-Za-z][-.\w]{5,252}))$",
    re.MULTILINE | re.ASCII,
)


class Twins:
    """For one file. Each document comes with the number of lines above it."""

    def __init__(self) -> None:
        self._first: dict[tuple[object, ...], tuple[Object, int]] = {}

    def find(self, document: str, offset: int) -> Object | None:
        likeness, name, queue = _split(document)
        if likeness not in self._first:
            return None
        first, its_offset = self._first[likeness]
        body = {**first.body, "metadata": {**first.body["metadata"], "name": name}}
        body["spec"] = {**body["spec"], "queue": queue} if queue else body["spec"]
        return Object(
            first.identity._replace(name=name), body, first.file, first.written, offset - its_offset
        )

    def remember(self, document: str, offset: int, sound: Object) -> None:
        """Only if those lines are its name and its queue, and not a part of something else."""
        fields = []
        for found in _NAME_LINE.finditer(document) if sound.kind == POLICY else ():
            part, field = ("metadata", "name") if found[1] else ("spec", "queue")
            line = offset + document.count("\n", 0, found.start()) + 1
            is_that = sound.body[part].get(field) == (found[1] or found[2])
            fields.append(field if is_that and line_of(sound.written, f"{part}.{field}") == line else "")
        # An anchor or a merge could bring the name to another place as well.
        if sorted(fields) in (["name"], ["name", "queue"]) and "&" not in document:
            self._first[_split(document)[0]] = sound, offset


def _split(document: str) -> tuple[tuple[object, ...], str, str]:
    """All but the names, the object's name, and the queue's."""
    parts = _NAME_LINE.split(document)
    names, queues = parts[1::3], parts[2::3]
    name, queue = (next(filter(None, found), "") for found in (names, queues))
    return (*parts[::3], *map(bool, names)), name, queue
