"""The key catalogs of the two brokers, with their name servers and controllers, loaded on first use."""

import re
from collections.abc import Iterable
from functools import cache, partial

from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines.rocketmq.config import definitions, rust_names, tiered_store, traits
from brokerconfig.engines.rocketmq.config.facts import JAVA_VERSIONS, RUST_VERSIONS

_PLUGIN_LOADS_CODE = re.compile(r"(?i).*(class|plugin|provider|path|file|dir)")
# These are in many files, copied from one guide to the next.
_UNDER_THE_ROOT = ("storePathConsumeQueue", "storePathIndex", "storeCheckpoint", "abortFile")
_ONLY_IN_JAVA = "only Apache's Java broker (engine rocketmq) has it, so leave it out"
_ONLY_IN_RUST = "only the Rust broker (engine rocketmq-rust) has it, so leave it out"


@cache
def rust_catalog(version: str) -> Catalog:
    return Catalog(
        version,
        definitions.rust_keys(version),
        title=f"a RocketMQ-Rust {version} broker",
        family=partial(_unlisted, rust_tables(version)),
        advice=partial(_rust_advice, version),
        loads_code=_PLUGIN_LOADS_CODE.fullmatch,
        resolves_references=False,
    )


@cache
def java_catalog(version: str) -> Catalog:
    return Catalog(
        version,
        definitions.java_keys(version),
        title=f"a RocketMQ {version} broker",
        advice=partial(_java_advice, version),
        loads_code=_PLUGIN_LOADS_CODE.fullmatch,
        last_resort="correct the name, or list it in spec.allowUnknownKeys if a plugin reads it",
        plugin_retention_keys=tiered_store.KEYS,
        resolves_references=False,
    )


@cache
def rust_tables(version: str) -> tuple[str, ...]:
    """The beginnings, with their dot, of the keys whose names the user chooses."""
    entries = definitions.rust_entries(version)
    return tuple(f"{name}." for name, entry in entries.items() if entry["type"] == definitions.MAP)


def _unlisted(tables: tuple[str, ...], name: str) -> Key | None:
    if name == traits.TEMPORARY_FILTER:
        return Key(name, Type.STRING, mode=Mode.LIVE, volatile=True, safe_at_start=True)
    return definitions.key(name, {"type": "string"}) if name.startswith(tables) else None


def _rust_advice(version: str, name: str) -> str | None:
    if paths := rust_names.names(version).ambiguous.get(name):
        return f"this broker has two settings of that name, so write {' or '.join(paths)}, or both"
    if f"{name}." in rust_tables(version):
        return f"it is a table, so write {name}.<name>"
    in_java = java_catalog(JAVA_VERSIONS[-1]).find(name)
    return _advice(rust_catalog(version), name) or (_ONLY_IN_JAVA if in_java else None)


def _java_advice(version: str, name: str) -> str | None:
    catalog, in_rust = java_catalog(version), rust_catalog(RUST_VERSIONS[-1]).find(name)
    if in_rust and in_rust.head and catalog.find(in_rust.head):
        return f"did you mean {in_rust.head}?"
    return _advice(catalog, name) or (_ONLY_IN_RUST if in_rust else None)


def _advice(catalog: Catalog, name: str) -> str | None:
    if re.search(r"(?i)dled?ger", name) and not name.startswith(traits.CONTROLLER_PREFIX):
        return "DLedger is not supported, so remove it; for failover use enableControllerMode"
    if name in _UNDER_THE_ROOT:
        return "the broker always keeps that under storePathRootDir, so leave it out"
    if name.startswith("mapedFileSize") and catalog.find(now := name.replace("maped", "mapped")):
        return f"the broker ignores that older spelling, so leave it out; {now} is for a new store only"
    for prefix in traits.ROLE_PREFIXES:
        if catalog.find(prefix + name):
            return f"it is a key of the role {prefix[:-1]}, so write {prefix}{name}"
    section, _, rest = name.partition(".")
    if section in ("broker", "store") and (key := catalog.find(rest.rpartition(".")[2])):
        return f"it is not in that table, so write {key.head or key.name}"
    return None


def from_reply(catalog: Catalog, texts: Iterable[tuple[str, str]]) -> dict[str, Value]:
    """What can be compared with a file, out of a reply's texts under their head keys."""
    found = {}
    for name, text in texts:
        key = catalog.find(name)
        if key and not key.head and not key.sensitive and (value := typed(key, text)) is not None:
            found[name] = value
    if found.get("enableControllerMode"):
        return {name: value for name, value in found.items() if name not in traits.ELECTED}
    return found
