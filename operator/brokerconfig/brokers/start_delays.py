"""How long a new pod waits before its broker starts, so that no cache still has the old pod's address.

Kafka may make a broker a leader as soon as it has caught up. Its partitions stall if followers and clients
then dial its old address. The operator sees only one of several DNS caches, so a lookup proves nothing. The
wait is therefore as long as the caches' TTLs.
"""

from dataclasses import replace

from brokerconfig.members.view import ComparedView
from brokerconfig.state.ledger import Ledger

FILE = "start-delays"

# Some caches keep an answer for minutes. Waiting that long with a replica away is the greater risk.
LONGEST_TTL = 60

_STOCK_DNS_TTL = 30
# No broker registers sooner than this after it is started.
_START_SECONDS = 2


def note_caches(view: ComparedView) -> ComparedView:
    seen, ledger = view.seen, view.ledger
    entries = (
        replace(broker.entry, lookup_ttl=broker.report.lookup_ttl)
        for broker in view.brokers
        if broker.report and not seen.is_dry_run
    )
    dns_ttl = ledger.dns_ttl if seen.dns_ttl is None else seen.dns_ttl
    return view.with_ledger(replace(ledger, dns_ttl=dns_ttl).with_entries(entries))


def render(ledger: Ledger, pool: str) -> str:
    """One line with the delay for each pod. A pod that has never run, or has no peer, needs no delay."""
    dns_ttl = _STOCK_DNS_TTL if ledger.dns_ttl is None else ledger.dns_ttl
    ttls = {name: entry.lookup_ttl for name, entry in ledger.brokers.items() if entry.lookup_ttl is not None}
    lines = []
    for name in sorted(ttls):
        peers = [ttl for other, ttl in ttls.items() if other != name]
        # A peer may take an answer from DNS just before that expires, and then keeps it for its own time.
        seconds = dns_ttl + min(max(peers), LONGEST_TTL) - _START_SECONDS if peers else 0
        if seconds > 0 and ledger.brokers[name].node.pool == pool:
            lines.append(f"{name} {seconds}\n")
    return "".join(lines)
