"""Reads the notes that dns.sh, a part of the start script, leaves in a node's file."""

import re
from collections.abc import Collection, Mapping

NOTE_PREFIX = "brokerconfig.dns."

_JVM_DEFAULT_TTL = 30
_FOR_EVER = 2**31 - 1
_TTL = re.compile(r"ttl\.(-?[0-9]{1,10})")
_COMPLETED = re.compile(r"completed\.([^/]+)/([^/]+)/([0-9]+)")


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
