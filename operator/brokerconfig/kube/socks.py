"""Calls through a SOCKS5 proxy, such as that of `ssh -D`."""

import ssl

import aiohttp
import aiohttp_socks

from brokerconfig.kube.proxies import Proxy

_DEFAULT_PORT = 1080


def connector(proxy: Proxy, tls: ssl.SSLContext) -> aiohttp.TCPConnector:
    """The proxy resolves the server's name, which may not exist on this side of it."""
    host, port = proxy.url.host or "", proxy.url.port or _DEFAULT_PORT
    made: aiohttp.TCPConnector = aiohttp_socks.ProxyConnector(
        host=host, port=port, username=proxy.user, password=proxy.password, rdns=True, ssl=tls, limit=0
    )
    return made


async def as_client_errors(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The library's errors are of no type that a caller of aiohttp catches."""
    try:
        return await send(request)
    except (
        aiohttp_socks.ProxyError,
        aiohttp_socks.ProxyConnectionError,
        aiohttp_socks.ProxyTimeoutError,
        EOFError,
    ) as error:
        raise aiohttp.ClientConnectionError(f"through the SOCKS proxy: {error}") from error
