"""Reads the end of a node's log for why it has not started."""

import re

from brokerconfig.engines.kafka import dns
from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.startup import failed_check, last_error

_RECOVERY = re.compile(
    r"Recovering \d+ logs from|Recovering unflushed segment|Loading \d+ logs from|Completed load of"
)
_RECOVERY_OVER = re.compile(r"Loaded \d+ logs in")
# What the JVM or a shell says when Kafka's own code never ran.
_LAUNCH_ERROR = re.compile(
    r"^(?:Invalid \w+ heap size|Unrecognized (?:VM )?option|Initial heap size set|Too small|Could not reserve"
    r"|Error: Could not find|Error opening zip file|Error while writing meta\.properties).*"
    r"|.*: (?:not found|Permission denied)$"
)
_NO_ACCESS = re.compile(r"AccessDeniedException|Read-only file system")
_GRANT_ACCESS = (
    "put that path on a volume, and set the pod's securityContext.fsGroup so that its user has access"
)


def read_log(text: str) -> LogReading:
    if lacking := failed_check(text):
        return LogReading(lacking)
    lines = text.splitlines()
    if awaited := dns.awaited(lines):
        return LogReading(awaits=awaited)
    recovering = False
    for line in lines:
        recovering = bool(_RECOVERY.search(line)) or (recovering and not _RECOVERY_OVER.search(line))
    launch_errors = (line.strip() for line in lines if _LAUNCH_ERROR.match(line))
    error = last_error(lines) or next(launch_errors, "")
    if dns.is_symptom(error) and (unresolved := dns.unresolved(lines)):
        return LogReading(unresolved, recovering, unresolved=unresolved)
    return LogReading(f"{error}; {_GRANT_ACCESS}" if _NO_ACCESS.search(error) else error, recovering)
