"""The credentials for a pool's brokers, and the Secrets that a pass needs."""

import ssl
from collections.abc import Iterator, Sequence

from brokerconfig.api.cluster import AdminAccess, AdminAuth, AdminOAuth, AdminTls, SecretRef
from brokerconfig.api.problems import Problem
from brokerconfig.api.secrets import Secrets, UnusableSecretError, content
from brokerconfig.api.status import Reason
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.grants import Grants
from brokerconfig.config.layers import Layer
from brokerconfig.engines.oauth_syntax import endpoint_fault
from brokerconfig.engines.targets import (
    AwsIdentity,
    BrokerLogin,
    Credentials,
    GivenToken,
    OAuthClient,
    Tls,
    TokenLogin,
    TokenSource,
    tls_context,
)

_NO_GRANTS = Grants()


def secret_names(cluster: Cluster, layers: Sequence[Layer]) -> list[str]:
    found = {*cluster.spec.reload_on, *(source.name for layer in layers for source in layer.secrets.values())}
    return sorted(found.union(*map(secrets_of, accesses(cluster))))


def secrets_of(access: AdminAccess) -> list[str]:
    tls, auth = access.tls or AdminTls(), access.auth or AdminAuth()
    of_oauth = auth.oauth.ca_secret_ref if auth.oauth else None
    references = (tls.ca_secret_ref, tls.client_secret_ref, auth.secret_ref, of_oauth)
    return [reference.name for reference in references if reference]


def credentials(access: AdminAccess, secrets: Secrets, grants: Grants = _NO_GRANTS) -> Credentials:
    """Empty if any part is missing: a login must never be sent without the TLS that protects it."""
    try:
        return _credentials(access, secrets, grants)
    except UnusableSecretError:
        return Credentials()


def credential_problems(cluster: Cluster, secrets: Secrets) -> Iterator[Problem]:
    for access in accesses(cluster):
        try:
            _credentials(access, secrets)
        except UnusableSecretError as error:
            yield Problem(Reason.WAITING_FOR_SECRET, str(error))


def accesses(cluster: Cluster) -> list[AdminAccess]:
    return [cluster.access(pool.name) for pool in cluster.spec.pools] or [cluster.spec.admin]


def _credentials(access: AdminAccess, secrets: Secrets, grants: Grants = _NO_GRANTS) -> Credentials:
    tls = None
    if access.tls:
        tls = _trust(access.tls.ca_secret_ref, secrets)
        if client := access.tls.client_secret_ref:
            parts = (content(secrets, SecretKey(client.name, key)) for key in ("tls.crt", "tls.key"))
            fault = f"Secret {client.name} holds no PEM certificate with its unencrypted key"
            tls = _usable(Tls(tls.authorities, b"\n".join(parts)), fault)
    return Credentials(tls, _login(access.auth, secrets, grants) if access.auth else None)


def _login(auth: AdminAuth, secrets: Secrets, grants: Grants) -> BrokerLogin | TokenLogin:
    def text(key: str) -> str:
        if auth.secret_ref is None:
            raise UnusableSecretError(f"admin.auth names no Secret with the key {key}; set its secretRef")
        # A file that was written by `echo` ends in an unintended newline, and one from Notepad has a BOM.
        data = content(secrets, SecretKey(auth.secret_ref.name, key))
        # Empty AWS keys would stand for the operator's own.
        if not (value := data.decode("utf-8-sig", "replace").rstrip("\r\n")):
            raise UnusableSecretError(f"Secret {auth.secret_ref.name} has nothing under the key {key}")
        return value

    if auth.mechanism == "AWS_MSK_IAM":
        region = auth.aws.region if auth.aws else ""
        if auth.secret_ref is None:
            return TokenLogin(grants.aws_identity(region))
        keys = text("accessKeyId"), text("secretAccessKey")
        session = (
            text("sessionToken")
            if secrets[auth.secret_ref.name].data.get("sessionToken", b"").strip()
            else ""
        )
        return TokenLogin(AwsIdentity(region, *keys, session))
    if auth.mechanism != "OAUTHBEARER":
        return BrokerLogin(auth.mechanism, text("username"), text("password"))

    oauth = auth.oauth or AdminOAuth()
    source: TokenSource
    if oauth.token_file:
        source = grants.token_file(oauth.token_file)
    elif not oauth.token_endpoint:
        source = GivenToken(text("token"))
    # A spec that was never valid is still observed.
    elif fault := endpoint_fault(oauth.token_endpoint, oauth.allow_http):
        raise UnusableSecretError(f"admin.auth.oauth.tokenEndpoint {fault}")
    else:
        client, trust = (text("clientId"), text("clientSecret")), _trust(oauth.ca_secret_ref, secrets)
        source = OAuthClient(oauth.token_endpoint, *client, oauth.scope, oauth.audience, trust)
    return TokenLogin(source, tuple(sorted(oauth.extensions.items())), grants.hosts)


def _trust(authority: SecretRef | None, secrets: Secrets) -> Tls:
    if authority is None:
        return Tls()
    authorities = content(secrets, SecretKey(authority.name, "ca.crt"))
    return _usable(Tls(authorities), f"ca.crt of Secret {authority.name} is not a PEM certificate")


def _usable(tls: Tls, otherwise: str) -> Tls:
    try:
        tls_context(tls)
    except (ValueError, ssl.SSLError):
        raise UnusableSecretError(otherwise) from None
    return tls
