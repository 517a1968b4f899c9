"""Reads the end of a node's log for why it has not started."""

import re

from brokerconfig.engines.observations import LogReading

_THROWABLE = re.compile(
    r"^(?:Caused by: |Exception in thread \S+ )?((?:[a-z]\w*\.)+\w*(?:Exception|Error)\b.*)"
)
_LOGGED_ERROR = re.compile(r"\b(?:ERROR|FATAL)\b\s+(.*)")
_RECOVERY = re.compile(
    r"Recovering \d+ logs from|Recovering unflushed segment|Loading \d+ logs from|Completed load of"
)
_RECOVERY_OVER = re.compile(r"Loaded \d+ logs in")


def read_log(text: str) -> LogReading:
    lines = text.splitlines()
    recovering = False
    for line in lines:
        recovering = bool(_RECOVERY.search(line)) or (recovering and not _RECOVERY_OVER.search(line))
    return LogReading(_error(lines), recovering)


def _error(lines: list[str]) -> str:
    """The last exception, which is the root cause of the last trace; or else the last error logged."""
    for pattern in (_THROWABLE, _LOGGED_ERROR):
        for line in reversed(lines):
            if found := pattern.search(line):
                return found[1].strip()
    return ""
