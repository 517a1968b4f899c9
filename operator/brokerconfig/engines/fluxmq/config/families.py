"""Keys whose names have a free part: an endpoint, a principal, a peer or a Raft group."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.engines.fluxmq.config import keys
from brokerconfig.engines.fluxmq.config.definitions import REMOTE, derived, live, text
from brokerconfig.engines.fluxmq.config.listeners import TAKEN

ENDPOINTS = "webhook.endpoints"
PRINCIPALS = "auth.local_principals"
GROUPS = "cluster.raft.groups"
NAMED_LISTS = (ENDPOINTS, PRINCIPALS)

_MEMBER = re.compile(rf"({'|'.join(map(re.escape, (*NAMED_LISTS, GROUPS)))})\.([^.]+)\.(.+)")
_PEER = re.compile(r"cluster\.(?:transport|raft|raft\.groups\.[^.]+)\.peers\.[^.]+")
_HEADER = re.compile(r"webhook\.endpoints\.[^.]+\.headers\.([^.]+)")
# Any other may carry a credential, whatever its name.
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")


def find(name: str) -> Key | None:
    if name == "queues" or name.startswith("queues."):
        return derived(name, "The queues.", "queues are not declared here; write a QueuePolicy for each")
    if name.startswith(f"{TAKEN}."):
        return derived(
            name, "A deprecated listener.", "the operator uses this slot; use server.amqp091.local"
        )
    if _PEER.fullmatch(name):
        return text(name, None, "Where this peer is reached.", REMOTE)
    if found := _HEADER.fullmatch(name):
        header = text(name, None, "A header of each call.", Allowed(pattern=r"[^\r\n]*", form="one line"))
        return replace(
            header, mode=Mode.LIVE, sensitive=found[1].lower() not in _HARMLESS_HEADERS, may_be_secret=True
        )
    if (parts := split(name)) and (key := fields(parts[0]).get(parts[2])):
        return replace(key, name=name)
    return None


def split(name: str) -> tuple[str, str, str] | None:
    """A key of a list's member as the list, the member's name and the field."""
    found = _MEMBER.fullmatch(name)
    return (found[1], found[2], found[3]) if found else None


def members(family: str, names: Iterable[str]) -> list[str]:
    """The prefix of each member's keys."""
    parts = (split(name) for name in names if name.startswith(family))
    return sorted({f"{family}.{part[1]}" for part in parts if part})


@cache
def fields(family: str) -> Mapping[str, Key]:
    listed = {ENDPOINTS: live(keys.endpoint()), PRINCIPALS: live(keys.principal()), GROUPS: keys.raft_group()}
    return {key.name: key for key in listed[family]}
