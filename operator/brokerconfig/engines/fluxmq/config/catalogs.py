"""The catalog of a broker's keys."""

import difflib
from functools import cache

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.keys import live_keys, restart_keys
from brokerconfig.engines.fluxmq.config.listeners import SLOTS, Security

VERSIONS = ("0.52",)
"""The layout of commit ee7d59d, which came after the tag v0.51.0."""

_MOVED = {
    "server.tcp.plain.": "server.mqtt.tcp.v3.",
    "server.websocket.plain.": "server.mqtt.websocket.v3.",
    "server.tcp.": "server.mqtt.tcp.",
    "server.websocket.": "server.mqtt.websocket.",
    "storage.sync_writes": "storage.badger_sync_writes",
    **{
        f"auth.{name}": f"auth.external.{name}"
        for name in ("url", "transport", "timeout", "protocols", "identity_cache")
    },
}


@cache
def broker_catalog(version: str = VERSIONS[-1]) -> Catalog:
    return Catalog(
        version,
        [*restart_keys(), *live_keys()],
        title=f"FluxMQ {version}",
        family=families.find,
        advice=_advice,
        loads_code=lambda name: name.endswith(("_file", "_dir")),
        last_resort="correct the name, or remove it: FluxMQ does not start on a key that it does not know",
        resolves_references=False,
        named_lists=families.NAMED_LISTS,
    )


def _advice(name: str) -> str | None:
    for old, new in _MOVED.items():
        if name.startswith(old):
            return f"it is now {new}{name.removeprefix(old)}"
    if name in families.NAMED_LISTS:
        return "it is a list of maps, each with a name"
    if parts := families.split(name):
        known = list(families.fields(parts[0]))
        close = difflib.get_close_matches(parts[2], known, n=1)
        return f"did you mean {close[0]}?" if close else f"its fields are {', '.join(known)}"
    for slot in SLOTS:
        if slot.security is Security.PLAIN and name.startswith(f"{slot}.") and name.endswith("_file"):
            return f"{slot} is a plain listener; put TLS keys in a slot for TLS"
    return None
