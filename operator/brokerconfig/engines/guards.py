"""For an importer: where a key that restricts access is left out, a stricter value takes its place."""

from brokerconfig.engines.importing import CannotImportError, Fate, FoundBroker, ImportedKey, Place


def lost(broker: FoundBroker) -> dict[str, ImportedKey]:
    """By name, the rejected entries that no other entry of the same key replaces."""
    remaining = {entry.name for entry in broker.entries if entry.fate is not Fate.REJECTED}
    return {entry.name: entry for entry in broker.entries if entry.name not in remaining}


def wanted(broker: FoundBroker) -> dict[str, ImportedKey]:
    return {entry.name: entry for entry in broker.entries if entry.is_wanted}


def insist(broker: FoundBroker, name: str, value: object, reason: str) -> None:
    """Raises CannotImportError if the stricter value has been rejected too."""
    own = [entry for entry in broker.entries if entry.name == name]
    if refused := next((entry for entry in own if entry.is_guard and entry.fate is Fate.REJECTED), None):
        message = f"the result would be more open than this file: {name}: {refused.reason}"
        raise CannotImportError(message, own[0].place)
    remaining = [entry for entry in own if entry.is_wanted]
    if not remaining:
        remaining = [ImportedKey(name, None, Place(broker.source))]
        broker.entries += remaining
    for entry in remaining:
        if entry.raw != value:
            entry.raw, entry.fate, entry.reason, entry.is_guard = value, Fate.TRANSLATED, reason, True
