"""Reads the end of a node's log for why it has not started."""

import re

from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.stack_traces import last_error

_RECOVERY = re.compile(
    r"Recovering \d+ logs from|Recovering unflushed segment|Loading \d+ logs from|Completed load of"
)
_RECOVERY_OVER = re.compile(r"Loaded \d+ logs in")
# What the JVM or a shell says when Kafka's own code never ran.
_LAUNCH_ERROR = re.compile(
    r"^(?:Invalid \w+ heap size|Unrecognized (?:VM )?option|Initial heap size set|Too small|Could not reserve"
    r"|Error: Could not find|Error opening zip file).*|.*: (?:not found|Permission denied)$"
)


def read_log(text: str) -> LogReading:
    lines = text.splitlines()
    recovering = False
    for line in lines:
        recovering = bool(_RECOVERY.search(line)) or (recovering and not _RECOVERY_OVER.search(line))
    launch_errors = (line.strip() for line in lines if _LAUNCH_ERROR.match(line))
    return LogReading(last_error(lines) or next(launch_errors, ""), recovering)
