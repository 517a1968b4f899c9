"""The problems of objects that reach many resources, gathered over many batches."""

from collections.abc import Collection, Mapping, Sequence

from brokerconfig.api.problems import Problem


class ProblemIndex:
    def __init__(self) -> None:
        self._by_object: dict[str, dict[str, Sequence[Problem]]] = {}
        self._objects: dict[str, tuple[str, ...]] = {}

    @property
    def names(self) -> Collection[str]:
        return self._objects.keys()

    def record(self, name: str, problems: Mapping[str, Sequence[Problem]]) -> None:
        """`problems` has an item for every object that reaches the resource, by the object's id."""
        for id in set(self._objects.pop(name, ())) - problems.keys():
            del self._by_object[id][name]
            if not self._by_object[id]:
                del self._by_object[id]
        for id, found in problems.items():
            self._by_object.setdefault(id, {})[name] = found or ()
        if problems:
            self._objects[name] = tuple(problems)

    def reached_by(self, id: str) -> Collection[str]:
        return self._by_object.get(id, {}).keys()

    def count(self, id: str) -> int:
        return len(self._by_object.get(id, ()))

    def of(self, id: str) -> list[Problem]:
        return [problem for problems in self._by_object.get(id, {}).values() for problem in problems]
