"""The messages that wait in clients' sessions, and the keys that let them go.

A session keeps its limits until it is restored, on another node or after a restart. What is beyond the
limits of that moment is then dropped.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.fluxmq.config.keys import MAX_INFLIGHT, MAX_OFFLINE
from brokerconfig.engines.nodes import Values

_COUNTED_AS = {MAX_OFFLINE: "offline_queue_depth", MAX_INFLIGHT: "inflight_count"}


def discards(catalog: Catalog, before: Values, after: Values) -> list[str]:
    return [key for key in _COUNTED_AS if _limit(catalog, key, after) < _limit(catalog, key, before)]


def loss(
    catalog: Catalog, node: str, change: Transition, sessions: Sequence[Mapping[str, Any]]
) -> Loss | None:
    """All of it is unread, and each client stands for a group."""
    limits = {
        _COUNTED_AS[key]: _limit(catalog, key, change.after)
        for key in discards(catalog, change.before, change.after)
    }
    excess = {
        str(session["client_id"]): sum(max(0, session[field] - limit) for field, limit in limits.items())
        for session in sessions
    }
    if not (messages := sum(excess.values())):
        return None
    stored = sum(session[field] for session in sessions for field in _COUNTED_AS.values())
    clients = tuple(sorted(client for client, count in excess.items() if count))
    return Loss(f"the sessions on {node}", messages, stored, messages, clients)


def _limit(catalog: Catalog, key: str, values: Values) -> int:
    """The broker takes a zero for the default."""
    return int(str(catalog.effective(key, values) or catalog.effective(key, {})))
