"""Parses a spec into its model, with faults in our own form."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from brokerconfig.api.base import Model
from brokerconfig.catalog.findings import Finding
from brokerconfig.wording import some_of

M = TypeVar("M", bound=Model)


class InvalidSpecError(Exception):
    def __init__(self, faults: Iterable[Finding]) -> None:
        self.faults = list(faults)
        super().__init__("; ".join(map(str, self.faults)))


def parse_spec(model: type[M], spec: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(spec, by_name=False)
    except ValidationError as error:
        # Leave out the input, which may be a secret.
        problems = error.errors(include_input=False, include_url=False)
        raise InvalidSpecError(
            Finding(_path(problem["loc"]), problem["msg"]) for problem in problems
        ) from None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(name, choices, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of {some_of(choices, 8)}"


def nearest(name: str, choices: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(name, sorted(choices))


def _path(location: tuple[int | str, ...]) -> str:
    return "spec" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
