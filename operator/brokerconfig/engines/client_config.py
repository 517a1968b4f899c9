"""How a broker's own clients are told to connect, and the `spec.admin` that says the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.targets import AwsIdentity, BrokerLogin, Credentials, OAuthClient, TokenLogin


class ClientConfigError(Exception):
    """The message names the file, the key and the fix, and quotes no secret value."""


@dataclass(frozen=True, slots=True)
class NeededSecret:
    name: str
    keys: Mapping[str, str]
    """Each key, with words for where its value is. Never the value."""


@dataclass(frozen=True, slots=True)
class AdminSpec:
    block: Mapping[str, Any]
    """`spec.admin`, as it is written in a manifest. Empty with neither TLS nor a login."""
    secrets: Sequence[NeededSecret]
    notes: Sequence[str]
    """What else the operator needs before it can log in."""


@dataclass(frozen=True, slots=True)
class ClientConfig:
    addresses: Sequence[HostPort] = ()
    """Empty if the file names none."""
    credentials: Credentials = field(default_factory=Credentials)
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where the file has the certificates: under "authorities", "identity" and "token authorities"."""

    def admin(self, cluster: str) -> AdminSpec:
        """The Secrets are named after the cluster."""
        secrets, notes = list[NeededSecret](), list[str]()

        def refer(suffix: str, keys: Mapping[str, str]) -> dict[str, str]:
            secrets.append(NeededSecret(f"{cluster}-admin-{suffix}", keys))
            return {"name": secrets[-1].name}

        block: dict[str, Any] = {}
        if tls := self.credentials.tls:
            block["tls"] = {}
            if tls.authorities:
                block["tls"]["caSecretRef"] = refer(
                    "ca", {"ca.crt": self._pem("authorities", "certificates")}
                )
            if tls.identity:
                chain, key = self._pem("identity", "certificate"), self._pem("identity", "unencrypted key")
                block["tls"]["clientSecretRef"] = refer("tls", {"tls.crt": chain, "tls.key": key})
        match self.credentials.login:
            case BrokerLogin(mechanism):
                keys = {"username": "the user name", "password": "the password"}
                block["auth"] = {"mechanism": mechanism, "secretRef": refer("login", keys)}
            case TokenLogin(AwsIdentity(region)):
                block["auth"] = {"mechanism": "AWS_MSK_IAM"} | ({"aws": {"region": region}} if region else {})
                notes.append(_ON_AWS)
            case TokenLogin(source, extensions):
                oauth: dict[str, Any] = {}
                keys = {"token": "the token, renewed before it expires"}
                if isinstance(source, OAuthClient):
                    keys = {"clientId": "the client id", "clientSecret": "the client secret"}
                    oauth = {
                        "tokenEndpoint": source.endpoint,
                        "scope": source.scope,
                        "audience": source.audience,
                    }
                    oauth["allowHttp"] = source.endpoint.lower().startswith("http:")
                    if source.tls.authorities:
                        authorities = self._pem("token authorities", "certificates")
                        oauth["caSecretRef"] = refer("oauth-ca", {"ca.crt": authorities})
                    notes.append("the operator's externalHosts must also allow the token endpoint's host")
                block["auth"] = {"mechanism": "OAUTHBEARER", "secretRef": refer("login", keys)}
                oauth["extensions"] = dict(extensions)
                if any(oauth.values()):
                    block["auth"]["oauth"] = {name: value for name, value in oauth.items() if value}
        return AdminSpec(block, secrets, notes)

    def _pem(self, part: str, what: str) -> str:
        return f"the {what} in {self.origins[part]}, as PEM"


_ON_AWS = (
    "list the namespace under identities.aws.namespaces in the values of the operator's chart, or set "
    "spec.admin.auth.secretRef to a Secret with accessKeyId and secretAccessKey"
)
