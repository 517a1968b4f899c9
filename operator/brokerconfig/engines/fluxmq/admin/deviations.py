"""Where a process runs something else than its marker says, as after a start on a file edited by hand."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.nodes import Values


def deviations(claimed: Values, changes: Iterable[Mapping[str, Any]]) -> dict[str, Value]:
    """`changes` are from a reload of a file whose marker has the same restart keys."""
    found = {}
    for change in changes:
        key, running = _by_path().get(_plain(change["Path"])), change["OldValue"]
        # The broker fills in some defaults only after it has read its file, and shows them as empty.
        if key and running is not None and (running or running is False or key.name in claimed):
            found[key.name] = _typed(key, running)
    return found


@cache
def _by_path() -> dict[str, Key]:
    keys = (key for key in broker_catalog() if key.mode is Mode.RESTART and not key.may_be_secret)
    return {_plain(key.name): key for key in keys}


def _plain(name: str) -> str:
    """A reply has Go's names for the keys, with a level for the TLS keys of a listener."""
    *parents, last = name.split(".")
    depth = 4 if name.startswith("Server.MQTT.") else 3
    if name.startswith("Server.") and parents[depth : depth + 1] == ["TLS"]:
        del parents[depth]
    return ".".join([*parents, last.replace("ClientCA", "CA")]).replace("_", "").lower()


def _typed(key: Key, running: Any) -> Value:
    if key.type is Type.LIST:
        return tuple(map(str, running))
    if key.type is Type.STRING:
        return durations.spell(running) if isinstance(running, int) else str(running)
    return running if isinstance(running, int | float) else str(running)
