"""The classes that a broker loads, and the keys that it hands to them."""

import glob
import re
from collections.abc import Sequence

from brokerconfig.engines.importing import ImportedKey
from brokerconfig.engines.kafka.importing.network import text_of

_PREFIXES = {
    "remote.log.storage.manager.impl.prefix": "rsm.config.",
    "remote.log.metadata.manager.impl.prefix": "rlmm.config.",
}
_NAMES_A_CLASS = re.compile(r".+\.(class|class\.name|reporters)")
_FOREIGN_CLASS = re.compile(r"(?:^|,)\s*(?!org\.apache\.kafka\.|kafka\.)\w")


def key_globs(entries: Sequence[ImportedKey]) -> list[str]:
    declared = {entry.name: text_of(entry).strip() for entry in entries if entry.is_wanted}
    return [f"{glob.escape(declared.get(key) or usual)}*" for key, usual in _PREFIXES.items()]


def point_out(entries: Sequence[ImportedKey]) -> None:
    for entry in entries:
        if entry.is_wanted and _NAMES_A_CLASS.fullmatch(entry.name) and _FOREIGN_CLASS.search(text_of(entry)):
            entry.keep("is a plugin, which the image must have, and which loses each key that is rejected")
