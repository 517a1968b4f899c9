"""Changes dynamic keys: every node that a change reaches must accept it before it is written."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from kafka.protocol.admin import IncrementalAlterConfigsRequest

from brokerconfig.engines.kafka.admin.describing import BROKER_RESOURCE, Source, describe_entries
from brokerconfig.engines.kafka.admin.peers import Peer
from brokerconfig.engines.kafka.admin.wire import Connection, error_name
from brokerconfig.engines.kafka.config.properties import to_text
from brokerconfig.engines.live import Alteration, Refusal
from brokerconfig.engines.observations import UnreachableError

SET = 0
DELETE = 1
# Any other error is about the cluster's state, and may pass.
REFUSALS = frozenset({29, 31, 40, 42, 44})

_ARRIVAL_PATIENCE = 3.0
_FIRST_POLL = 0.01
_LAST_POLL = 0.2


@dataclass(frozen=True, slots=True)
class Route:
    """How to write to one scope."""

    resource: str
    """A node's id, or "" for the cluster default."""
    judges: Sequence[Connection]
    """A request is checked only by the node that gets it, so each of these is asked. The first writes."""
    witnesses: Sequence[Peer]
    """The nodes on which the change must show."""


async def alter(route: Route, alterations: Sequence[Alteration]) -> list[Refusal]:
    accepted, refusals = await _sort_out(route, alterations)
    if not accepted:
        return refusals
    if objection := await _send(route.judges[0], route.resource, accepted, validate_only=False):
        return refusals + [Refusal(one, objection) for one in accepted]
    # The write is committed, but each node applies it in its own time. The next round checks the result.
    source = Source.OWN if route.resource else Source.SHARED
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_ARRIVAL_PATIENCE):
            await asyncio.gather(*(_await_arrival(peer, source, accepted) for peer in route.witnesses))
    return refusals


async def _sort_out(
    route: Route, alterations: Sequence[Alteration]
) -> tuple[list[Alteration], list[Refusal]]:
    objection = await _validate(route, alterations)
    if not objection:
        return list(alterations), []
    if len(alterations) == 1:
        return [], [Refusal(alterations[0], objection)]
    # One bad key fails a whole request, and must not hold up the others.
    accepted: list[Alteration] = []
    refusals = []
    for one in alterations:
        if objection := await _validate(route, [*accepted, one]):
            refusals.append(Refusal(one, objection))
        else:
            accepted.append(one)
    return accepted, refusals


async def _validate(route: Route, alterations: Sequence[Alteration]) -> str:
    asked = (_send(judge, route.resource, alterations, validate_only=True) for judge in route.judges)
    answers = await asyncio.gather(*asked, return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException) and not isinstance(answer, UnreachableError):
            raise answer
    verdicts = [answer for answer in answers if isinstance(answer, str)]
    if not verdicts:
        raise UnreachableError(str(answers[0]))
    return next(filter(None, verdicts), "")


async def _send(to: Connection, resource: str, alterations: Sequence[Alteration], validate_only: bool) -> str:
    operations = [
        (one.key, DELETE, None) if one.value is None else (one.key, SET, to_text(one.value))
        for one in alterations
    ]
    reply = await to.call(
        IncrementalAlterConfigsRequest,
        resources=[(BROKER_RESOURCE, resource, operations)],
        validate_only=validate_only,
    )
    (response,) = reply.responses
    if not response.error_code:
        return ""
    message = str(response.error_message or error_name(response.error_code))
    if response.error_code not in REFUSALS:
        raise UnreachableError(message)
    return message


async def _await_arrival(peer: Peer, source: Source, alterations: Sequence[Alteration]) -> None:
    expected = {one.key: to_text(one.value) for one in alterations if one.value is not None}
    keys = [one.key for one in alterations]
    pause = _FIRST_POLL
    with contextlib.suppress(UnreachableError):
        while True:
            layers = (layer for entry in await describe_entries(peer, keys) for layer in entry.synonyms)
            if expected == {
                one.name: one.value for one in layers if one.source == source and one.name in keys
            }:
                return
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LAST_POLL)
