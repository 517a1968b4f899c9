"""The keys of a client quota, which are the same in every version."""

from dataclasses import replace
from functools import cache

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type
from brokerconfig.engines.kafka.config.meanings import meanings

_LEAST_FRACTION = 0.001


def _whole(name: str, maximum: int, unit: Unit | None = None) -> Key:
    return Key(name, Type.INTEGER, mode=Mode.LIVE, unit=unit, allowed=Allowed(minimum=1, maximum=maximum))


def _fraction(name: str) -> Key:
    return Key(name, Type.FLOAT, mode=Mode.LIVE, allowed=Allowed(minimum=_LEAST_FRACTION))


# A quota travels as a double, which holds no larger whole number exactly.
_FOR_CLIENTS = (
    _whole("producer_byte_rate", 2**53, Unit.BYTES_PER_SECOND),
    _whole("consumer_byte_rate", 2**53, Unit.BYTES_PER_SECOND),
    _fraction("request_percentage"),
    _fraction("controller_mutation_rate"),
)
_FOR_ADDRESSES = (_whole("connection_creation_rate", 2**31 - 1),)


@cache
def quota_catalog(for_address: bool) -> Catalog:
    keys, whom = (_FOR_ADDRESSES, "an IP address") if for_address else (_FOR_CLIENTS, "a user or client id")
    choices = ", ".join(key.name for key in keys)
    explained = (replace(key, meaning=meanings()[key.name]) for key in keys)
    return Catalog("", explained, title=f"a quota for {whom}", last_resort=f"use one of {choices}")
