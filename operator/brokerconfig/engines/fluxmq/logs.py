"""Reads the end of a node's log, as text or JSON, for why it has not started."""

import re

from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.startup import failed_check

_ERROR = re.compile(
    r'^(panic: .*|fatal error: .*)|(?:level=|^[0-9/]+ [0-9:]+ )ERROR (.*)|"level":"ERROR",(.*)}'
)
_NOISE = re.compile(r'"?local_node_id"?[=:]"?[-\w]+"?[ ,]?|"?msg"?[=:]|\\(?=")')
_STORE_IS_OPEN = re.compile(r"Using (?:BadgerDB|in-memory)")
_PAST_THE_QUORUM = re.compile(r"etcd server is ready|Running in (?:cluster|single-node) mode")


def read_log(text: str) -> LogReading:
    if lacking := failed_check(text):
        return LogReading(lacking)
    errors = [found for line in text.splitlines() if (found := _ERROR.search(line))]
    if errors:
        error = next(part for part in errors[-1].groups() if part is not None)
        return LogReading(error=_NOISE.sub("", error).strip())
    waiting = _STORE_IS_OPEN.search(text) and not _PAST_THE_QUORUM.search(text)
    return LogReading(awaits="a quorum of its peers" if waiting else "")
