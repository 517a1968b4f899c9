"""The credentials for a pool's brokers, and the Secrets that a pass needs."""

import ssl
from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.api.problems import Problem
from brokerconfig.api.secrets import Secrets, UnusableSecretError, content
from brokerconfig.api.status import Reason
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import Layer
from brokerconfig.engines.targets import BrokerLogin, Credentials, Tls, tls_context


def secret_names(cluster: Cluster, layers: Sequence[Layer]) -> list[str]:
    found = {*cluster.spec.reload_on, *(source.name for layer in layers for source in layer.secrets.values())}
    for access in _accesses(cluster):
        references = [access.auth.secret_ref] if access.auth else []
        if access.tls:
            references += filter(None, (access.tls.ca_secret_ref, access.tls.client_secret_ref))
        found.update(reference.name for reference in references)
    return sorted(found)


def credentials(access: AdminAccess, secrets: Secrets) -> Credentials:
    """Empty if any part is missing: a login must never be sent without the TLS that protects it."""
    try:
        return _credentials(access, secrets)
    except UnusableSecretError:
        return Credentials()


def credential_problems(cluster: Cluster, secrets: Secrets) -> Iterator[Problem]:
    for access in _accesses(cluster):
        try:
            _credentials(access, secrets)
        except UnusableSecretError as error:
            yield Problem(Reason.WAITING_FOR_SECRET, str(error))


def _accesses(cluster: Cluster) -> list[AdminAccess]:
    return [cluster.access(pool.name) for pool in cluster.spec.pools] or [cluster.spec.admin]


def _credentials(access: AdminAccess, secrets: Secrets) -> Credentials:
    tls = login = None
    if access.tls:
        authority, client = access.tls.ca_secret_ref, access.tls.client_secret_ref
        authorities = content(secrets, SecretKey(authority.name, "ca.crt"))
        tls = _usable(Tls(authorities), f"ca.crt of Secret {authority.name} is not a PEM certificate")
        if client:
            parts = (content(secrets, SecretKey(client.name, key)) for key in ("tls.crt", "tls.key"))
            fault = f"Secret {client.name} holds no PEM certificate with its unencrypted key"
            tls = _usable(Tls(authorities, b"\n".join(parts)), fault)
    if access.auth:
        name = access.auth.secret_ref.name
        parts = (content(secrets, SecretKey(name, key)) for key in ("username", "password"))
        # A file that was written by `echo` ends in an unintended newline.
        username, password = (part.decode(errors="replace").rstrip("\r\n") for part in parts)
        login = BrokerLogin(access.auth.mechanism, username, password)
    return Credentials(tls, login)


def _usable(tls: Tls, otherwise: str) -> Tls:
    try:
        tls_context(tls)
    except (ValueError, ssl.SSLError):
        raise UnusableSecretError(otherwise) from None
    return tls
