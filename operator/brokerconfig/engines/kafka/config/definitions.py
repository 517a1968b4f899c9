"""Keys, built from the generated entries and our traits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from typing import Any

from brokerconfig.catalog import values
from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import BadValueError, Type
from brokerconfig.engines.kafka.config import traits

Entry = Mapping[str, Any]

_TYPES = {
    "boolean": Type.BOOLEAN,
    "short": Type.INTEGER,
    "int": Type.INTEGER,
    "long": Type.INTEGER,
    "double": Type.FLOAT,
    "string": Type.STRING,
    "class": Type.STRING,
    "password": Type.STRING,
    "list": Type.LIST,
}
_BITS = {"short": 16, "int": 32, "long": 64}
_CHOICES = re.compile(r"\{(.*)\}")
# Lower case only: Kafka passes over a prefix in any other, without a word.
_LISTENER_KEY = re.compile(r"(listener\.name\.[a-z0-9_-]+)\.(.+)")
_MECHANISM_KEY = re.compile(r"[a-z0-9_-]+\.(sasl\..+|connections\.max\.reauth\.ms)")
_SECURITY = re.compile(r"(ssl|sasl)\..+|principal\.builder\.class|connections\.max\.reauth\.ms")
_PROVIDER_KEY = re.compile(r"config\.providers\.[A-Za-z0-9_-]+\.(class|param\..+)")

# These apply on top of the broker's own limits, and so do not start from them.
_OWN_LIMITS = ("max.connections", "max.connection.creation.rate")
_NEEDS_MECHANISM = "is ignored without the mechanism in its name; write {}.<mechanism>.sasl.jaas.config"

_LEAST_FRACTION = 0.001
# A default quota binds every client. With less, a single batch silences each of them for minutes or hours.
_LEAST_DEFAULT_RATE = 1024


@dataclass(frozen=True, slots=True)
class KafkaKey(Key):
    per_broker: bool = False
    """A live key that is set on each broker, and never as the cluster's default."""
    stepped: bool = False
    """A live change may at most halve or double it."""


def broker_keys(generated: Mapping[str, Entry], is_kafka_3: bool) -> dict[str, KafkaKey]:
    keys, cluster_only = {}, () if is_kafka_3 else traits.CLUSTER_ONLY
    for name, entry in sorted({**traits.UNDECLARED, **generated}.items()):
        corrected = {**entry, **traits.CORRECTIONS.get(name, {})}
        if name in traits.STEPPED:
            corrected["max"] = traits.MOST_THREADS
        keys[name] = replace(
            _key(name, corrected, _mode(name, corrected)),
            cluster_wide=name in cluster_only,
            per_broker=name not in cluster_only and _is_per_broker(name, corrected),
            needs_canary=name in traits.NEEDS_CANARY,
            harmless=traits.NEEDS_CANARY.get(name),
            each_broker_tries=name in traits.BINDS_THE_QUORUM,
        )

    for name, synonyms in traits.SYNONYMS.items():
        # Only the weakest spelling has a default of its own.
        weakest = synonyms[-1]
        default = keys[weakest.name].default
        assert default is not None
        keys[name] = replace(keys[name], synonyms=synonyms, default=weakest.to_head(default))
        for synonym in synonyms:
            keys[synonym.name] = replace(
                keys[synonym.name], head=name, meaning=f"Another spelling of {name}."
            )
    for name, source in traits.INHERITS.items():
        if name in keys:
            keys[name] = replace(keys[name], inherits=source, default=keys[source].default)
    return keys


def topic_keys(generated: Mapping[str, Entry]) -> dict[str, Key]:
    # A broker does not describe a topic's internal keys, so we could never see one applied.
    return {
        name: _key(name, {**entry, **traits.TOPIC_CORRECTIONS.get(name, {})}, Mode.LIVE)
        for name, entry in generated.items()
        if not entry.get("internal")
    }


def group_keys(generated: Mapping[str, Entry]) -> list[Key]:
    """Internal keys are left out, as for a topic. Most of the others override the broker's `group.<name>`."""
    return [
        replace(
            _key(name, {**entry, "broker": f"group.{name}"}, Mode.LIVE),
            names_queue=name == traits.DEAD_LETTER_TOPIC,
        )
        for name, entry in generated.items()
        if not entry.get("internal")
    ]


def quota_keys(for_address: bool, is_default: bool) -> list[Key]:
    """The same in every version."""

    def key(name: str, type: Type, allowed: Allowed, unit: Unit | None = None) -> Key:
        return Key(name, type, mode=Mode.LIVE, unit=unit, allowed=allowed, meaning=meanings()[name])

    if for_address:
        return [key("connection_creation_rate", Type.INTEGER, Allowed(minimum=1, maximum=2**31 - 1))]
    # A quota travels as a double, which holds no larger whole number exactly.
    rate = Allowed(minimum=_LEAST_DEFAULT_RATE if is_default else 1, maximum=2**53)
    return [
        key("producer_byte_rate", Type.INTEGER, rate, Unit.BYTES_PER_SECOND),
        key("consumer_byte_rate", Type.INTEGER, rate, Unit.BYTES_PER_SECOND),
        key("request_percentage", Type.FLOAT, Allowed(minimum=_LEAST_FRACTION)),
        key("controller_mutation_rate", Type.FLOAT, Allowed(minimum=_LEAST_FRACTION)),
    ]


def _key(name: str, entry: Entry, mode: Mode) -> KafkaKey:
    type = _TYPES[entry["type"]]
    return KafkaKey(
        name=name,
        type=type,
        default=values.parse(entry["default"], type) if "default" in entry else None,
        mode=mode,
        unit=traits.unit_of(name) if type in (Type.INTEGER, Type.FLOAT) else None,
        allowed=_allowed(entry),
        sensitive=entry["type"] == "password",
        stepped=name in traits.STEPPED and mode is Mode.LIVE,
        protects_data=bool(traits.PROTECTS_DATA.fullmatch(name)),
        loads_code=entry["type"] == "class" or bool(traits.LOADS_CODE.fullmatch(name)),
        acts_through=traits.THROTTLED_REPLICAS.get(name, ""),
        caution=_caution(entry),
        meaning=meanings().get(name) or meanings().get(entry.get("broker", ""), ""),
        prepare=_no_list if name == traits.SUPER_USERS else None,
    )


def _no_list(raw: object) -> object:
    if isinstance(raw, list | tuple):
        raise BadValueError('must be one piece of text with the users separated by ";", as in User:a;User:b')
    return raw


def _mode(name: str, entry: Entry) -> Mode:
    if name in traits.DERIVED:
        return Mode.DERIVED
    if name in traits.FIXED:
        return Mode.FIXED
    # A live value must be read back, and a broker hides passwords and internal keys.
    if traits.NEVER_LIVE.fullmatch(name) or entry["type"] == "password" or entry.get("internal"):
        return Mode.RESTART
    return Mode.LIVE if "dynamic" in entry or name in traits.THROTTLE_RATES else Mode.RESTART


def _is_per_broker(name: str, entry: Entry) -> bool:
    return name in traits.THROTTLE_RATES | traits.BINDS_THE_QUORUM or entry.get("dynamic") == "per-broker"


def _allowed(entry: Entry) -> Allowed:
    bits = _BITS.get(entry["type"])
    form = "class" if entry["type"] == "class" else entry.get("form")
    pattern, words = traits.FORMS[form] if form else ("", "")
    return Allowed(
        minimum=entry.get("min", bits and -(2 ** (bits - 1))),
        maximum=entry.get("max", bits and 2 ** (bits - 1) - 1),
        also=tuple(entry.get("also", ())),
        choices=tuple(entry.get("choices", ())),
        pattern=pattern,
        form=words,
        empty=entry.get("empty", True),
        ordered=entry.get("ordered", True),
    )


def _caution(entry: Entry) -> str:
    if entry.get("internal"):
        return "is internal to Kafka, and may change or go in any release; remove it if you can"
    if entry.get("deprecated"):
        return "is deprecated, and a later Kafka will drop it; remove it if you can"
    return ""


@cache
def meanings() -> dict[str, str]:
    """What each key does, from meanings.txt."""
    found = {}
    for line in (resources.files(__package__) / "meanings.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, _, sentence = line.partition(" ")
            choices = _CHOICES.search(name)
            for word in choices[1].split(",") if choices else [""]:
                found[_CHOICES.sub(word, name)] = sentence.replace("{}", word)
    return found


def family_key(keys: Mapping[str, KafkaKey], name: str) -> Key | None:
    """A key whose name has a free part: a listener, a SASL mechanism, a config provider or a logger."""
    if found := _LISTENER_KEY.fullmatch(name):
        return _listener_key(keys, name, prefix=found[1], rest=found[2])
    if found := _PROVIDER_KEY.fullmatch(name):
        pattern, form = traits.FORMS["class"] if found[1] == "class" else ("", "")
        return Key(name, Type.STRING, allowed=Allowed(pattern=pattern, form=form), loads_code=True)
    if name.startswith(traits.LOGGER_PREFIX):
        levels = Allowed(choices=traits.LOG_LEVELS)
        return KafkaKey(name, Type.STRING, mode=Mode.LIVE, per_broker=True, allowed=levels, volatile=True)
    return None


def _listener_key(keys: Mapping[str, KafkaKey], name: str, prefix: str, rest: str) -> Key | None:
    if rest in _OWN_LIMITS:
        return replace(keys[rest], name=name)
    if rest in keys and (rest == "num.network.threads" or _SECURITY.fullmatch(rest)):
        key = replace(keys[rest], name=name, default=None, inherits=rest)
        if traits.LIVE_SECRET.fullmatch(name):
            return replace(key, mode=Mode.LIVE, per_broker=True)
        return replace(key, caution=_NEEDS_MECHANISM.format(prefix)) if rest == "sasl.jaas.config" else key
    if (found := _MECHANISM_KEY.fullmatch(rest)) and found[1] in keys:
        return replace(keys[found[1]], name=name, default=None, inherits=f"{prefix}.{found[1]}")
    return None
