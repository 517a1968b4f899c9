"""The ways in which people write some values. Each result is left alone by a second pass."""

import ipaddress
import re

from brokerconfig.catalog.values import BadValueError, has_placeholder, show
from brokerconfig.engines.rocketmq.config import traits

_LABEL = re.compile(r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)")
_ENDPOINT = re.compile(r"\[(.+)\]:([0-9]{1,5})|(.+):([0-9]{1,5})")
_MAX_HOST_LENGTH = 253


def hours(raw: object) -> object:
    """Two digits an hour, since YAML reads 04 as 4."""
    items = raw if isinstance(raw, list | tuple) else re.split("[;,]", raw) if isinstance(raw, str) else [raw]
    if not items or any(isinstance(item, bool) or not isinstance(item, int | float | str) for item in items):
        return raw
    texts = (str(item).strip().removesuffix(".0") for item in items)
    return ";".join(text.zfill(2) if text.isdecimal() else text for text in texts)


def semicolon_list(raw: object) -> object:
    if isinstance(raw, list | tuple) and all(isinstance(item, str) for item in raw):
        raw = ";".join(item.strip() for item in raw)
    return re.sub(r"\s*,\s*", ";", raw) if isinstance(raw, str) else raw


def choice(choices: tuple[str, ...], raw: object) -> object:
    """SyncFlush for SYNC_FLUSH, and one broker's word for the other's."""
    if not isinstance(raw, str):
        return raw
    same = next((words for words in traits.SAME_CHOICE if raw in words), ())
    return next((choice for choice in choices if _letters(choice) == _letters(raw) or choice in same), raw)


def ip_address(raw: object) -> object:
    """In its shortest form, which is how a broker reports it."""
    if not isinstance(raw, str) or has_placeholder(raw):
        return raw
    if not is_ip_address(raw.strip()):
        raise BadValueError(f"must be an IP address, such as 0.0.0.0, not {show(raw)}")
    address = ipaddress.ip_address(raw.strip())
    mapped = address.ipv4_mapped if address.version == 6 else None
    return f"::ffff:{mapped}" if mapped else str(address)


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text


def _letters(text: str) -> str:
    return re.sub(r"[-_]", "", text.strip()).lower()


def is_host(text: str) -> bool:
    """Text with a placeholder passes until that is filled in."""
    host = text.rstrip(".")
    is_name = len(host) <= _MAX_HOST_LENGTH and all(map(_LABEL.fullmatch, host.split(".")))
    return is_name or is_ip_address(host) or has_placeholder(text)


def is_endpoint(text: str) -> bool:
    found = _ENDPOINT.fullmatch(text)
    if found is None:
        return has_placeholder(text)
    return is_host(found[1] or found[3]) and 0 < int(found[2] or found[4]) < 2**16
