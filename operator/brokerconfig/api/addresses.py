"""The addresses of a cluster, as people write them."""

import ipaddress
import re
from typing import NamedTuple

_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[-.\w]{1,254}))(?::(?P<port>[0-9]{1,9}))?", re.ASCII
)
_LABEL = re.compile(r"[-\w]{1,63}")
_LAST_PORT = 65535


class HostPort(NamedTuple):
    host: str
    """In lower case. An IPv6 address has no brackets."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_addresses(text: str, usual_port: int) -> list[HostPort]:
    """Kafka's clients join addresses with commas, and RocketMQ's with semicolons. Raises ValueError."""
    written = text.replace(",", " ").replace(";", " ").split()
    if not written:
        raise ValueError(f"is empty; write HOST:PORT, such as broker.example.com:{usual_port}")
    return [_parse(address, usual_port) for address in written]


def _parse(text: str, usual_port: int) -> HostPort:
    # A user name or a password may stand before the @.
    if "@" in text:
        raise ValueError("has a login in it; write only HOST:PORT, and give the login separately")
    if "://" in text:
        scheme = text.partition("://")[0]
        raise ValueError(
            f"begins with {scheme}://; write only HOST:PORT, and set TLS and the login separately"
        )
    found = _ADDRESS.fullmatch(text.lower())
    if found is None or not _is_host(found["ipv6"], found["name"]):
        example = f"broker.example.com:{usual_port} or [fd00::1]:{usual_port}"
        raise ValueError(f"{text!r} is not an address; write HOST:PORT, such as {example}")
    if found["port"] is None:
        raise ValueError(f"{text!r} has no port; add it, as in {text}:{usual_port}")
    if not 1 <= int(found["port"]) <= _LAST_PORT:
        raise ValueError(f"{text!r} has no valid port; use one from 1 to {_LAST_PORT}")
    return HostPort(found["ipv6"] or found["name"], int(found["port"]))


def _is_host(ipv6: str | None, name: str | None) -> bool:
    if name is not None:
        return all(map(_LABEL.fullmatch, name.removesuffix(".").split(".")))
    try:
        ipaddress.IPv6Address(ipv6)
    except ValueError:
        return False
    return True
