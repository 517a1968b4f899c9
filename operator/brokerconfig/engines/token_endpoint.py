"""Asks an OAuth server for a token.

A spec chooses the URL. So only checked addresses are dialled, the secret stays with that URL's origin, and
no message shows more of an answer than its status and a standard error code.
"""

import asyncio
import base64
import contextlib
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote_plus, urljoin

import aiohttp
from yarl import URL

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.oauth_syntax import origin_of
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import AllowedHosts, OAuthClient, tls_context
from brokerconfig.engines.tls_troubles import certificate_trouble
from brokerconfig.engines.token_cache import Issued
from brokerconfig.engines.token_claims import is_token, json_object, seconds_left

PATIENCE = 10.0
_CONNECT_PATIENCE = 4.0
_MOST_ADDRESSES = 3
_MOST_REDIRECTS = 3
_MAX_ANSWER = 256 * 1024
_USUAL_LIFE = 300.0
_LONGEST_LIFE = 86400.0
_OF_CLIENT = ("invalid_client", "unauthorized_client")
_OF_REQUEST = ("invalid_request", "invalid_grant", "invalid_scope", "invalid_target", "access_denied")
_CODES = (*_OF_CLIENT, *_OF_REQUEST, "unsupported_grant_type", "server_error", "temporarily_unavailable")


@dataclass(frozen=True, slots=True)
class _Answer:
    status: int
    location: str = field(repr=False)
    body: Mapping[str, Any] = field(repr=False)

    @property
    def code(self) -> str:
        return next((code for code in _CODES if code == self.body.get("error")), "")

    @property
    def refuses_client(self) -> bool:
        return self.code in _OF_CLIENT or self.status == HTTPStatus.UNAUTHORIZED


@dataclass(frozen=True, slots=True)
class TokenRequest:
    client: OAuthClient
    hosts: AllowedHosts
    fixes: Fixes

    async def send(self) -> Issued:
        """Raises UnreachableError, or NotPermittedError if that is why."""
        client = self.client
        asked = {"grant_type": "client_credentials", "scope": client.scope, "audience": client.audience}
        form = {name: value for name, value in asked.items() if value}
        basic = base64.b64encode(f"{quote_plus(client.id)}:{quote_plus(client.secret)}".encode()).decode()
        try:
            async with asyncio.timeout(PATIENCE):
                answer = await self._follow(form, {"Authorization": f"Basic {basic}"})
                # Some servers take the secret only in the form, and some do not decode it in the header.
                if answer.refuses_client or answer.code == "invalid_request":
                    in_form = {"client_id": client.id, "client_secret": client.secret}
                    answer = await self._follow(form | in_form, {})
        except aiohttp.ClientConnectorCertificateError as error:
            assert isinstance(error.certificate_error, ssl.SSLCertVerificationError)
            trouble = certificate_trouble(
                error.certificate_error, self.fixes.token_authority, Fixes().host_name
            )
            raise self._failure(trouble) from None
        except aiohttp.ClientSSLError:
            raise self._wrong_url("fails the TLS handshake") from None
        except TimeoutError:
            raise self._wrong_url("does not answer") from None
        except aiohttp.ClientConnectorError:
            raise self._wrong_url("takes no connection") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise self._wrong_url("gives no HTTP answer") from None
        return self._issued(answer)

    async def _follow(self, form: Mapping[str, str], headers: Mapping[str, str]) -> _Answer:
        url = self.client.endpoint
        for _ in range(1 + _MOST_REDIRECTS):
            answer = await self._post(url, form, headers)
            if not answer.location:
                return answer
            try:
                url = urljoin(url, answer.location)
                scheme, address = origin_of(url)
            except ValueError:
                raise self._wrong_url("redirects to something that is not an HTTP URL") from None
            if (scheme, address) != origin_of(self.client.endpoint):
                await self._resolve(address, "the token endpoint redirects where the operator may not go")
                raise self._wrong_url(
                    f"redirects to {scheme}://{address}, which is not sent the client secret"
                )
            # The other statuses ask for a GET, which is for a browser.
            if answer.status not in (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT):
                break
        raise self._wrong_url("redirects, and gives no token")

    async def _post(self, url: str, form: Mapping[str, str], headers: Mapping[str, str]) -> _Answer:
        found = await self._resolve(origin_of(url)[1], "the token endpoint cannot be asked")
        *earlier, last = found[:_MOST_ADDRESSES]
        for address in earlier:
            try:
                return await self._post_at(address, URL(url), form, headers)
            except aiohttp.ClientSSLError:
                raise
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
                continue
        return await self._post_at(last, URL(url), form, headers)

    async def _resolve(self, address: HostPort, subject: str) -> list[str]:
        try:
            return list(await self.hosts.resolve(address.host))
        except UnreachableError as error:
            raise type(error)(f"{subject}: {error}") from None

    async def _post_at(
        self, address: str, url: URL, form: Mapping[str, str], headers: Mapping[str, str]
    ) -> _Answer:
        """With the address in the URL, aiohttp looks nothing up."""
        usual = {
            "Host": url.host_port_subcomponent or "",
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "brokerconfig",
        }
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_PATIENCE)
        async with (
            aiohttp.ClientSession(trust_env=False, auto_decompress=False, timeout=timeout) as session,
            session.post(
                url.with_host(address),
                data=form,
                headers=usual | dict(headers),
                allow_redirects=False,
                ssl=tls_context(self.client.tls),
                server_hostname=url.raw_host if url.scheme == "https" else None,
            ) as response,
        ):
            body = b""
            while chunk := await response.content.read(_MAX_ANSWER):
                if len(body := body + chunk) > _MAX_ANSWER:
                    raise self._wrong_url(f"answers with more than {_MAX_ANSWER >> 10} KiB")
            location = response.headers.get("Location", "") if response.status // 100 == 3 else ""
            return _Answer(response.status, location, json_object(body))

    def _issued(self, answer: _Answer) -> Issued:
        token = answer.body.get("access_token")
        if answer.status == HTTPStatus.OK and is_token(token):
            lives = [seconds_left(str(token))]
            # Some servers write the number as a string.
            with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
                lives.append(float(answer.body["expires_in"]))
            life = min((life for life in lives if life and life > 0), default=_USUAL_LIFE)
            return Issued(str(token), min(life, _LONGEST_LIFE))
        said = answer.code or f"HTTP {answer.status}"
        if answer.refuses_client:
            raise self._failure(f"refuses the client id or secret ({said}); check {self.fixes.secret}")
        if answer.code in _OF_REQUEST:
            raise self._failure(f"refuses the request ({said}); check {self.fixes.token_request}")
        if answer.code == "unsupported_grant_type":
            raise self._failure(f"refuses the grant ({said}); allow this client the client credentials grant")
        if answer.status == HTTPStatus.TOO_MANY_REQUESTS or answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise self._failure(f"is failing ({said}); if that lasts, look at its log")
        raise self._wrong_url(f"answers with no token ({said})")

    def _wrong_url(self, trouble: str) -> UnreachableError:
        return self._failure(f"{trouble}; check {self.fixes.token_endpoint}")

    def _failure(self, trouble: str) -> UnreachableError:
        return UnreachableError(f"the token endpoint at {origin_of(self.client.endpoint)[1]} {trouble}")
