"""Keys, built from the generated entries and our traits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode, Synonym
from brokerconfig.catalog.values import INT64_MAX, Type
from brokerconfig.engines.rocketmq.config import facts, rust_names, spellings, traits
from brokerconfig.engines.rocketmq.config.facts import KeyFacts
from brokerconfig.engines.rocketmq.config.meanings import MEANINGS

MAP = "map"
"""The type of an entry that stands for a table of free names."""

# A TOML integer has 64 bits with a sign, whatever the field behind it.
_RANGES = {
    **dict.fromkeys(("int", "i32"), (-(2**31), 2**31 - 1)),
    **dict.fromkeys(("long", "i64"), (-(2**63), INT64_MAX)),
    **dict.fromkeys(("u64", "usize"), (0, INT64_MAX)),
    "u16": (0, 2**16 - 1),
    "u32": (0, 2**32 - 1),
}
_TYPES = {
    **dict.fromkeys(_RANGES, Type.INTEGER),
    **dict.fromkeys(("bool", "boolean"), Type.BOOLEAN),
    **dict.fromkeys(("f64", "double"), Type.FLOAT),
    **dict.fromkeys(("string", "ip"), Type.STRING),
}
_IGNORED = "is accepted and ignored by this broker; remove it"
_OVERWRITTEN = "is accepted, and then replaced by a value that the broker works out; remove it"


def rust_entries(version: str) -> dict[str, KeyFacts]:
    """By head key, for every role."""
    written = facts.entries("rust", version, "broker")
    return {
        **{head: written[paths[0]] for head, paths in rust_names.names(version).paths.items()},
        **_other_roles(facts.entries("rust", version, "nameserver"), facts.JAVA_VERSIONS[-1]),
        **traits.RUST_UNDECLARED,
    }


def rust_keys(version: str) -> Iterator[Key]:
    synonyms = rust_names.names(version).synonyms
    for name, entry in rust_entries(version).items():
        if entry["type"] == MAP:
            continue
        corrected = {
            **entry,
            **({"min": 1} if name.startswith(traits.TIMER_STORE) else {}),
            **({"ignored": True} if name in traits.RUST_IGNORED else {}),
            **traits.RUST_CORRECTIONS.get(name, traits.CORRECTIONS.get(name, {})),
        }
        yield from _with_synonyms(key(name, corrected, name in traits.RUST_LIVE), synonyms.get(name, ()))


def java_keys(version: str) -> Iterator[Key]:
    rust = rust_names.names(facts.RUST_VERSIONS[-1])
    entries = {
        **facts.entries("java", version, "broker"),
        **_other_roles(facts.entries("java", version, "nameserver"), version),
        **{name: {"type": "string"} for name in traits.DERIVED if name.startswith(("broker.", "store."))},
    }
    for name, entry in entries.items():
        corrected = {**entry, **traits.JAVA_CORRECTIONS.get(name, traits.CORRECTIONS.get(name, {}))}
        head = key(name, corrected, name in traits.JAVA_LIVE)
        if name in traits.JAVA_CANARY:
            head = replace(head, needs_canary=True, harmless=traits.JAVA_CANARY[name])
        if name in traits.JAVA_OVERWRITTEN:
            head = replace(head, default=None, caution=_OVERWRITTEN)
        # Java keeps under one root what the Rust broker can keep under two.
        paths = rust.ambiguous.get(name) or rust.paths.get(name, ())
        yield from _with_synonyms(head, [path for path in paths if path != name])


def key(name: str, entry: KeyFacts, live: bool = False) -> Key:
    type, own_name = _TYPES[entry["type"]], traits.without_role(name)
    default = entry.get("default")
    return Key(
        name=name,
        type=type,
        default=float(default) if type is Type.FLOAT and default is not None else default,
        mode=_mode(name, live),
        unit=traits.unit_of(name) if type is Type.INTEGER else None,
        allowed=_allowed(entry),
        sensitive=bool(traits.SENSITIVE.fullmatch(own_name)),
        protects_data=name in traits.PROTECTS_DATA,
        loads_code=bool(traits.LOADS_CODE.fullmatch(own_name)),
        caution=_IGNORED if entry.get("ignored") else "",
        meaning=MEANINGS.get(name, ""),
        instead=traits.DERIVED.get(name, ""),
        live_twin=traits.TEMPORARY_FILTER if name == traits.LOG_FILTER else "",
        safe_at_start=live,
        prepare=_preparation(own_name, entry),
    )


def _other_roles(name_server: Mapping[str, KeyFacts], java_version: str) -> dict[str, KeyFacts]:
    controller = facts.entries("java", java_version, "controller")
    return {
        **{traits.NAME_SERVER_PREFIX + name: entry for name, entry in name_server.items()},
        **{traits.CONTROLLER_PREFIX + name: entry for name, entry in controller.items()},
        **traits.LISTENERS,
        **{name: {"type": "string"} for name in traits.OWN},
    }


def _with_synonyms(head: Key, names: Sequence[str]) -> Iterator[Key]:
    yield replace(head, synonyms=tuple(map(Synonym, names))) if names else head
    for name in names:
        yield replace(head, name=name, head=head.name)


def _mode(name: str, live: bool) -> Mode:
    if name in traits.DERIVED:
        return Mode.DERIVED
    if name in traits.FIXED:
        return Mode.FIXED
    return Mode.LIVE if live else Mode.RESTART


def _allowed(entry: KeyFacts) -> Allowed:
    lowest, highest = _RANGES.get(entry["type"], (None, None))
    return Allowed(
        minimum=entry.get("min", lowest),
        maximum=entry.get("max", highest),
        also=tuple(entry.get("also", ())),
        choices=tuple(entry.get("choices", ())),
        pattern=entry.get("pattern", ""),
        form=entry.get("form", ""),
        empty=entry.get("empty", True),
    )


def _preparation(name: str, entry: KeyFacts) -> Callable[[object], object] | None:
    if name == "deleteWhen":
        return spellings.hours
    if name in traits.SEMICOLON_LISTS:
        return spellings.semicolon_list
    if entry["type"] == "ip":
        return spellings.ip_address
    return partial(spellings.choice, tuple(entry["choices"])) if "choices" in entry else None
