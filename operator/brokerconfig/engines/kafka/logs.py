"""Reads the end of a node's log for why it has not started."""

import re
from collections.abc import Sequence

from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.startup import failed_check, last_error

_RECOVERY = re.compile(r"Recovering \d+ logs from|Recovering unflushed segment")
# Every start logs these.
_LOADING = re.compile(r"Loading \d+ logs from|Completed load of")
_LOADED = re.compile(r"Loaded \d+ logs in")
# What the JVM or a shell says when Kafka's own code never ran.
_LAUNCH_ERROR = re.compile(
    r"^(?:Invalid \w+ heap size|Unrecognized (?:VM )?option|Initial heap size set|Too small|Could not reserve"
    r"|Error: Could not find|Error opening zip file|Error while writing meta\.properties).*"
    r"|.*: (?:not found|Permission denied)$"
)
# From dns.sh.
_WAITING = re.compile(r"Waiting for (DNS caches .*)")
_UNRESOLVED = re.compile(
    r"UnknownHostException: ([\w.-]+)(?::|$)|failed to bind to ([\w.-]+):\d+: Unresolved address"
)
# A node that cannot reach the quorum gives up with one of these, which name no cause.
_SYMPTOM = re.compile(r"UnknownHostException|CancellationException|TimeoutException|Unresolved ?[Aa]ddress")
# With its last log directory, or that of the metadata log, a node stops.
_STORAGE = re.compile(
    r"Shutdown broker because (?:all log dirs|none of the specified log dirs).*"
    r"|Shutdown broker because the metadata log dir.*|(?:java\.io\.IOException: )?No space left on device"
)
_NO_ACCESS = re.compile(r"AccessDeniedException|Read-only file system")
_GRANT_ACCESS = (
    "put that path on a volume, and set the pod's securityContext.fsGroup so that its user has access"
)


def read_log(text: str) -> LogReading:
    if lacking := failed_check(text):
        return LogReading(lacking)
    lines = text.splitlines()
    if lines and (waiting := _WAITING.fullmatch(lines[-1])):
        return LogReading(awaits=waiting[1])
    loading = recovering = False
    for line in lines:
        if _LOADED.search(line):
            loading = recovering = False
        recovering |= bool(_RECOVERY.search(line))
        loading |= recovering or bool(_LOADING.search(line))
    launch_errors = (line.strip() for line in lines if _LAUNCH_ERROR.match(line))
    error = last_error(lines) or next(launch_errors, "")
    if not _NO_ACCESS.search(error) and (failures := _STORAGE.findall(text)):
        return LogReading("; ".join(dict.fromkeys(map(str.strip, failures))), failed_storage=True)
    if _SYMPTOM.search(error) and (unresolved := _unresolved(lines)):
        return LogReading(unresolved, loading, unresolved=unresolved, recovering=recovering)
    error = f"{error}; {_GRANT_ACCESS}" if _NO_ACCESS.search(error) else error
    return LogReading(error, loading, recovering=recovering)


def _unresolved(lines: Sequence[str]) -> str:
    """A name that could not be resolved, and what to set. Of several, the same one on each pass."""
    found = min(filter(None, map(_UNRESOLVED.search, lines)), key=lambda match: match[0], default=None)
    if found is None:
        return ""
    if found[2]:
        return f"the name {found[2]} cannot be resolved; correct it in listeners, or leave the host out"
    if ".svc." in f"{found[1]}.":
        return (
            f"the name {found[1]} cannot be resolved; if that pod runs, set publishNotReadyAddresses: true "
            "on its headless Service, give this pod dnsPolicy: ClusterFirst with ndots of 4 or more, and let "
            "it reach the cluster's DNS"
        )
    return (
        f"the name {found[1]} cannot be resolved; correct the key that has it, such as advertised.listeners, "
        "or set the pod's dnsConfig so that it can be"
    )
