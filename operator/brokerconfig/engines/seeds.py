"""Asks a cluster's bootstrap addresses, of which some may be down."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.discovery import Seeds
from brokerconfig.engines.observations import NotPermittedError, UnreachableError, WrongClusterError
from brokerconfig.wording import some_of

T = TypeVar("T")

_HEAD_START = 0.5
_MOST_TOLD = 3


async def first_answer(seeds: Seeds, ask: Callable[[HostPort], Awaitable[T]]) -> T:
    """An address is asked once the one before it has failed, or has been silent for a moment."""
    waiting, asked = list(seeds.addresses), list[asyncio.Future[T]]()
    try:
        while waiting or not all(call.done() for call in asked):
            asked += [asyncio.ensure_future(ask(waiting.pop(0)))] if waiting else []
            running = [call for call in asked if not call.done()]
            await asyncio.wait(
                running, timeout=_HEAD_START if waiting else None, return_when="FIRST_COMPLETED"
            )
            for call in asked:
                if call.done() and not isinstance(call.exception(), UnreachableError):
                    return call.result()
    finally:
        for call in asked:
            call.cancel()
        await asyncio.gather(*asked, return_exceptions=True)
    errors = [call.exception() for call in asked]
    # A refusal lasts until a person acts, so it is told first.
    for kind in (NotPermittedError, WrongClusterError):
        if refusals := [error for error in errors if isinstance(error, kind)]:
            raise kind(some_of(map(str, refusals), _MOST_TOLD))
    raise UnreachableError(some_of(map(str, errors), _MOST_TOLD))
