"""Keeps the webhook's certificate issued, trusted by the API server, and served.

Every replica does all of it. They agree through the Secret, and each write is a compare-and-swap.
"""

import asyncio
import logging
import math
import ssl
import tempfile
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.resources import SECRETS, WEBHOOK_CONFIGURATIONS, Json
from brokerconfig.runtime.certificates import TlsFiles, issue, trusts, usable_until
from brokerconfig.runtime.settings import Settings

log = logging.getLogger(__name__)

_FILES = ("tls.crt", "tls.key", "ca.crt")
_LABELS = {"app.kubernetes.io/managed-by": "brokerconfig"}
_RECHECK_SECONDS = 60
_RETRY_SECONDS = 1
# Time for every API server to learn of a new authority before we present what it signed.
_SETTLE_SECONDS = 2


class _Waiting(Exception):
    """Something else has to act first."""


class ServingCertificate:
    def __init__(self, client: KubeClient, settings: Settings) -> None:
        self._client = client
        self._namespace = settings.namespace
        self._configuration_name = settings.name
        self._secret_name = settings.tls_secret or f"{settings.name}-webhook-tls"
        self._self_issued = settings.tls_secret is None
        self._lifetime = timedelta(days=settings.certificate_days)
        self._chain = b""
        self._current: ssl.SSLContext | None = None
        # Why the API server cannot call us yet. It is never set again: leaving the Service would fix nothing.
        self.problem: str | None = "the webhook has no certificate yet"
        self.expiry: datetime | None = None
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.context.sni_callback = self._present

    async def run(self) -> None:
        while True:
            try:
                await self._sync_and_wait()
            except Conflict:
                await asyncio.sleep(0.05)
            except (KubeError, _Waiting) as error:
                log.warning("webhook certificate: %s", error)
                if self.problem:
                    self.problem = str(error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _sync_and_wait(self) -> None:
        # In this order: had another replica renewed since we read the Secret, our injection would conflict.
        configuration = await self._client.get(WEBHOOK_CONFIGURATIONS, None, self._configuration_name)
        if configuration is None or not configuration.get("webhooks"):
            raise _Waiting(f"there is no ValidatingWebhookConfiguration {self._configuration_name}")
        secret = await self._client.get(SECRETS, self._namespace, self._secret_name)
        hosts = {_host(webhook["clientConfig"]) for webhook in configuration["webhooks"]}

        if self._self_issued and self._seconds_to_renewal(secret, hosts) <= 0:
            secret = await self._renew(secret, hosts, _bundles(configuration)[0])
        credentials = _credentials(secret)
        expiry = usable_until(credentials, hosts)
        if expiry is None:
            raise _Waiting(
                f"the Secret {self._secret_name} has no certificate for {', '.join(sorted(hosts))}"
            )
        if self._self_issued:
            configuration = await self._inject(configuration, credentials.authorities)
        await self._serve(credentials, _bundles(configuration))
        self.expiry = expiry

        seconds = self._seconds_to_renewal(secret, hosts) if self._self_issued else _RECHECK_SECONDS
        await self._wait(configuration, secret, max(1, math.ceil(min(seconds, _RECHECK_SECONDS))))

    def _seconds_to_renewal(self, secret: Json | None, hosts: set[str]) -> float:
        credentials = _credentials(secret)
        expiry = usable_until(credentials, hosts)
        if expiry is None or not trusts(credentials.authorities, credentials.chain):
            return 0
        return (expiry - self._lifetime / 3 - datetime.now(UTC)).total_seconds()

    async def _renew(self, secret: Json | None, hosts: set[str], in_use: bytes) -> Json:
        if secret and not _LABELS.items() <= secret["metadata"].get("labels", {}).items():
            raise _Waiting(f"the Secret {self._secret_name} is not ours; delete it, or pass --tls-secret")
        new = issue(hosts, datetime.now(UTC), self._lifetime, in_use or _credentials(secret).authorities)
        contents = (b64encode(pem).decode() for pem in (new.chain, new.key, new.authorities))
        blank = {"metadata": {"name": self._secret_name, "labels": _LABELS}, "type": "kubernetes.io/tls"}
        write = self._client.replace if secret else self._client.create
        body = {**(secret or blank), "data": dict(zip(_FILES, contents, strict=True))}
        written = await write(SECRETS, self._namespace, body)
        log.info("issued a webhook certificate")
        return written

    async def _inject(self, configuration: Json, authorities: bytes) -> Json:
        if all(bundle == authorities for bundle in _bundles(configuration)):
            return configuration
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"]["caBundle"] = b64encode(authorities).decode()
        written = await self._client.replace(WEBHOOK_CONFIGURATIONS, None, configuration)
        log.info("injected the webhook's caBundle")
        return written

    async def _serve(self, credentials: TlsFiles, bundles: list[bytes]) -> None:
        if credentials.chain == self._chain:
            return
        if not all(trusts(bundle, credentials.chain) for bundle in bundles):
            raise _Waiting(
                f"the caBundle of {self._configuration_name} does not trust {self._secret_name} yet"
            )
        if all(trusts(bundle, self._chain) for bundle in bundles):
            await asyncio.sleep(_SETTLE_SECONDS)
        self._current = await asyncio.to_thread(_context, credentials)
        self._chain = credentials.chain
        self.problem = None
        log.info("serving a new webhook certificate")

    async def _wait(self, configuration: Json, secret: Json | None, seconds: int) -> None:
        """Watches instead of polling: requests fail for as long as a re-apply leaves the caBundle wiped."""
        watch = self._client.wait_for_change
        waits = [
            asyncio.create_task(
                watch(WEBHOOK_CONFIGURATIONS, None, self._configuration_name, configuration, seconds)
            ),
            asyncio.create_task(watch(SECRETS, self._namespace, self._secret_name, secret, seconds)),
        ]
        try:
            await next(iter(asyncio.as_completed(waits)))
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)

    def _present(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _: object) -> None:
        """Chosen at each handshake, so a renewal closes neither the listener nor a connection."""
        if self._current:
            connection.context = self._current


def _context(credentials: TlsFiles) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # The ssl module loads keys from files only.
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(credentials.key + b"\n" + credentials.chain)
        context.load_cert_chain(file.name)
    return context


def _credentials(secret: Json | None) -> TlsFiles:
    data = (secret or {}).get("data", {})
    return TlsFiles(*(b64decode(data.get(file) or "") for file in _FILES))


def _bundles(configuration: Json) -> list[bytes]:
    return [b64decode(webhook["clientConfig"].get("caBundle", "")) for webhook in configuration["webhooks"]]


def _host(client_config: Json) -> str:
    if service := client_config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return str(urlsplit(client_config["url"]).hostname)
