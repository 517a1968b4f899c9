"""Host names and host:port pairs, as the brokers read them."""

import re

from brokerconfig.catalog.values import has_placeholder
from brokerconfig.engines.rocketmq.config.spellings import is_ip_address

_LABEL = re.compile(r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)")
_ENDPOINT = re.compile(r"\[(.+)\]:([0-9]{1,5})|(.+):([0-9]{1,5})")
_MAX_HOST_LENGTH = 253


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
