"""The reviews of a bulk apply share one count of what their namespace takes of its limits.

Counting 1,000 policies costs as much as a hundred reviews, and would hold up other teams' reviews. A count
that is a moment old can only misplace a warning: the reconciler enforces the limits, from its ledger.
"""

import asyncio
from collections.abc import Callable, Hashable

from brokerconfig.admission.limits import Neighbours

# Counting then takes a tenth of the time at most.
_KEPT_FOR_EACH_SECOND = 10
_LONGEST_KEPT = 2.0


class SharedCounts:
    def __init__(self) -> None:
        self._counts: dict[Hashable, asyncio.Future[Neighbours]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._counts

    def start(self, key: Hashable, count: Callable[[], Neighbours]) -> None:
        """`key` has all that the count depends on, besides the policies."""
        loop = asyncio.get_running_loop()
        started = loop.time()

        def forget_soon(_: object) -> None:
            kept = min(_LONGEST_KEPT, _KEPT_FOR_EACH_SECOND * (loop.time() - started))
            loop.call_later(kept, self._counts.pop, key)

        self._counts[key] = asyncio.ensure_future(asyncio.to_thread(count))
        self._counts[key].add_done_callback(forget_soon)

    async def get(self, key: Hashable) -> Neighbours:
        # One review's timeout must not end the count for the others.
        return await asyncio.shield(self._counts[key])
