"""Keys whose names have a free part: an endpoint, a principal, a peer or a Raft group."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.values import BadValueError
from brokerconfig.engines.fluxmq.config.definitions import (
    REMOTE,
    URL,
    choice,
    derived,
    flag,
    items,
    live,
    path,
    text,
    time,
)
from brokerconfig.engines.fluxmq.config.keys import directory, raft_tuning, webhook_retry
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
_EVENTS = (
    *(f"client.{what}" for what in ("connected", "disconnected", "session_takeover")),
    *(f"message.{what}" for what in ("published", "delivered", "retained")),
    *(f"subscription.{what}" for what in ("created", "removed")),
)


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
    if (found := _MEMBER.fullmatch(name)) and (key := fields(found[1]).get(found[3])):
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
    keys = {ENDPOINTS: live(_endpoint()), PRINCIPALS: live(_principal()), GROUPS: _group()}[family]
    return {key.name: key for key in keys}


def _endpoint() -> Iterator[Key]:
    yield choice("type", "http", "How the endpoint is called.", "http")
    yield replace(text("url", None, "Where events are sent.", replace(URL, empty=False)), may_be_secret=True)
    yield items("events", "The events that it gets; with none listed, all.", Allowed(choices=_EVENTS))
    yield items("topic_filters", "The topics whose events it gets; with none listed, all.")
    yield time("timeout", None, "How long one call may take, if not as in webhook.defaults.")
    yield from (
        replace(key, default=None, inherits=f"webhook.defaults.{key.name}") for key in webhook_retry()
    )


def _principal() -> Iterator[Key]:
    uri = Allowed(
        pattern=r"[A-Za-z][-+.A-Za-z0-9]*:(?://[-._A-Za-z0-9]+(?::[0-9]+)?(?:/[-./:@_~A-Za-z0-9]*)?|\w[-./:@\w]*)",
        form="an absolute URI, such as spiffe://example.org/billing",
    )
    prefix = Allowed(pattern=r"[^#*+]+", form="a prefix with no wildcard")
    level = r"(?:[^.#*+/\s]+|[*+])"
    pattern = Allowed(
        pattern=rf"(?:{level}\.)*(?:{level}|#)", form="a queue's name, or a pattern such as pay.*"
    )
    yield text("certificate_uri_san", None, "The URI that its certificate must have.", uri)
    yield choice(
        "role", "publisher", "Whether it only publishes, or may consume too.", "publisher", "service"
    )
    yield path("current_secret_file", "The file with its password, of at least 32 bytes.")
    yield path("previous_secret_file", "The file with the password that is being retired.")
    yield replace(
        items("permissions.publish", "The routing keys that it may use.", prefix), prepare=_prefixes
    )
    yield items("permissions.subscribe", "The queues that it may consume.", pattern)


def _prefixes(raw: object) -> object:
    """From the broker's own shape, a list of maps."""
    return [_prefix(item) for item in raw] if isinstance(raw, list | tuple) else raw


def _prefix(grant: object) -> object:
    if not isinstance(grant, Mapping):
        return grant
    given = {name: value for name, value in grant.items() if value != ""}
    if given.keys() != {"routing_key_prefix"}:
        raise BadValueError(
            "each grant must have a routing_key_prefix and nothing else: FluxMQ allows no exchange, and an "
            "exact routing_key ties a node's start to a queue that no QueuePolicy could then change"
        )
    return given["routing_key_prefix"]


def _group() -> Iterator[Key]:
    yield flag("enabled", True, "Whether the group runs.")
    yield text("bind_addr", None, "Where the group listens, and is reached by its peers.", REMOTE)
    yield replace(directory("data_dir", "", "Where the group keeps its log."), mode=Mode.RESTART)
    yield from (replace(key, default=None, inherits=f"cluster.raft.{key.name}") for key in raft_tuning())
