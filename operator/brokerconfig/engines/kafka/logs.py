"""Reads the end of a node's log for why it has not started."""

import re

from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.stack_traces import last_error
from brokerconfig.engines.volumes import read_volume

_RECOVERY = re.compile(
    r"Recovering \d+ logs from|Recovering unflushed segment|Loading \d+ logs from|Completed load of"
)
_RECOVERY_OVER = re.compile(r"Loaded \d+ logs in")


def read_log(text: str) -> LogReading:
    if volume := read_volume(text):
        return LogReading(awaits="the check of its volume", volume=volume)
    lines = text.splitlines()
    recovering = False
    for line in lines:
        recovering = bool(_RECOVERY.search(line)) or (recovering and not _RECOVERY_OVER.search(line))
    return LogReading(last_error(lines), recovering)
