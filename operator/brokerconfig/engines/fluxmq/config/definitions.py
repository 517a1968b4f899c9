"""Short ways to write down a key."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, Type
from brokerconfig.engines.fluxmq.config import durations

INT32_MAX = 2**31 - 1
IGNORED = "FluxMQ accepts this key and ignores it"

# The broker allocates for these at its start, and a far larger number would take all of its memory.
MOST_WORKERS = 10_000
MOST_SLOTS = 10_000_000

_HOST = r"(?:[A-Za-z0-9][-.A-Za-z0-9]*|\[[0-9A-Fa-f:.]+\])"
_PORT = r"(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
LISTENING = Allowed(pattern=f"(?:{_HOST}?:{_PORT})?", form='an address such as ":1883", or "" for off')
ALWAYS_LISTENING = Allowed(pattern=f"{_HOST}?:{_PORT}", form='an address such as ":8082"')
REMOTE = Allowed(pattern=f"{_HOST}:{_PORT}", form="a host and a port, such as orders-0.orders:7948")
DIRECTORY = Allowed(pattern=r"/[ -~]+", form="an absolute path")
URL = Allowed(pattern=r"(?:https?://[^\s/]\S*)?", form="a URL that begins with http:// or https://")


def flag(name: str, default: bool | None, meaning: str) -> Key:
    return Key(name, Type.BOOLEAN, default, meaning=meaning)


def count(name: str, default: int | None, meaning: str, least: int = 0, most: int = INT32_MAX) -> Key:
    return Key(name, Type.INTEGER, default, allowed=Allowed(least, most), meaning=meaning)


def size(name: str, default: int | None, meaning: str, least: int = 0, most: int = INT64_MAX) -> Key:
    return replace(count(name, default, meaning, least, most), unit=Unit.BYTES)


def number(
    name: str, default: float | None, meaning: str, least: float = 0, most: float | None = None
) -> Key:
    return Key(name, Type.FLOAT, default, allowed=Allowed(least, most), meaning=meaning)


def time(name: str, default: str | None, meaning: str, least: int = 0) -> Key:
    return Key(name, Type.STRING, default, meaning=meaning, prepare=durations.reader(least))


def text(name: str, default: str | None, meaning: str, allowed: Allowed | None = None) -> Key:
    return Key(name, Type.STRING, default, allowed=allowed or Allowed(), meaning=meaning)


def choice(name: str, meaning: str, *choices: str) -> Key:
    """The first choice is the default."""
    return text(name, choices[0], meaning, Allowed(choices=choices))


def items(name: str, meaning: str, allowed: Allowed | None = None) -> Key:
    return Key(name, Type.LIST, (), allowed=allowed or Allowed(), meaning=meaning)


def path(name: str, meaning: str) -> Key:
    return replace(text(name, "", meaning), loads_code=True)


def derived(name: str, meaning: str, instead: str = "") -> Key:
    return Key(name, Type.STRING, mode=Mode.DERIVED, meaning=meaning, instead=instead)


def fixed(key: Key) -> Key:
    return replace(key, mode=Mode.FIXED)


def warned(key: Key, caution: str = IGNORED) -> Key:
    return replace(key, caution=caution)


def under(prefix: str, keys: Iterable[Key]) -> Iterator[Key]:
    return (replace(key, name=f"{prefix}.{key.name}") for key in keys)


def live(keys: Iterable[Key]) -> Iterator[Key]:
    return (replace(key, mode=Mode.LIVE) for key in keys)
