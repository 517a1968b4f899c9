"""From entries to the settings that a `config` map may hold. A secret's value is never in one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from brokerconfig.catalog import suggestions, values
from brokerconfig.catalog.flattening import MAX_VALUE_BYTES
from brokerconfig.catalog.keys import Catalog, Key, Mode, Synonym
from brokerconfig.catalog.reading import RESERVED_PREFIX, RESERVED_REFERENCE, read_config, read_value
from brokerconfig.engines.importing import UNTOLD, ImportedKey
from brokerconfig.wording import some_of

NOT_SHOWN = "(not shown)"

_NAME = re.compile(r"[A-Za-z_][-.\w]{0,254}", re.ASCII)
_SECRET_NAME = re.compile(r"passw|pwd|secret|token|credential|jaas|auth|key(?![a-z])|private", re.IGNORECASE)
_HOLDS_A_SECRET = re.compile(
    r"(?:password|passwd|secret|secretkey|token|jaas\.config)[\"']?\s*[=:]\s*[^\s$]"
    r"|://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY",
    re.IGNORECASE,
)
# A token often stands in a URL's query, or as a long step of its path.
_MAY_HOLD_A_TOKEN = re.compile(r"://.*(?:[?@]|/[-\w]{20})|^(?:Bearer|Basic) ")
_URL = re.compile(r"https?://", re.IGNORECASE)
# A search for what was meant takes milliseconds.
_MOST_SUGGESTIONS = 50
# A file that a broker ran on has few typing errors, and many keys of other versions and of plugins.
_LIKELY_A_SLIP = 0.87


@dataclass(slots=True)
class ImportedSetting:
    name: str
    value: object = field(repr=False)
    """In the unit of that name."""
    meaning: object = field(repr=False)
    """The same for all spellings."""
    entries: list[ImportedKey]
    is_secret: bool = False

    def is_like(self, other: "ImportedSetting") -> bool:
        return (self.meaning, self.is_secret) == (other.meaning, other.is_secret)


ImportedSettings = dict[str, ImportedSetting]
"""By head key."""


def read_settings(
    entries: Iterable[ImportedKey], catalog: Catalog, allow_unknown: Sequence[str] = ()
) -> ImportedSettings:
    settings: ImportedSettings = {}
    strangers = 0
    for entry in sorted(entries, key=lambda entry: _weakness(catalog, entry.name)):
        key = catalog.find(entry.name)
        if key is None and _may_be_part_of_a_value(entry):
            entry.key = NOT_SHOWN
            entry.reject("is no key with a value; if it continues the line above, end that one with a \\")
        if not entry.is_wanted:
            continue
        if key is None and not any(fnmatchcase(entry.name, glob) for glob in allow_unknown):
            strangers += 1
            _reject_unknown(entry, catalog, suggest=strangers <= _MOST_SUGGESTIONS)
        elif setting := _read(entry, key, catalog, allow_unknown):
            first = settings.setdefault(key.head if key and key.head else entry.name, setting)
            if first is not setting and first.is_like(setting):
                first.entries.append(entry.translate(f"says the same as {first.entries[0].key}"))
            elif first is not setting:
                entry.reject(f"is the same setting as {first.entries[0].key}, which wins")
    return settings


def _weakness(catalog: Catalog, name: str) -> int:
    key = catalog.find(name)
    head = catalog.find(key.head) if key and key.head else None
    return 1 + [synonym.name for synonym in head.synonyms].index(name) if head else 0


def _may_be_part_of_a_value(entry: ImportedKey) -> bool:
    """A password's or private key's second line looks like a key, if the first line lacks its backslash."""
    is_bare = isinstance(entry.raw, str) and not entry.raw.strip("= ") and "." not in entry.key
    return is_bare or not _NAME.fullmatch(entry.key)


def _reject_unknown(entry: ImportedKey, catalog: Catalog, suggest: bool) -> None:
    if entry.name.startswith(RESERVED_PREFIX):
        entry.derive("is the operator's own")
    elif entry.if_unknown:
        entry.reject(entry.if_unknown)
    else:
        fix = catalog.advice(entry.name)
        if not fix and suggest and (meant := suggestions.closest(catalog, entry.name, _LIKELY_A_SLIP)):
            fix = f"did you mean {meant}?"
        fix = fix or catalog.last_resort.replace(
            "list it in spec.allowUnknownKeys", "pass --allow-unknown-key"
        )
        entry.reject(f"is not a key of {catalog.title}; {fix}")


def _read(
    entry: ImportedKey, key: Key | None, catalog: Catalog, allow_unknown: Sequence[str]
) -> ImportedSetting | None:
    if key and key.mode is Mode.DERIVED:
        entry.derive(key.instead.partition("; ")[0] or "follows from the pools")
        return None
    if (
        key
        and key.head
        and (head := catalog.find(key.head))
        and Synonym(entry.name, factor=1) in head.synonyms
    ):
        entry.translate(f"is {key.head}", key.head)
    if _is_secret(entry, key, catalog):
        return _secret(entry, key)
    if entry.raw is UNTOLD:
        entry.reject("the broker does not show its value, and its file cannot be read; add it by hand")
        return None
    raw = list(entry.raw) if isinstance(entry.raw, tuple) else entry.raw
    if key and key.allowed.choices and isinstance(raw, list):
        raw = _known_items(entry, key, raw)
    reading = read_config(catalog, {entry.name: raw}, "", allow_unknown)
    if reading.faults or not reading.values:
        entry.reject(reading.faults[0].message if reading.faults else "has no value")
        return None
    if _URL.search(str(raw)):
        entry.keep("is printed as it is; check that the URL holds no token")
    (meaning,) = reading.values.values()
    return ImportedSetting(entry.name, read_value(key, raw) if key else meaning, meaning, [entry])


def _known_items(entry: ImportedKey, key: Key, items: list[object]) -> list[object]:
    """With no list at all a broker allows everything, so one wrong item must not take the others with it."""
    choices = {choice.lower() for choice in key.allowed.choices}
    known = [item for item in items if str(item).lower() in choices]
    if known and known != items:
        unknown = some_of(item for item in items if item not in known)
        entry.translate(f"is without {unknown}, which it cannot have")
    return known or items


def _is_secret(entry: ImportedKey, key: Key | None, catalog: Catalog) -> bool:
    text = "" if entry.raw is UNTOLD else str(entry.raw).strip()[:MAX_VALUE_BYTES]
    if RESERVED_REFERENCE in text:
        return True
    if catalog.resolves_references and values.REFERENCE.fullmatch(text):
        return False
    if key is None:
        return entry.raw is UNTOLD or looks_secret(entry.name, text)
    is_token = key.may_be_secret and _MAY_HOLD_A_TOKEN.search(text)
    return bool(key.sensitive or is_token or _HOLDS_A_SECRET.search(text))


def looks_secret(name: str, text: str) -> bool:
    """For a setting that no catalog knows."""
    return bool(_SECRET_NAME.search(name) or _HOLDS_A_SECRET.search(text) or _MAY_HOLD_A_TOKEN.search(text))


def _secret(entry: ImportedKey, key: Key | None) -> ImportedSetting | None:
    if key and not (key.sensitive or key.may_be_secret):
        entry.reject("seems to hold a password, and is no key that may come from a Secret; add it by hand")
    elif entry.raw == "" or (key and entry.raw == key.default):
        entry.derive("is empty or the default, which is as good as unset")
    else:
        return ImportedSetting(entry.name, None, entry.raw, [entry], is_secret=True)
    return None
