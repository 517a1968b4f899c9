"""Asks the cluster's DNS how long an answer about a broker's name may be cached."""

import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

import dns.asyncresolver
import dns.exception
import dns.name
import dns.resolver

from brokerconfig.brokers.start_delays import LONGEST_TTL

AskDns = Callable[[str], Awaitable[int | None]]

_INTERVAL = timedelta(minutes=10)
_READINGS_KEPT = 6
_PATIENCE = 2.0


class TtlWatch:
    """Keeps the longest recent TTL, because a cached answer shows only its remaining time."""

    def __init__(self, ask: AskDns | None) -> None:
        self._ask = ask
        self._readings: deque[int] = deque(maxlen=_READINGS_KEPT)
        self._asked_at: datetime | None = None

    async def read(self, name: str, stored: int | None, now: datetime) -> int | None:
        if self._ask and (self._asked_at is None or now - self._asked_at >= _INTERVAL):
            self._asked_at = now
            if not self._readings and stored is not None:
                self._readings.append(stored)
            if (ttl := await self._ask(name)) is not None:
                self._readings.append(min(ttl, LONGEST_TTL))
        return max(self._readings, default=None)


async def ask_dns(name: str, resolver: dns.asyncresolver.Resolver | None = None) -> int | None:
    """The TTL for a pod's .svc name. None outside a cluster, or if DNS does not answer."""
    try:
        resolver = resolver or dns.asyncresolver.Resolver()
        domain = next((domain.parent() for domain in resolver.search if domain.labels[0] == b"svc"), None)
        if domain is None:
            return None
        own = dns.name.from_text(name, domain)
        # A pod's name gives NXDOMAIN while the pod is replaced. A random name shows that answer's full TTL,
        # because no cache holds it.
        absent = dns.name.from_text(f"ttl-{secrets.token_hex(4)}", own.parent())
        return max([*await _ttls(resolver, own), *await _ttls(resolver, absent)], default=None)
    except dns.exception.DNSException:
        return None


async def _ttls(resolver: dns.asyncresolver.Resolver, name: dns.name.Name) -> list[int]:
    try:
        reply = (await resolver.resolve(name, raise_on_no_answer=False, lifetime=_PATIENCE)).response
    except dns.resolver.NXDOMAIN as denial:
        reply = denial.responses()[name]  # type: ignore[no-untyped-call]
    return [records.ttl for records in reply.answer or reply.authority]
