"""Reads the end of a node's log for why it has not started."""

import re

from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.startup import failed_check, last_error

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# These three are lines of start.sh.
_WAITS = {"Waiting for a name server": ("namesrvAddr",), "Waiting for its own name": ("brokerIP1",)}
_STARTING = re.compile(r"^Starting the \w+")
_RECOVERING = "which has to recover its store"
_UP = re.compile(r'boot success|lifecycle.*state="ready"')
_SETUP_FAILED = "BrokerController#initialize"
_WITHOUT_REASON = "core.service.failed"


def read_log(text: str) -> LogReading:
    if lacking := failed_check(text):
        return LogReading(lacking)
    lines = _COLOUR.sub("", text).splitlines()
    waiting, recovering = "", False
    for line in lines:
        if line.startswith(tuple(_WAITS)):
            waiting = line
        elif _STARTING.match(line):
            waiting, recovering = "", _RECOVERING in line
        elif _UP.search(line):
            recovering = False
    error = last_error([line for line in _up_to_the_cause(lines) if _WITHOUT_REASON not in line])
    if not error and _WITHOUT_REASON in text:
        error = f"it exits with {_WITHOUT_REASON}, and gives no reason"
    keys = next((keys for words, keys in _WAITS.items() if waiting.startswith(words)), ())
    recovering = recovering and not error
    return LogReading(error, recovering, waiting.removeprefix("Waiting for "), keys, recovering=recovering)


def _up_to_the_cause(lines: list[str]) -> list[str]:
    """A Java broker that could not be set up then trips over the missing parts as it stops."""
    failed = next((index for index, line in enumerate(lines) if _SETUP_FAILED in line), len(lines))
    later = (index for index in range(failed + 1, len(lines)) if lines[index][:4].isdecimal())
    return lines[: next(later, len(lines))]
