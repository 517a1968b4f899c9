"""Finds the error in the end of a log."""

import re
from collections.abc import Sequence

_THROWABLE = re.compile(
    r"^(?:Caused by: |Exception in thread \S+ )?((?:[a-z]\w*\.)+\w*(?:Exception|Error)\b.*)"
)
_LOGGED_ERROR = re.compile(r"\b(?:ERROR|FATAL)\b\s+(.*)")


def last_error(lines: Sequence[str]) -> str:
    """The last Java exception, which is the root cause of the last trace; or else the last error logged."""
    for pattern in (_THROWABLE, _LOGGED_ERROR):
        for line in reversed(lines):
            if found := pattern.search(line):
                return found[1].strip()
    return ""
