"""What a start script and the operator tell each other about a node's volume.

A script that may not start yet says in its log what its volume holds. The answer comes in the file
`start-permits` of its ConfigMap. If volumes tell only whether they are empty, the script can set `pod` and
`wanted`, and include await_volume.sh.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

PERMITS_FILE = "start-permits"

_HOLD = "hold"
_WAITING = re.compile(
    r"Waiting for the operator to check this volume: cluster=(?P<cluster>[\w-]{0,64}) "
    r"voters=(?P<voters>unknown|(?:\d{1,10},?){0,99}) empty=(?P<token>[0-9a-f-]{0,64})"
    r"(?: pod=(?P<pod>[\w.-]{0,253}) servers=(?P<servers>[\w.:,-]{0,30000}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Volume:
    cluster_id: str = ""
    """The cluster that its data belongs to, if it says."""
    voters: frozenset[int] | None = None
    """The ids of the last known quorum. Empty for a dynamic quorum, and None if unknown."""
    empty_token: str = ""
    """Set if the volume has no quorum data, and new on each run of the script, so a permit works once."""
    pod: str = ""
    """In a dynamic quorum: the pod that last started on the volume."""
    hosts: frozenset[str] = frozenset()
    """In a dynamic quorum: the voters' hosts at that start."""


def read_volume(log: str) -> Volume | None:
    """None unless the script is waiting now."""
    found = _WAITING.fullmatch(log.rstrip().rpartition("\n")[2])
    if found is None:
        return None
    listed = found["voters"]
    voters = None if listed == "unknown" else frozenset(map(int, filter(None, listed.split(","))))
    hosts = frozenset(server.rpartition(":")[0] for server in (found["servers"] or "").split(",") if server)
    return Volume(found["cluster"], voters, found["token"], found["pod"] or "", hosts)


def render_permits(hold: bool, tokens: Mapping[str, str]) -> str:
    """`hold` keeps every node from starting. `tokens` has the empty volumes to be formatted, by pod."""
    lines = [_HOLD] if hold else [f"format {pod} {token}" for pod, token in sorted(tokens.items())]
    return "".join(f"{line}\n" for line in lines)


def render_options(pod: str, token: str, **options: str | None) -> str:
    """The lines that go with one permit, and say how that volume is formatted."""
    return "".join(f"{name} {pod} {token} {value}\n" for name, value in options.items() if value)


def is_hold(permits: str) -> bool:
    return _HOLD in permits.splitlines()
