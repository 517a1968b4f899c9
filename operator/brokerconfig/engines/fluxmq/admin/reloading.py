"""When a node is asked for a reload, the only call in which it tells of its file.

A reload also applies that file, so its answer is kept. Whenever the answer would be another, start.sh puts
a new change number on our own queue, where a listing shows it. So a node at rest is only read.
"""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines.fluxmq.admin.client import FluxClient
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.queues import keys, wire
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.targets import Target

SLOT = "Server.AMQP091.Service.TLS"

_CARRIER = "limits.max_message_size"
_QUOTED_VALUE = re.compile(r"`[^`]*`")


@dataclass(frozen=True, slots=True)
class Reload:
    changes: Mapping[str, Mapping[str, Any]]
    """By path: the restart keys that differ from what the process started with."""
    refusal: str
    host: str
    answered: float
    """By the monotonic clock."""

    @property
    def change_number(self) -> str:
        """Empty if the start script has announced none for this file."""
        return str(self.changes.get(f"{SLOT}.ServerCAFile", {}).get("NewValue", ""))

    async def is_of_this_process(self, client: FluxClient, target: Target) -> bool:
        return self.host == target.host and await client.uptime(target) > time.monotonic() - self.answered


async def reload(client: FluxClient, target: Target) -> Reload:
    reply = await client.reload(target)
    listed = (reply.get("result") or reply).get("restart_required") or ()
    changes = {change["Path"]: change for change in listed}
    return Reload(changes, _refusal(reply), target.host, time.monotonic())


def change_number(queues: Sequence[wire.Json]) -> int | None:
    """The number is odd while the node's etcd has no quorum. None if the start script announced none."""
    for queue in queues:
        if queue["name"] == keys.OWN_QUEUE:
            number = wire.from_api(queue)[_CARRIER]
            if isinstance(number, int) and number != keys.defaults(keys.OWN_QUEUE)[_CARRIER]:
                return number
    return None


def _refusal(reply: Mapping[str, Any]) -> str:
    """The parser quotes the beginning of a value that it cannot read, which may be a secret."""
    if "error" not in reply:
        return ""
    reasons = (reply.get("result") or {}).get("errors") or [reply["error"]]
    return " ".join(_QUOTED_VALUE.sub("***", "; ".join(map(str, reasons))).split())[:400]


def deviations(claimed: Values, changes: Iterable[Mapping[str, Any]]) -> dict[str, Value]:
    """Where a process runs something else than its marker says, as after a start on a file edited by hand.

    `changes` are from a reload of a file whose marker has the same restart keys.
    """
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
