"""What to tell somebody whose connection failed, in the terms of where they wrote its settings."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Fixes:
    """The defaults are for a BrokerCluster. A client's own file has other names for the same things."""

    tls: str = "spec.admin.tls"
    add_tls: str = "set spec.admin.tls"
    remove_tls: str = "remove spec.admin.tls"
    authority: str = "give its authority in spec.admin.tls.caSecretRef"
    host_name: str = "dial it by a name that the certificate has, or add this one to the certificate"
    client_certificate: str = "spec.admin.tls.clientSecretRef"
    add_login: str = "set spec.admin.auth"
    remove_login: str = "remove spec.admin.auth"
    mechanism: str = "spec.admin.auth.mechanism"
    secret: str = "the Secret of spec.admin.auth"
    """Where the password, the client secret or the token is."""
    token_endpoint: str = "spec.admin.auth.oauth.tokenEndpoint"
    token_authority: str = "give its authority in spec.admin.auth.oauth.caSecretRef"
    token_request: str = "the scope, audience and extensions in spec.admin.auth.oauth"
    region: str = "set spec.admin.auth.aws.region"
