"""What a token endpoint and a SASL extension may look like. Each function returns a fault, or ""."""

import re
from urllib.parse import urlsplit

from brokerconfig.api.addresses import HostPort, parse_addresses

_EXAMPLE = "https://login.example.com/oauth2/token"
_PORTS = {"https": 443, "http": 80}


def origin_of(url: str) -> tuple[str, HostPort]:
    """The scheme and the address. Raises ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not re.fullmatch(r"[!-\[\]-~]+", url) or "@" in parts.netloc:
        raise ValueError
    written = HostPort(parts.hostname or "", _PORTS[parts.scheme] if parts.port is None else parts.port)
    (address,) = parse_addresses(str(written), written.port)
    if address != written:
        raise ValueError
    return parts.scheme, address


def endpoint_fault(url: str, allow_http: bool) -> str:
    """The URL is not quoted, since it may have a password in it."""
    if re.match(r"[^/]*//[^/?#]*@", url):
        return "has a login in it; give the client id and secret separately"
    try:
        scheme, _ = origin_of(url)
    except ValueError:
        return f"is not a URL; write one such as {_EXAMPLE}"
    if scheme == "http" and not allow_http:
        return "would get the client secret in the clear; use https, or set allowHttp: true beside it"
    return ""


def extension_fault(name: str, value: str) -> str:
    """As RFC 7628 has it. Another character could end the field, and begin one of its own."""
    if name == "auth" or not re.fullmatch(r"[A-Za-z]+", name):
        return "is not a SASL extension's name; use only letters, and not the word auth"
    if not re.fullmatch(r"[ -~]{1,1024}", value):
        return "must be 1 to 1024 printable ASCII characters"
    return ""
