"""From a client's file to the addresses and credentials that it names."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from brokerconfig.api.addresses import HostPort, parse_addresses
from brokerconfig.engines.client_config import ClientConfig
from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.kafka.client_properties import stores
from brokerconfig.engines.kafka.client_properties.options import JAAS, Options, read_options
from brokerconfig.engines.kafka.client_properties.stores import Pem
from brokerconfig.engines.kafka.config.addresses import BROKER_PORT
from brokerconfig.engines.oauth_syntax import endpoint_fault, extension_fault
from brokerconfig.engines.targets import (
    AwsIdentity,
    BrokerLogin,
    Credentials,
    GivenToken,
    OAuthClient,
    Tls,
    TokenFile,
    TokenLogin,
    TokenSource,
)

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_WITH_PASSWORD = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_CHOICES = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
_OAUTH = "sasl.oauthbearer."
_ENDPOINT = f"{_OAUTH}token.endpoint.url"


def read_client_config(file: Path | None) -> ClientConfig:
    options = read_options(file) if file else Options(Path(), {})
    protocol = options.get("security.protocol").upper() or "PLAINTEXT"
    if protocol not in _PROTOCOLS:
        raise options.fault("security.protocol", f"is not a protocol; use one of {', '.join(_PROTOCOLS)}")
    has_tls, has_login = protocol.endswith("SSL"), protocol.startswith("SASL")
    trusted, own = (stores.authorities(options), stores.identity(options)) if has_tls else (Pem(), Pem())
    login, token_trust = _login(options, has_tls) if has_login else (None, Pem())
    fixes = _fixes(
        options, str(file or "a client.properties, given with --command-config"), has_tls, has_login
    )
    credentials = Credentials(Tls(trusted.data, own.data) if has_tls else None, login, fixes)
    origins = {"authorities": trusted.origin, "identity": own.origin, "token authorities": token_trust.origin}
    return ClientConfig(_addresses(options), credentials, origins)


def _addresses(options: Options) -> list[HostPort]:
    key = options.name("bootstrap.servers", "metadata.broker.list")
    # Clients skip a protocol before the host, and librdkafka needs no port.
    written = (re.sub(r"^\w+://", "", entry) for entry in options.get(key).replace(",", " ").split())
    complete = " ".join(entry if ":" in entry else f"{entry}:{BROKER_PORT}" for entry in written)
    try:
        return parse_addresses(complete, BROKER_PORT) if complete else []
    except ValueError as error:
        raise options.fault(key, str(error)) from None


def _login(options: Options, has_tls: bool) -> tuple[BrokerLogin | TokenLogin, Pem]:
    """With the authorities of its token server."""
    key = options.name("sasl.mechanism", "sasl.mechanisms")
    mechanism, jaas = options.get(key).upper(), options.jaas()
    if mechanism == "GSSAPI" or (not mechanism and "Krb5LoginModule" in options.get(JAAS)):
        fix = f"use a listener with a client certificate, {_CHOICES}"
        raise options.fault(key, f"is GSSAPI, and Kerberos is not supported; {fix}")
    if mechanism in _WITH_PASSWORD:
        username = jaas.get("username") or options.get("sasl.username")
        password = jaas.get("password") or options.get("sasl.password")
        if not (username and password):
            fix = f'write username="..." password="..." in {JAAS}, or set sasl.username and sasl.password'
            raise options.fault(
                key, f"is {mechanism}, with no {'password' if username else 'user name'}; {fix}"
            )
        if jaas.get("tokenauth").lower() == "true":
            raise jaas.fault(
                "tokenauth", "asks for a delegation token, which is not supported; log in as a user"
            )
        return BrokerLogin(mechanism, username, password), Pem()
    if mechanism == "AWS_MSK_IAM" or "software.amazon.msk" in options.get(
        "sasl.login.callback.handler.class"
    ):
        if not has_tls:
            raise options.fault("security.protocol", "has no TLS, which a login with IAM needs; use SASL_SSL")
        if jaas.get("awsRoleArn"):
            fix = "put role_arn in an AWS profile, and name that in awsProfileName"
            raise jaas.fault("awsRoleArn", f"is not supported; {fix}")
        return TokenLogin(AwsIdentity(profile=jaas.get("awsProfileName"))), Pem()
    if mechanism == "OAUTHBEARER":
        source, trust = _token_source(options, jaas)
        return TokenLogin(source, _extensions(options, jaas)), trust
    raise options.fault(key, f"is {'not a mechanism' if mechanism else 'missing'}; use {_CHOICES}")


def _token_source(options: Options, jaas: Options) -> tuple[TokenSource, Pem]:
    """The options that begin with `oauth.` are those of Strimzi's login handler."""
    if jaas.get("oauth.access.token.location"):
        return TokenFile(jaas.path("oauth.access.token.location")), Pem()
    if token := jaas.get("oauth.access.token"):
        return GivenToken(token), Pem()
    holder, key = (
        (jaas, "oauth.token.endpoint.uri") if jaas.get("oauth.token.endpoint.uri") else (options, _ENDPOINT)
    )
    url = holder.get(key)
    if url.startswith("file:"):
        return TokenFile(Path(unquote(urlsplit(url).path))), Pem()
    if not url:
        fix = "set it to a token endpoint, or to file:/PATH of a token; a Java login handler cannot be run"
        raise holder.fault(key, f"is missing; {fix}")
    # Whoever wrote http:// here sends the secret that way with every other client.
    if fault := endpoint_fault(url, allow_http=True):
        raise holder.fault(key, fault)

    def setting(name: str, in_jaas: str) -> str:
        own = options.get(f"{_OAUTH}client.credentials.{name}", _OAUTH + name)
        return own or jaas.get(in_jaas, f"oauth.{name}")

    client = setting("client.id", "clientId"), setting("client.secret", "clientSecret")
    if not all(client) or jaas.get("oauth.refresh.token", "oauth.password.grant.username"):
        fix = f'write clientId="..." clientSecret="..." in {JAAS}'
        raise holder.fault(key, f"is asked only with a client id and secret, and by no other grant; {fix}")
    places = ((jaas, "ssl."), (jaas, "oauth.ssl."), (options, "https."))
    trust = next((found for place in places if (found := stores.authorities(*place)).data), Pem())
    scope, audience = setting("scope", "scope"), jaas.get("oauth.audience")
    return OAuthClient(url, *client, scope, audience, Tls(trust.data)), trust


def _extensions(options: Options, jaas: Options) -> tuple[tuple[str, str], ...]:
    listed = (entry.strip().partition("=") for entry in options.get(f"{_OAUTH}extensions").split(","))
    found = {name: value for name, _, value in listed if name}
    found |= jaas.with_prefix("extension_") | jaas.with_prefix("oauth.sasl.extension.")
    for name, value in found.items():
        if fault := extension_fault(name, value):
            raise options.fault(f"the extension {name}", fault)
    return tuple(sorted(found.items()))


def _fixes(options: Options, file: str, has_tls: bool, has_login: bool) -> Fixes:
    def protocol(tls: bool, login: bool) -> str:
        return f"set security.protocol={_PROTOCOLS[tls + 2 * login]} in {file}"

    fixes = Fixes(
        tls=f"security.protocol and the ssl keys in {file}",
        add_tls=protocol(True, has_login),
        remove_tls=protocol(False, has_login),
        authority=f"give its authority in ssl.truststore.location (or ssl.ca.location) in {file}",
        client_certificate=f"ssl.keystore.location (or ssl.certificate.location) in {file}",
        add_login=f"{protocol(has_tls, True)}, with sasl.mechanism and {JAAS}",
        remove_login=protocol(has_tls, False),
        mechanism=f"sasl.mechanism in {file}",
        secret=f"the login in {file}",
        token_endpoint=f"the token endpoint in {file}",
        token_authority=f"give its authority in {file}, as ssl.truststore.location within {JAAS}",
        token_request=f"the scope, audience and extensions in {file}",
        region="set AWS_REGION",
    )
    # Such a line is often there for no reason, so it is told only if the check fails.
    if options.values.get(key := "ssl.endpoint.identification.algorithm", "https").lower() != "https":
        fixes = replace(fixes, host_name=f"{key} cannot switch this check off, so {fixes.host_name}")
    if options.get(key := "enable.ssl.certificate.verification").lower() == "false":
        fixes = replace(fixes, authority=f"{key} cannot switch this check off, so {fixes.authority}")
    return fixes
