"""The key that somebody probably meant."""

import difflib
import re
from functools import lru_cache

from brokerconfig.catalog.keys import Catalog

_LIKELY = 0.75
# Keys of real plugins, such as client.quota.callback.static.fetch, come up to 0.78 of a broker's own.
_TYPO = 0.8
_MAX_PREFIX_PARTS = 4


# Every reconcile reads the same names again.
@lru_cache(maxsize=1024)
def closest(catalog: Catalog, name: str, cutoff: float = _LIKELY) -> str | None:
    plain = re.sub(r"[_-]", ".", name.lower())
    for spelling in (name.lower(), plain):
        if catalog.find(spelling):
            return spelling
    names = {key.name.lower(): key.name for key in catalog}
    return _closest_in_family(catalog, name.lower(), names, cutoff) or next(
        (names[match] for match in difflib.get_close_matches(plain, names, 1, cutoff)), None
    )


def is_mistake(catalog: Catalog, name: str) -> bool:
    """Whether a name that the catalog lacks is a slip, and so cannot be taken for a plugin's key."""
    if catalog.advice(name) or any(key.name.startswith(f"{name}.") for key in catalog):
        return True
    meant = closest(catalog, name, _TYPO)
    # Plugins put a prefix before the broker's own keys, as in ldap.ssl.truststore.type.
    return meant is not None and not name.endswith(f".{meant}")


def _closest_in_family(catalog: Catalog, name: str, names: dict[str, str], cutoff: float) -> str | None:
    """A slip after a prefix that the catalog takes before some of its keys."""
    parts = name.split(".")
    for length in range(1, min(len(parts), _MAX_PREFIX_PARTS + 1)):
        prefix, rest = ".".join(parts[:length]), ".".join(parts[length:])
        members = [key for key in names if f"{prefix}.{key}" not in names and catalog.find(f"{prefix}.{key}")]
        for match in difflib.get_close_matches(rest, members, 1, cutoff):
            return f"{prefix}.{match}"
    return None
