"""The keys of a client quota, which are the same in every version."""

from dataclasses import replace
from functools import cache

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type
from brokerconfig.engines.kafka.config.definitions import meanings

_LEAST_FRACTION = 0.001
# A default binds every client. With less, a single batch silences each of them for minutes or hours.
_LEAST_DEFAULT_RATE = 1024


def _whole(name: str, maximum: int, unit: Unit | None = None) -> Key:
    return Key(name, Type.INTEGER, mode=Mode.LIVE, unit=unit, allowed=Allowed(minimum=1, maximum=maximum))


def _fraction(name: str) -> Key:
    return Key(name, Type.FLOAT, mode=Mode.LIVE, allowed=Allowed(minimum=_LEAST_FRACTION))


# A quota travels as a double, which holds no larger whole number exactly.
_FOR_CLIENTS: tuple[Key, ...] = (
    _whole("producer_byte_rate", 2**53, Unit.BYTES_PER_SECOND),
    _whole("consumer_byte_rate", 2**53, Unit.BYTES_PER_SECOND),
    _fraction("request_percentage"),
    _fraction("controller_mutation_rate"),
)
_FOR_ADDRESSES: tuple[Key, ...] = (_whole("connection_creation_rate", 2**31 - 1),)


def _for_everybody(key: Key) -> Key:
    return replace(key, allowed=replace(key.allowed, minimum=_LEAST_DEFAULT_RATE))


@cache
def quota_catalog(for_address: bool, is_default: bool = False) -> Catalog:
    keys, whom = (_FOR_ADDRESSES, "an IP address") if for_address else (_FOR_CLIENTS, "a user or client id")
    if is_default:
        keys = tuple(_for_everybody(key) if key.unit is Unit.BYTES_PER_SECOND else key for key in keys)
    choices = ", ".join(key.name for key in keys)
    explained = (replace(key, meaning=meanings()[key.name]) for key in keys)
    return Catalog("", explained, title=f"a quota for {whom}", last_resort=f"use one of {choices}")
