"""From a file, a tree or a broker's answer to the entries that `import` judges, fitted to pods."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.catalog.flattening import MAX_DEPTH, MAX_KEYS, path_of
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Type
from brokerconfig.engines import properties
from brokerconfig.engines.importing import (
    CannotImportError,
    Found,
    FoundBroker,
    FoundQueue,
    FoundUser,
    ImportedKey,
    ImportSource,
    Place,
)
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import OperationError, QueueAdmin
from brokerconfig.engines.targets import Target
from brokerconfig.engines.user_listing import list_users
from brokerconfig.engines.users import UserAdmin

LOOPBACK = re.compile(r"(?<![\w.-])(?:localhost|127(?:\.[0-9]+){3}|\[::1\])(?![\w.-])")
AT_RUN_TIME = "was set at run time"
TOO_MANY_KEYS = f"has more than {MAX_KEYS} keys; is it a broker's configuration?"

_COMMENT = re.compile(r"(?<=\s)#.*", re.DOTALL)
_QUOTED = re.compile(r"""\A(["'])(.*)\1\Z""")
EVERYWHERE = ("", "0.0.0.0", "[::]", "::")

_PORT = re.compile(r":[0-9]+(?=,|$)")


def of_properties(source: ImportSource) -> list[ImportedKey]:
    entries: dict[str, ImportedKey] = {}
    found: list[ImportedKey] = []
    for line, text in properties.logical_lines(source.text):
        place = Place(source.name, line)
        try:
            key, value = properties.parse_line(text)
        except ValueError as error:
            name = re.split(r"[=:\s\\]", text.strip(), maxsplit=1)[0]
            found.append(ImportedKey(name, text.partition("=")[2], place).reject(str(error)))
            continue
        if key in entries:
            entries[key].reject(f"line {line} sets it again, and wins")
        entries[key] = ImportedKey(key, value, place)
        found.append(entries[key])
        if len(found) > MAX_KEYS:
            raise CannotImportError(TOO_MANY_KEYS, place)
    return found


def doubt_properties(entries: Sequence[ImportedKey], catalog: Catalog, restricting: re.Pattern[str]) -> None:
    """Flags values that a broker reads differently than people mean them, so neither is taken silently.

    A key that is `restricting` is taken as it was meant, since its default would let more clients in.
    """
    for entry in entries:
        key, text = catalog.find(entry.name), str(entry.raw)
        if key is None or key.sensitive or not entry.is_wanted:
            continue
        meant = _QUOTED.sub(r"\2", _COMMENT.sub("", text).strip())
        if meant != text.strip() and restricting.fullmatch(entry.name):
            entry.raw = text = meant
            entry.translate("is without its quotes or # comment, which the broker takes for a part of it")
        if _COMMENT.search(text):
            entry.reject("has a # after its value, which starts no comment here; give it a line of its own")
        elif _QUOTED.match(text.strip()):
            entry.reject("is in quotes, which a properties file takes for a part of the value; remove them")
        elif key.type is Type.BOOLEAN and text.strip().lower() not in ("true", "false"):
            entry.reject("must be true or false, since the broker takes no other word for either")
        elif not text.isascii():
            entry.keep("is taken as it reads here, though Java takes a file's bytes for ISO-8859-1")


def of_tree(tree: Mapping[str, Any], place: Place, parent: str = "", depth: int = 1) -> Iterator[ImportedKey]:
    """One entry for each leaf, under its dotted name."""
    if depth > MAX_DEPTH:
        raise CannotImportError(f"is nested more than {MAX_DEPTH} deep; flatten it", place)
    for name, first, again in getattr(tree, "duplicates", ()):
        message = f"{path_of(parent, name)} is a duplicate of the key on line {first}; keep one"
        raise CannotImportError(message, Place(place.source, again))
    for name, raw in tree.items():
        own = place_of(tree, name, place)
        if isinstance(raw, Mapping):
            yield from of_tree(raw, own, path_of(parent, name), depth + 1)
        else:
            yield ImportedKey(path_of(parent, name), raw, own)


def place_of(tree: object, name: str, otherwise: Place) -> Place:
    return Place(otherwise.source, getattr(tree, "lines", {}).get(name, otherwise.line))


def of_values(values: Values, source: str, reason: str = "") -> list[ImportedKey]:
    return [ImportedKey(key, value, Place(source), reason=reason) for key, value in sorted(values.items())]


def require_some_known(entries: Collection[ImportedKey], catalog: Catalog, source: str) -> None:
    if not any(catalog.find(entry.name) for entry in entries):
        message = f"has no key of {catalog.title}; check the file, and --engine"
        raise CannotImportError(message, Place(source))


def whole_number(entry: ImportedKey | None) -> int | None:
    """Parses a key that a broker's identity is taken from."""
    if entry is None or not entry.is_wanted:
        return None
    if not re.fullmatch(r"[-+]?[0-9]{1,10}", str(entry.raw).strip()):
        entry.reject("must be a whole number, and nothing else; check the pool's firstId")
        return None
    return int(str(entry.raw))


async def add_queues(found: Found, admin: QueueAdmin, catalog: Catalog, source: str) -> None:
    """Imports the queues as they are, so that no policy has anything to change."""
    place = Place(source)
    for name, queue in sorted((await admin.read(await admin.names(), catalog)).items()):
        if isinstance(queue, OperationError):
            found.others.append(ImportedKey(f"queue {name}", None, place).reject(queue.message))
        elif queue.patchy:
            reason = f"it {queue.patchy}, which a QueuePolicy would change"
            found.others.append(ImportedKey(f"queue {name}", None, place).reject(reason))
        else:
            fields = [ImportedKey("partitions", queue.partitions, place)]
            if queue.replicas:
                fields.append(ImportedKey("replicas", queue.replicas[0], place))
                if queue.moving or len(set(queue.replicas)) > 1:
                    fields[-1].reject("is not the same for every partition, or is changing")
            found.queues.append(FoundQueue(name, place, of_values(queue.own, source), fields))


async def add_users(found: Found, admin: UserAdmin, targets: Sequence[Target], source: str) -> None:
    # The spec says only how clients connect, which no imported user needs.
    spec = ClusterSpec.model_construct(engine="", version="")
    listing = await list_users(admin, targets, None, spec, [target.node for target in targets])
    place = Place(source)
    found.users += (FoundUser(name, place, dict.fromkeys(acls, place)) for name, acls in listing.acls.items())
    found.others += (
        ImportedKey(f"user {name}", None, place).reject(why) for name, why in listing.left_out.items()
    )
    if listing.failure:
        found.others.append(ImportedKey("users and ACLs", None, place).reject(listing.failure))
    found.notes += listing.notes


def is_one_machines(host: str) -> bool:
    return host not in EVERYWHERE and not LOOPBACK.fullmatch(host)


def move_to_pods(found: Found) -> None:
    """Brokers cannot keep, in a pod, the addresses and ports of their machines."""
    for entry in (entry for broker in found.brokers for entry in broker.entries):
        if entry.is_wanted and entry.for_any_pod not in (None, entry.raw):
            entry.raw, entry.was_moved = entry.for_any_pod, True
            entry.translate(f"had one machine's address or port, and is now {entry.for_any_pod}")


def share_ports(brokers: Sequence[FoundBroker], name: str) -> None:
    """Brokers on one machine differ in their ports, and pods behind one Service must not."""
    firsts: dict[tuple[tuple[str, ...], str], str] = {}
    for broker in sorted(brokers, key=lambda broker: broker.id or 0):
        if (entry := broker.wanted().get(name)) and isinstance(text := entry.for_any_pod or entry.raw, str):
            first = firsts.setdefault((broker.roles, _PORT.sub("", text)), text)
            if first != text:
                entry.for_any_pod = first
