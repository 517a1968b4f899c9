"""Reads what dns.sh, a part of the start script, has done and has said."""

import re
from collections.abc import Collection, Mapping, Sequence

NOTE_PREFIX = "brokerconfig.dns."

_JVM_DEFAULT_TTL = 30
_FOR_EVER = 2**31 - 1
_TTL = re.compile(r"ttl\.(-?[0-9]{1,10})")
_COMPLETED = re.compile(r"completed\.([^/]+)/([^/]+)/([0-9]+)")
_WAITING = re.compile(r"Waiting for (DNS caches .*)")
_UNRESOLVED = re.compile(
    r"UnknownHostException: ([\w.-]+)(?::|$)|failed to bind to ([\w.-]+):\d+: Unresolved address"
)
# A node that cannot reach the quorum gives up with one of these, which name no cause.
_SYMPTOM = re.compile(r"UnknownHostException|CancellationException|TimeoutException|Unresolved ?[Aa]ddress")


def lookup_ttl(notes: Collection[str]) -> int:
    ttl = next((int(found[1]) for note in notes if (found := _TTL.fullmatch(note))), _JVM_DEFAULT_TTL)
    return _FOR_EVER if ttl < 0 else ttl


def as_filed(texts: Mapping[str, str], notes: Collection[str]) -> dict[str, str]:
    """Removes the domain that the start script added to some names, so that it counts as no difference."""
    filed = dict(texts)
    for key, host, port in (found.groups() for found in map(_COMPLETED.fullmatch, notes) if found):
        if key in filed:
            filed[key] = re.sub(rf"(?<![\w.-])({re.escape(host)})\.[\w.-]+(:{port})\b", r"\1\2", filed[key])
    return filed


def awaited(lines: Sequence[str]) -> str:
    found = _WAITING.fullmatch(lines[-1]) if lines else None
    return found[1] if found else ""


def unresolved(lines: Sequence[str]) -> str:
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


def is_symptom(error: str) -> bool:
    return bool(_SYMPTOM.search(error))
