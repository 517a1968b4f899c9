"""Which proxy leads to the API server, by kubectl's rules.

No library has them: urllib and aiohttp know no address range in NO_PROXY, requests none for IPv6, and all
three proxy loopback.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from brokerconfig.kube.errors import KubeError

_SOCKS_SCHEMES = ("socks5", "socks5h")


@dataclass(frozen=True, slots=True)
class Proxy:
    url: URL
    """Without a user and a password, since aiohttp quotes it in errors."""
    user: str | None
    password: str | None = field(repr=False)

    @property
    def is_socks(self) -> bool:
        return self.url.scheme in _SOCKS_SCHEMES

    def add_login(self, request: aiohttp.ClientRequest) -> None:
        if self.is_socks or not self.user:
            return
        header = {"Proxy-Authorization": aiohttp.encode_basic_auth(self.user, self.password or "")}
        # With TLS, the request's own headers go through the tunnel, to the API server.
        if request.url.scheme in ("https", "wss"):
            request.proxy_headers = CIMultiDict(header)
        else:
            request.headers.update(header)


def proxy_for(server: str, proxy_url: str | None, environment: Mapping[str, str]) -> Proxy | None:
    """`proxy_url` is the kubeconfig's, which beats the environment."""
    if proxy_url:
        return _parse(proxy_url, "the kubeconfig's proxy-url", "remove it")
    url = URL(server)
    variable = "HTTP_PROXY" if url.scheme == "http" else "HTTPS_PROXY"
    text = _variable(environment, variable)
    if not text or _is_exempt(url, _variable(environment, "NO_PROXY")):
        return None
    return _parse(text, variable, f"add {url.host} to NO_PROXY")


def _variable(environment: Mapping[str, str], name: str) -> str:
    return environment.get(name) or environment.get(name.lower(), "")


def _parse(text: str, source: str, way_around: str) -> Proxy:
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        url = URL()
    # The text is not quoted, since it may hold a password.
    if url.scheme not in ("http", "https", *_SOCKS_SCHEMES) or not url.host:
        raise KubeError(
            f"{source} is no proxy's URL; write http, https or socks5://HOST:PORT, or {way_around}"
        )
    if ":" in (url.user or ""):
        raise KubeError(f"{source} has %3A in its user's name; write USER:PASSWORD@HOST with a plain colon")
    return Proxy(url.origin(), url.user, url.password)


def _is_exempt(server: URL, no_proxy: str) -> bool:
    address = _address(server.host or "")
    if server.host == "localhost" or (address and address.is_loopback):
        return True
    return any(_matches(entry.strip().lower(), server) for entry in no_proxy.split(","))


def _matches(entry: str, server: URL) -> bool:
    if entry == "*":
        return True
    host = server.raw_host or ""
    address = _address(host)
    try:
        if "/" in entry or _address(entry):
            return address is not None and address in ip_network(entry, strict=False)
        exempt = URL(f"//{entry.removeprefix('*') if entry.startswith('*.') else entry}")
    except ValueError:
        return False  # kubectl also skips an entry that it cannot read
    name = exempt.raw_host
    if not name or exempt.explicit_port not in (None, server.port):
        return False
    if address:
        return address == _address(name)
    return host == name or host.endswith(name if name.startswith(".") else f".{name}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
