"""Which fields of `admin` go together, and which an engine can honour."""

from collections.abc import Iterator

from brokerconfig.api import names
from brokerconfig.api.cluster import AdminAccess, AdminAuth, AdminOAuth, ClusterSpec
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.oauth_syntax import endpoint_fault, extension_fault

_OAUTH, _AWS = "OAUTHBEARER", "AWS_MSK_IAM"


def check_access(engine: Engine, spec: ClusterSpec) -> Iterator[Finding]:
    of_pools = {f"spec.pools[{index}].admin": pool.admin for index, pool in enumerate(spec.pools)}
    for path, access in {"spec.admin": spec.admin, **of_pools}.items():
        if unhonoured := list(_unhonoured(engine, access, path, bool(spec.external))):
            yield from unhonoured
        elif access.auth:
            yield from _check_auth(access.auth, f"{path}.auth")
            if access.auth.mechanism == _AWS and not (access.tls or spec.admin.tls):
                yield Finding(f"{path}.tls", f"is missing, and {_AWS} needs it; add tls: {{}}")


def check_generated_login(engine: Engine, spec: ClusterSpec, cluster: str) -> Iterator[Finding]:
    for index, pool in enumerate(spec.pools):
        if pool.admin.auth and pool.admin.auth.generate:
            yield Finding(f"spec.pools[{index}].admin.auth.generate", "is only for spec.admin; move it there")
    auth, name = spec.admin.auth, names.generated_login_name(cluster)
    if auth is None or not auth.generate:
        return
    if spec.external or engine.node_login is None:
        brokers = "an external cluster" if spec.external else engine.name
        yield Finding("spec.admin.auth.generate", f"{brokers} cannot be given a generated login; remove it")
    elif auth.mechanism != "PLAIN":
        yield Finding("spec.admin.auth.mechanism", "a generated login is PLAIN; set that, or remove generate")
    elif auth.secret_ref and auth.secret_ref.name != name:
        yield Finding("spec.admin.auth.secretRef.name", f"must be {name}, the Secret that is generated")


def _unhonoured(engine: Engine, access: AdminAccess, path: str, is_external: bool) -> Iterator[Finding]:
    """Pools with a password or an authority to no purpose exist, and an upgrade must not stall them.

    The engine's `cautions` speak of those.
    """
    if access.tls and not engine.admin_has_tls and not access.tls.ca_secret_ref:
        yield Finding(f"{path}.tls", f"{engine.name} has no TLS on its admin port; remove it")
    mechanism = access.auth.mechanism if access.auth else None
    if mechanism and mechanism not in engine.mechanisms and (is_external or mechanism in (_OAUTH, _AWS)):
        fix = f"use {' or '.join(engine.mechanisms)}" if engine.mechanisms else f"remove {path}.auth"
        yield Finding(f"{path}.auth.mechanism", f"{engine.name} has no {mechanism} login; {fix}")


def _check_auth(auth: AdminAuth, path: str) -> Iterator[Finding]:
    for name, block, mechanism in (("oauth", auth.oauth, _OAUTH), ("aws", auth.aws, _AWS)):
        if block and auth.mechanism != mechanism:
            yield Finding(f"{path}.{name}", f"is only for {mechanism}; remove it, or set that mechanism")
    if auth.mechanism == _OAUTH:
        yield from _check_oauth(auth, auth.oauth or AdminOAuth(), path)
    elif auth.mechanism != _AWS and auth.secret_ref is None:
        yield Finding(f"{path}.secretRef", "is missing; name a Secret with username and password")


def _check_oauth(auth: AdminAuth, oauth: AdminOAuth, path: str) -> Iterator[Finding]:
    if oauth.token_file and (auth.secret_ref or oauth.token_endpoint):
        other = "oauth.tokenEndpoint" if oauth.token_endpoint else "secretRef"
        yield Finding(f"{path}.oauth.tokenFile", f"does not go with {other}; remove one of the two")
    elif not oauth.token_file and auth.secret_ref is None:
        keys = "clientId and clientSecret" if oauth.token_endpoint else "a token, or set oauth.tokenFile"
        yield Finding(f"{path}.secretRef", f"is missing; name a Secret with {keys}")
    if oauth.token_endpoint and (fault := endpoint_fault(oauth.token_endpoint, oauth.allow_http)):
        yield Finding(f"{path}.oauth.tokenEndpoint", fault)
    of_request = {
        "scope": oauth.scope,
        "audience": oauth.audience,
        "caSecretRef": oauth.ca_secret_ref,
        "allowHttp": oauth.allow_http,
    }
    for name, value in of_request.items():
        if value and not oauth.token_endpoint:
            yield Finding(f"{path}.oauth.{name}", "is only for a tokenEndpoint; remove it, or set one")
    for name, text in oauth.extensions.items():
        if fault := extension_fault(name, text):
            yield Finding(f"{path}.oauth.extensions.{name}", fault)
