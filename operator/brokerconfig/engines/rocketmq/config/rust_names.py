"""Which head key each path of the Rust broker's file belongs to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from brokerconfig.engines.rocketmq.config import facts

_TLS = "broker.brokerServerConfig.tlsConfig."
_TLS_ALIAS = "broker.brokerServerConfig.tls."
_TIMER_STORE = "store.timerStoreConfig."
_SECTIONS = ("broker.", "store.")

# Where Java's name differs by more than letter case, and the paths that share no flat name.
_HEADS = {
    "broker.bitMapLengthConsumeQueueExt": "broker.bitMapLengthConsumeQueueExt",
    "broker.brokerServerConfig.listenPort": "broker.brokerServerConfig.listenPort",
    "broker.timerWheelConfig.timerWheelEnable": "broker.timerWheelConfig.timerWheelEnable",
    "logFilter": "logging.filter",
    "store.cleanSwappedMapInterval": "cleanSwapedMapInterval",
    "store.destroyMappedFileIntervalForcibly": "destroyMapedFileIntervalForcibly",
    "store.dledgerGroup": "dLegerGroup",
    "store.dledgerPeers": "dLegerPeers",
    "store.dledgerSelfId": "dLegerSelfId",
    "store.duplicationEnable": "store.duplicationEnable",
    "store.enableControllerMode": "store.enableControllerMode",
    "store.flushLeastPagesWhenWarmMappedFile": "flushLeastPagesWhenWarmMapedFile",
    "store.warmMappedFileEnable": "warmMapedFileEnable",
}
_COPIES = {
    "store.duplicationEnable": "duplicationEnable",
    "store.enableControllerMode": "enableControllerMode",
}
_ONE_SETTING = ("brokerRole", "logging.filter")


@dataclass(frozen=True, slots=True)
class Names:
    paths: Mapping[str, tuple[str, ...]]
    """Where each head key is written. The first path is the one that a broker reports."""
    synonyms: Mapping[str, tuple[str, ...]]
    ambiguous: Mapping[str, tuple[str, ...]]
    """The flat names that several settings share, with their paths."""
    reported: Mapping[str, str]
    """The head key behind each name in a broker's reply."""


@cache
def names(version: str) -> Names:
    entries = facts.entries("rust", version, "broker")
    java = {name.lower(): name for name in facts.entries("java", facts.JAVA_VERSIONS[-1], "broker")}
    sharing = defaultdict(list)
    for path in sorted(entries, reverse=True):
        flat = _flat(path, entries[path])
        sharing[_HEADS.get(path) or java.get(flat.lower(), flat)].append(path)
    ambiguous = {
        head: tuple(sorted(paths))
        for head, paths in sharing.items()
        if len(paths) > 1 and head not in _ONE_SETTING
    }
    places = {head: tuple(paths) for head, paths in sharing.items() if head not in ambiguous}
    places |= {path: (path,) for paths in ambiguous.values() for path in paths}
    return Names(
        paths=places | {"logging.filter": ("logging.filter",)},
        synonyms={head: _synonyms(head, paths, entries) for head, paths in places.items()},
        ambiguous=ambiguous,
        reported={
            entries[path]["reported"]: _COPIES.get(head, head)
            for head, paths in places.items()
            for path in paths
            if "reported" in entries[path]
        },
    )


def _flat(path: str, entry: facts.KeyFacts) -> str:
    if path.startswith(_TLS):
        return str(entry.get("reported", f"tls.{path.removeprefix(_TLS)}"))
    if path.startswith(_TIMER_STORE):
        return path.partition(".")[2]
    return path.rpartition(".")[2] if path.startswith(_SECTIONS) else path


def _synonyms(head: str, paths: tuple[str, ...], entries: Mapping[str, facts.KeyFacts]) -> tuple[str, ...]:
    spellings = []
    for path in paths:
        entry, table = entries[path], path.rpartition(".")[0]
        spellings += [path, path.replace(_TLS, _TLS_ALIAS)]
        spellings += [f"{table}.{alias}" for alias in entry.get("aliases", ())]
        if head != path:
            spellings += [_flat(path, entry), entry.get("reported", head)]
    return tuple(spelling for spelling in dict.fromkeys(spellings) if spelling != head)
