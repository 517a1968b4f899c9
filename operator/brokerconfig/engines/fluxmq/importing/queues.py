"""From a queue's keys to the fields of a QueuePolicy."""

from collections.abc import Mapping
from typing import Any

from brokerconfig.engines import entries as reading
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.importing import Fate, FoundQueue, ImportedKey, Place

_FIELDS = {keys.TOPICS: "topics", keys.DURABILITY: "durability"}
_RETENTION = "retention"
_FACTOR = "replication.replication_factor"
_ZERO_IS_DEFAULT = ("limits.", "retry.", "replication.")


def of_declaration(body: Mapping[str, Any], place: Place) -> FoundQueue:
    entries = {entry.key: entry for entry in reading.of_tree(body, place) if entry.key != "name"}
    for entry in entries.values():
        is_zero = entry.raw is not False and (entry.raw == 0 or durations.nanoseconds(entry.raw) == 0)
        if entry.raw in (None, "") or (is_zero and entry.key.startswith((*_ZERO_IS_DEFAULT, keys.MAX_AGE))):
            entry.derive("is empty or zero, so the default applies")
    if "dlq.enabled" not in entries:
        entries["dlq.enabled"] = ImportedKey("dlq.enabled", False, place).translate(
            "is off if a file leaves it out, and on if a QueuePolicy does"
        )
    age, ttl = (entries.get(key) for key in (keys.MAX_AGE, "limits.message_ttl"))
    if age and age.is_wanted:
        if ttl and ttl.is_wanted and durations.nanoseconds(ttl.raw) != durations.nanoseconds(age.raw):
            ttl.reject(f"the operator keeps it equal to {keys.MAX_AGE}")
        elif not ttl or not ttl.is_wanted:
            age.keep(f"also becomes its time to live, which was {keys.USUAL_AGE}")
    elif ttl and ttl.is_wanted:
        ttl.translate(f"became {keys.MAX_AGE}, which sets both", keys.MAX_AGE)
    elif any(_is_limit(entries.get(key)) for key in (keys.MAX_BYTES, keys.MAX_MESSAGES)):
        entries[keys.MAX_AGE] = ImportedKey(
            keys.MAX_AGE, {"maxAge": "unlimited"}, age.place if age else place
        ).translate(
            f"is unlimited, as only its size is limited; so is its time to live, which was {keys.USUAL_AGE}",
            _RETENTION,
        )
    else:
        reason = f"is not set, so FluxMQ would empty the queue unread; a QueuePolicy keeps {keys.USUAL_AGE}"
        entries[keys.MAX_AGE] = ImportedKey(keys.MAX_AGE, None, age.place if age else place).derive(reason)
    return of_entries(str(body["name"]), place, entries)


def _is_limit(entry: ImportedKey | None) -> bool:
    return entry is not None and isinstance(entry.raw, int) and entry.raw > 0


def of_entries(name: str, place: Place, entries: Mapping[str, ImportedKey]) -> FoundQueue:
    queue = FoundQueue(name, place)
    is_replicated = keys.REPLICATED in entries and entries[keys.REPLICATED].raw is True
    for key, entry in entries.items():
        if key.startswith("replication.") and not is_replicated:
            entry.derive("the queue is not replicated")
        if key == keys.DURABILITY and isinstance(entry.raw, str):
            entry.raw = entry.raw.strip().lower()
        if field := "replicas" if key == _FACTOR else _FIELDS.get(key):
            queue.fields.append(entry if field == key else entry.translate(f"became spec.{field}", field))
        elif entry.name == _RETENTION and entry.fate is Fate.TRANSLATED:
            queue.fields.append(entry)
        else:
            queue.config.append(entry)
    return queue
