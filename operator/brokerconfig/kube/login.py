"""Where the API server is, and credentials that stay fresh."""

import os
import ssl
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from yarl import URL

from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.proxies import proxy_for


class KubeLogin:
    """The pod's service account, or a kubeconfig that was named. Never an ambient one."""

    def __init__(self, configuration: Any, kubeconfig: Path | None) -> None:
        self._configuration = configuration
        self._kubeconfig = kubeconfig
        self._tls = RESTClientObject(configuration).ssl_context
        # As kubectl does. Python 3.13 refuses the authorities of old clusters, which lack key identifiers,
        # and earlier versions refuse an intermediate one. The chain and the host name are still checked.
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self.server: str = configuration.host
        # A pod reaches its own API server directly, whatever variables were injected into it.
        self._proxy = proxy_for(self.server, configuration.proxy, os.environ) if kubeconfig else None
        other_name = configuration.tls_server_name not in (None, "", URL(self.server).host)
        if self._proxy and self._proxy.is_socks and other_name:
            raise KubeError(
                "tls-server-name does not work through a SOCKS proxy; write that name in the kubeconfig's "
                "server, or use an HTTP proxy"
            )

    @classmethod
    async def load(cls, kubeconfig: Path | None) -> "KubeLogin":
        return cls(await _read(kubeconfig), kubeconfig)

    def session(self, *outer: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A new connection pool whose requests carry the current token."""
        proxy, middlewares = self._proxy, [*outer, self._authorize]
        if proxy and proxy.is_socks:
            from brokerconfig.kube import socks  # imported here, since few ever need the library

            connector = socks.connector(proxy, self._tls)
            middlewares.append(socks.as_client_errors)
        else:
            connector = aiohttp.TCPConnector(ssl=self._tls, limit=0)
        return aiohttp.ClientSession(
            connector=connector,
            headers={"User-Agent": "brokerconfig"},
            middlewares=tuple(middlewares),
            proxy=proxy.url if proxy and not proxy.is_socks else None,
        )

    async def _authorize(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._configuration.tls_server_name
        if self._proxy:
            self._proxy.add_login(request)
        if token := await self._token():
            request.headers["Authorization"] = token
        response = await send(request)
        if response.status != 401:
            return response
        try:
            self._configuration = await _read(self._kubeconfig)
        except KubeError:
            return response
        renewed = await self._token()
        if not renewed or renewed == token:
            return response
        response.release()
        request.headers["Authorization"] = renewed
        return await send(request)

    async def _token(self) -> str | None:
        # In a pod, this also reads the token's file again once a minute.
        token = await self._configuration.get_api_key_with_prefix("BearerToken")
        return token.strip() if token else None


async def _read(kubeconfig: Path | None) -> Any:
    configuration = Configuration()
    try:
        if kubeconfig is None:
            config.load_incluster_config(configuration)
        else:
            await config.load_kube_config(
                str(kubeconfig), client_configuration=configuration, persist_config=False
            )
    except config.ConfigException as error:
        if kubeconfig is None:
            raise KubeError(f"cannot log in as a pod ({error}); outside one, pass --kubeconfig") from None
        raise KubeError(f"cannot use {kubeconfig}: {error}") from None
    except Exception as error:
        # A parser's message quotes the file, credentials included.
        raise KubeError(f"cannot read the credentials: {type(error).__name__}") from None
    return configuration
