"""The keys of Apache's tiered store that decide what it keeps. It is a plugin, so they are plain text."""

from brokerconfig.engines.nodes import Values

HOURS = "tieredStoreFileReservedTime"
DELETES = "tieredStoreDeleteFileEnable"
LEVEL = "tieredStorageLevel"
DEFAULTS = {HOURS: "72", DELETES: "true", LEVEL: "NOT_IN_DISK"}
LOCATION = (
    "objectStoreBucket",
    "objectStoreEndpoint",
    "tieredBackendServiceProvider",
    "tieredMetadataServiceProvider",
    "tieredStoreFilePath",
)
KEYS = (*DEFAULTS, *LOCATION)


def hours(values: Values) -> int | None:
    """None if it is no number."""
    text = _text(values, HOURS)
    return int(text) if text.isdecimal() and len(text) < 20 else None


def keeping_less(before: Values, after: Values) -> list[str]:
    """The keys whose change deletes messages from the store, or puts them out of reach."""
    old, new = hours(before), hours(after)
    is_shorter = (
        new < old if old is not None and new is not None else _text(before, HOURS) != _text(after, HOURS)
    )
    tightened = {
        HOURS: is_shorter,
        DELETES: _deletes(after) > _deletes(before),
        LEVEL: _is_read(after) < _is_read(before),
        **{key: key in before and before[key] != after.get(key) for key in LOCATION},
    }
    return [key for key, found in tightened.items() if found]


def _deletes(values: Values) -> bool:
    return _text(values, DELETES).lower() != "false"


def _is_read(values: Values) -> bool:
    return _text(values, LEVEL) not in ("DISABLE", "0")


def _text(values: Values, key: str) -> str:
    return str(values.get(key, DEFAULTS[key]))
