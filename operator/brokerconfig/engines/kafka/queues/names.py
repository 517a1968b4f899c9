"""What a topic may be called."""

import re

GROUPS_TOPIC = "__consumer_offsets"

_LONGEST = 249
_ILLEGAL = re.compile(r"[^a-zA-Z0-9._-]")
_LEGAL = "letters, digits, '.', '_' and '-'"
# Kafka creates most of these on first use, and cannot once a name that collides is taken.
_OWN_TOPICS = (
    "__cluster_metadata",
    "__consumer_offsets",
    "__remote_log_metadata",
    "__share_group_state",
    "__transaction_state",
)


def is_internal(name: str) -> bool:
    # Kafka flags only some of its own: not the metadata log, nor the topic of tiered storage.
    return name.startswith("__")


def check_spelling(name: str, is_prefix: bool = False) -> str | None:
    if found := _ILLEGAL.search(name):
        return f"a topic's name cannot hold {found[0]!r}; use {_LEGAL}"
    if len(name) > _LONGEST:
        return f"a topic's name has at most {_LONGEST} characters; shorten it"
    if name in (".", "..") and not is_prefix:
        return f"a topic cannot be called {name!r}; choose another name"
    return None


def check_name(name: str) -> str | None:
    if objection := check_spelling(name):
        return objection
    if is_internal(name):
        return "topics that begin with __ are internal to Kafka; configure them through the broker's keys"
    if folded(name) in _OWN_TOPICS:
        return f"{name} collides with Kafka's own topic {folded(name)}; choose another name"
    return None


def check_pattern(glob: str) -> str | None:
    if found := _ILLEGAL.search(re.sub(r"[*?]", "", glob)):
        return f"no topic's name holds {found[0]!r}; use {_LEGAL}, with * and ? as wildcards"
    return check_name(glob) if is_internal(glob) else None


def folded(name: str) -> str:
    """Metric names have an underscore for each period, so Kafka takes only one of the names that match."""
    return name.replace(".", "_")
