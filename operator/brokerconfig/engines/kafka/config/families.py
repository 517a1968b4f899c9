"""Broker keys whose names have a free part: a listener, a SASL mechanism, a config provider or a logger."""

import re
from collections.abc import Mapping
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.values import Type
from brokerconfig.engines.kafka.config import traits
from brokerconfig.engines.kafka.config.definitions import KafkaKey

# Lower case only: Kafka passes over a prefix in any other, without a word.
_LISTENER_KEY = re.compile(r"(listener\.name\.[a-z0-9_-]+)\.(.+)")
_MECHANISM_KEY = re.compile(r"[a-z0-9_-]+\.(sasl\..+|connections\.max\.reauth\.ms)")
_SECURITY = re.compile(r"(ssl|sasl)\..+|principal\.builder\.class|connections\.max\.reauth\.ms")
_PROVIDER_KEY = re.compile(r"config\.providers\.[A-Za-z0-9_-]+\.(class|param\..+)")

# These apply on top of the broker's own limits, and so do not start from them.
_OWN_LIMITS = ("max.connections", "max.connection.creation.rate")
_NEEDS_MECHANISM = "is ignored without the mechanism in its name; write {}.<mechanism>.sasl.jaas.config"


def member(keys: Mapping[str, KafkaKey], name: str) -> Key | None:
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
