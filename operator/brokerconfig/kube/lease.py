"""Leader election on a Lease.

It does not fence: a leader that was frozen can finish one write after its successor has begun. Whatever
must not happen twice needs a precondition of its own.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.resources import LEASES, Json

log = logging.getLogger(__name__)

_RELEASE_SECONDS = 2


class Lease:
    def __init__(self, client: KubeClient, namespace: str, name: str, identity: str, seconds: int) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._seconds = seconds
        # A leader that cannot renew stops with a third of the term left, before anybody may take over.
        self._grace = seconds * 2 / 3
        self._interval = seconds / 7.5
        self._last_seen: Json | None = None
        self._last_changed = 0.0

    async def lead(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `work` whenever we hold the lease, until it ends by itself or this is cancelled."""
        try:
            while True:
                if await self._term(work, await self._acquire()):
                    return
                log.warning("lost the lease; no longer reconciling")
        finally:
            await self._release()

    async def _term(self, work: Callable[[], Coroutine[None, None, None]], since: float) -> bool:
        log.info("leading as %s", self._identity)
        working = asyncio.create_task(work())
        holding = asyncio.create_task(self._hold(since))
        try:
            done, _ = await asyncio.wait([working, holding], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            holding.cancel()
            await asyncio.gather(working, holding, return_exceptions=True)
        for task in done:
            task.result()
        return working in done

    async def _acquire(self) -> float:
        """Returns when the winning attempt began: the term counts from no later than that."""
        while True:
            began = _now()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._grace):
                    if await self._try_claim():
                        return began
            # Oftener than a leader renews, since nothing is reconciled from a release until the next look.
            await asyncio.sleep(self._interval / 4)

    async def _hold(self, since: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(since + self._grace) as deadline:
                while True:
                    await asyncio.sleep(self._interval)
                    began = _now()
                    claimed = await self._try_claim()
                    if claimed:
                        deadline.reschedule(began + self._grace)
                    elif claimed is not None:
                        return

    async def _try_claim(self) -> bool | None:
        """True if the lease is ours now, False if it is another's, None if we could not tell."""
        try:
            return await self._claim()
        except Conflict:
            return None
        except KubeError as error:
            log.warning("cannot reach the lease: %s", error)
            return None

    async def _claim(self) -> bool:
        lease = await self._client.get(LEASES, self._namespace, self._name)
        spec = lease.get("spec", {}) if lease else None
        # Expiry is timed on our own clock from the last change that we saw, so clocks may disagree.
        # A deletion counts as a change: the holder is still at work, and will put the lease back.
        if spec is not None and spec != self._last_seen:
            self._last_seen, self._last_changed = spec, _now()
        held = self._last_seen or {}
        holder = held.get("holderIdentity")
        expired = _now() >= self._last_changed + held.get("leaseDurationSeconds", self._seconds)
        if holder and holder != self._identity and not expired:
            return False

        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": stamp}
        if holder != self._identity:
            claim |= {"acquireTime": stamp, "leaseTransitions": held.get("leaseTransitions", -1) + 1}
        body = {"metadata": lease["metadata"] if lease else {"name": self._name}, "spec": held | claim}
        write = self._client.replace if lease else self._client.create
        self._last_seen = (await write(LEASES, self._namespace, body))["spec"]
        self._last_changed = _now()
        return True

    async def _release(self) -> None:
        """Spare the next leader the wait for expiry."""
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                while lease := await self._client.get(LEASES, self._namespace, self._name):
                    if lease.get("spec", {}).pop("holderIdentity", None) != self._identity:
                        return
                    # A renewal that we cancelled may land between the read and the write.
                    with contextlib.suppress(Conflict):
                        await self._client.replace(LEASES, self._namespace, lease)
                        return


def _now() -> float:
    return asyncio.get_running_loop().time()
