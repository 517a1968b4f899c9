"""Changes dynamic keys: every node that a change reaches must accept it before it is written."""

import asyncio
import contextlib
import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kafka.protocol.admin import IncrementalAlterConfigsRequest

from brokerconfig.catalog.values import Value, has_reference, to_text
from brokerconfig.engines.kafka.admin.describing import (
    BROKER_RESOURCE,
    LOGGER_RESOURCE,
    ConfigSource,
    describe_entries,
    read_levels,
)
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, explain
from brokerconfig.engines.kafka.config.secrets import unit_of, witness
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.observations import UnreachableError

_SET = 0
_DELETE = 1
# Any other error is about the cluster's state, and may pass.
REFUSALS = frozenset({29, 31, 35, 40, 42, 44})

_ARRIVAL_PATIENCE = 3.0
_MOUNT_TRIES = 4
_MOUNT_PAUSE = 1.0
_FIRST_POLL = 0.01
_LAST_POLL = 0.2

_Written = Mapping[str, Value | None]
"""The new values of one resource. None deletes the key."""


@dataclass(frozen=True, slots=True)
class Route:
    """How to write to one scope."""

    resource: str
    """A node's id, or "" for the cluster default."""
    judges: Sequence[KafkaConnection]
    """A request is checked only by the node that gets it, so each of these is asked. The first writes."""
    witnesses: Sequence[KafkaPeer]
    """The nodes on which the change must show."""
    stored: Mapping[str, Value] = field(default_factory=dict)
    """What the scope holds now."""

    def written(self, changes: Sequence[ConfigChange]) -> _Written:
        """The changes, and those of the secrets' witnesses."""
        values: dict[str, Value | None] = {}
        for change in changes:
            values[change.key] = change.value
            if self.stored.get(change.key) and (old := witness(change.key, self.stored[change.key])):
                values[old] = None
            if change.value is not None and (new := witness(change.key, change.value)):
                values[new] = 1
        return values

    async def write(self, changes: Sequence[ConfigChange]) -> str:
        return await send(self.judges[0], BROKER_RESOURCE, self.resource, self.written(changes))


async def alter(route: Route, changes: Sequence[ConfigChange]) -> list[Refusal]:
    accepted: Sequence[ConfigChange] = changes
    refusals: list[Refusal] = []
    # The node that writes checks the request anyway, so only the others are asked first.
    if _objection(await _ask(route.judges[1:], route, changes)) or await route.write(changes):
        accepted, refusals = await _sort_out(route, changes)
        if not accepted:
            return refusals
        if objection := await route.write(accepted):
            return refusals + [Refusal(change, objection) for change in accepted]
    # The write is committed, but each node applies it in its own time. The next round checks the result.
    written = route.written(accepted)
    source = ConfigSource.OWN if route.resource else ConfigSource.SHARED
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_ARRIVAL_PATIENCE):
            await asyncio.gather(*(_await_arrival(peer, source, written) for peer in route.witnesses))
    return refusals


async def _sort_out(
    route: Route, changes: Sequence[ConfigChange]
) -> tuple[list[ConfigChange], list[Refusal]]:
    # A reference is refused until the file behind it has reached the pod.
    retries = _MOUNT_TRIES if any(has_reference(change.value or "") for change in changes) else 0
    while (objection := await _validate(route, changes)) and retries:
        retries -= 1
        await asyncio.sleep(_MOUNT_PAUSE)
    if not objection:
        return list(changes), []
    units: dict[str, list[ConfigChange]] = {}
    for change in changes:
        units.setdefault(unit_of(change.key), []).append(change)
    if len(units) == 1:
        return [], [Refusal(change, objection) for change in changes]
    # One bad key fails a whole request, and must not hold up the others.
    accepted: list[ConfigChange] = []
    refusals: list[Refusal] = []
    for unit in units.values():
        if objection := await _validate(route, [*accepted, *unit]):
            refusals += (Refusal(change, objection) for change in unit)
        else:
            accepted += unit
    return accepted, refusals


async def _ask(
    judges: Sequence[KafkaConnection], route: Route, changes: Sequence[ConfigChange]
) -> list[str | BaseException]:
    """Each judge's objection, or its UnreachableError."""
    written = route.written(changes)
    asked = (send(judge, BROKER_RESOURCE, route.resource, written, validate_only=True) for judge in judges)
    answers = await asyncio.gather(*asked, return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException) and not isinstance(answer, UnreachableError):
            raise answer
    return answers


async def _validate(route: Route, changes: Sequence[ConfigChange]) -> str:
    answers = await _ask(route.judges, route, changes)
    if not any(isinstance(answer, str) for answer in answers):
        raise UnreachableError(str(answers[0]))
    return _objection(answers)


def _objection(answers: Sequence[str | BaseException]) -> str:
    return next((answer for answer in answers if isinstance(answer, str) and answer), "")


def operations(values: _Written) -> list[tuple[str, int, str | None]]:
    return [
        (key, _DELETE, None) if value is None else (key, _SET, to_text(value))
        for key, value in values.items()
    ]


async def send(
    to: KafkaConnection, kind: int, name: str, values: _Written, validate_only: bool = False
) -> str:
    """Alter one resource. Returns why that was refused, if it was."""
    resources = [(kind, name, operations(values))]
    reply = await to.call(IncrementalAlterConfigsRequest, resources=resources, validate_only=validate_only)
    (response,) = reply.responses
    if not response.error_code:
        return ""
    message = explain(response.error_code, response.error_message)
    if response.error_code not in REFUSALS:
        raise UnreachableError(message)
    return message


async def _await_arrival(peer: KafkaPeer, source: ConfigSource, written: _Written) -> None:
    expected = {key: to_text(value) for key, value in written.items() if value is not None}
    pause = _FIRST_POLL
    with contextlib.suppress(UnreachableError):
        while True:
            entries = await describe_entries(peer, list(written))
            layers = (layer for entry in entries for layer in entry.synonyms if layer.source == source)
            stored = {layer.name: layer.value for layer in layers if layer.name in written}
            # The value of a sensitive key comes back as None.
            if stored.keys() == expected.keys() and all(
                stored[key] in (None, expected[key]) for key in stored
            ):
                return
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LAST_POLL)


async def set_level(peer: KafkaPeer, config_change: ConfigChange) -> list[Refusal]:
    level = {config_change.key.removeprefix(LOGGER_PREFIX): str(config_change.value)}
    objection = await send(peer.connection, LOGGER_RESOURCE, str(peer.node.id), level)
    return (
        [Refusal(config_change, objection + await _loggers_near(peer, config_change.key))]
        if objection
        else []
    )


async def _loggers_near(peer: KafkaPeer, key: str) -> str:
    """Empty if the node has that logger, and so refused for another reason."""
    known = await read_levels(peer, None)
    if key in known:
        return ""
    name, loggers = key.removeprefix(LOGGER_PREFIX), [found.removeprefix(LOGGER_PREFIX) for found in known]
    # Classes have moved from package to package, so a logger with the same last part comes first.
    namesakes = (found for found in sorted(loggers) if found.rpartition(".")[2] == name.rpartition(".")[2])
    close = [*namesakes, *difflib.get_close_matches(name, sorted(loggers))]
    close = close or difflib.get_close_matches(name, sorted(loggers), cutoff=0)
    return f" The nearest loggers are {', '.join(list(dict.fromkeys(close))[:3])}"
