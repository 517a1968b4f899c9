"""Changes dynamic keys: every node that a change reaches must accept it before it is written."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kafka.protocol.admin import IncrementalAlterConfigsRequest

from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.engines.kafka.admin.describing import (
    BROKER_RESOURCE,
    LOGGER_RESOURCE,
    ConfigSource,
    describe_entries,
)
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, explain
from brokerconfig.engines.kafka.config.secrets import unit_of, witness
from brokerconfig.engines.kafka.config.traits import LOGGER_PREFIX
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.properties import to_text

SET = 0
DELETE = 1
# Any other error is about the cluster's state, and may pass.
REFUSALS = frozenset({29, 31, 40, 42, 44})

_ARRIVAL_PATIENCE = 3.0
_MOUNT_TRIES = 4
_MOUNT_PAUSE = 1.0
_FIRST_POLL = 0.01
_LAST_POLL = 0.2

Operation = tuple[str, int, str | None]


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


async def alter(route: Route, config_changes: Sequence[ConfigChange]) -> list[Refusal]:
    accepted: Sequence[ConfigChange] = config_changes
    refusals: list[Refusal] = []
    if not await _write_all(route, config_changes):
        accepted, refusals = await _sort_out(route, config_changes)
        if not accepted:
            return refusals
        if objection := await _send(route.judges[0], route, accepted, validate_only=False):
            return refusals + [Refusal(change, objection) for change in accepted]
    # The write is committed, but each node applies it in its own time. The next round checks the result.
    operations = list(_operations(route, accepted))
    source = ConfigSource.OWN if route.resource else ConfigSource.SHARED
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_ARRIVAL_PATIENCE):
            await asyncio.gather(*(_await_arrival(peer, source, operations) for peer in route.witnesses))
    return refusals


async def _write_all(route: Route, config_changes: Sequence[ConfigChange]) -> bool:
    """The usual case. The node that writes checks the request anyway, so only the others are asked first."""
    writer, *others = route.judges
    if any(isinstance(refusal, str) and refusal for refusal in await _ask(others, route, config_changes)):
        return False
    return not await _send(writer, route, config_changes, validate_only=False)


async def _sort_out(
    route: Route, config_changes: Sequence[ConfigChange]
) -> tuple[list[ConfigChange], list[Refusal]]:
    objection = await _validate(route, config_changes)
    # A reference is refused until the file behind it has reached the pod.
    for _ in range(
        _MOUNT_TRIES if any(has_reference(change.value or "") for change in config_changes) else 0
    ):
        if objection:
            await asyncio.sleep(_MOUNT_PAUSE)
            objection = await _validate(route, config_changes)
    if not objection:
        return list(config_changes), []
    units: dict[str, list[ConfigChange]] = {}
    for change in config_changes:
        units.setdefault(unit_of(change.key), []).append(change)
    if len(units) == 1:
        return [], [Refusal(change, objection) for change in config_changes]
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
    judges: Sequence[KafkaConnection], route: Route, config_changes: Sequence[ConfigChange]
) -> list[str | BaseException]:
    """Each judge's objection, or its UnreachableError."""
    asked = (_send(judge, route, config_changes, validate_only=True) for judge in judges)
    answers = await asyncio.gather(*asked, return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException) and not isinstance(answer, UnreachableError):
            raise answer
    return answers


async def _validate(route: Route, config_changes: Sequence[ConfigChange]) -> str:
    answers = await _ask(route.judges, route, config_changes)
    verdicts = [answer for answer in answers if isinstance(answer, str)]
    if not verdicts:
        raise UnreachableError(str(answers[0]))
    return next(filter(None, verdicts), "")


def operation(key: str, value: Value | None) -> Operation:
    return (key, DELETE, None) if value is None else (key, SET, to_text(value))


def _operations(route: Route, config_changes: Sequence[ConfigChange]) -> Iterator[Operation]:
    for change in config_changes:
        yield operation(change.key, change.value)
        old = witness(change.key, route.stored[change.key]) if route.stored.get(change.key) else None
        new = None if change.value is None else witness(change.key, change.value)
        if old and old != new:
            yield old, DELETE, None
        if new:
            yield new, SET, "1"


async def _send(
    to: KafkaConnection, route: Route, config_changes: Sequence[ConfigChange], validate_only: bool
) -> str:
    return await send(
        to, BROKER_RESOURCE, route.resource, list(_operations(route, config_changes)), validate_only
    )


async def send(
    to: KafkaConnection, kind: int, name: str, operations: Sequence[Operation], validate_only: bool = False
) -> str:
    """Alter one resource. Returns why that was refused, if it was."""
    reply = await to.call(
        IncrementalAlterConfigsRequest, resources=[(kind, name, operations)], validate_only=validate_only
    )
    (response,) = reply.responses
    if not response.error_code:
        return ""
    message = explain(response.error_code, response.error_message)
    if response.error_code not in REFUSALS:
        raise UnreachableError(message)
    return message


async def _await_arrival(peer: KafkaPeer, source: ConfigSource, operations: Sequence[Operation]) -> None:
    expected = {key: text for key, _, text in operations if text is not None}
    keys = [key for key, _, _ in operations]
    pause = _FIRST_POLL
    with contextlib.suppress(UnreachableError):
        while True:
            layers = (layer for entry in await describe_entries(peer, keys) for layer in entry.synonyms)
            stored = {
                synonym.name: synonym.value
                for synonym in layers
                if synonym.source == source and synonym.name in keys
            }
            # The value of a sensitive key comes back as None.
            if stored.keys() == expected.keys() and all(
                stored[key] in (None, expected[key]) for key in stored
            ):
                return
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LAST_POLL)


async def set_level(peer: KafkaPeer, config_change: ConfigChange) -> list[Refusal]:
    level = (config_change.key.removeprefix(LOGGER_PREFIX), SET, str(config_change.value))
    objection = await send(peer.connection, LOGGER_RESOURCE, str(peer.node.id), [level])
    return [Refusal(config_change, objection)] if objection else []
