"""The key that somebody probably meant."""

import difflib
import re
from functools import lru_cache

from brokerconfig.catalog.keys import Catalog

_LIKELY = 0.75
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


def _closest_in_family(catalog: Catalog, name: str, names: dict[str, str], cutoff: float) -> str | None:
    """A slip after a prefix that the catalog takes before some of its keys."""
    parts = name.split(".")
    for length in range(1, min(len(parts), _MAX_PREFIX_PARTS + 1)):
        prefix, rest = ".".join(parts[:length]), ".".join(parts[length:])
        members = [key for key in names if f"{prefix}.{key}" not in names and catalog.find(f"{prefix}.{key}")]
        for match in difflib.get_close_matches(rest, members, 1, cutoff):
            return f"{prefix}.{match}"
    return None
