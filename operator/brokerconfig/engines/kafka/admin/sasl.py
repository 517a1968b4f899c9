"""The SASL exchange, and the token that it may need."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.kafka.admin import msk
from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.engines.targets import (
    AwsIdentity,
    BrokerLogin,
    GivenToken,
    OAuthClient,
    TokenFile,
    TokenLogin,
    Withheld,
)
from brokerconfig.engines.token_cache import Fetch, SharedToken, shared_token
from brokerconfig.engines.token_claims import is_token, seconds_left
from brokerconfig.engines.token_files import read_token
from brokerconfig.wording import some_of

Exchange = Callable[[Any], Awaitable[Any]]

_UNSUPPORTED_MECHANISM = 33
# Kafka allows 16,384 rounds. The server chooses how many, and they are computed on the event loop.
_TOO_MANY_ROUNDS = re.compile(rb"(?:^|,)i=(?![0-9]{1,5}(?:,|$))")


class LoginError(Exception):
    """The message follows the broker's address."""


@dataclass(frozen=True, slots=True)
class Bearer:
    login: TokenLogin
    token: str = field(repr=False)
    shared: SharedToken | None = None
    mechanism = "OAUTHBEARER"


async def prepare(endpoint: Endpoint) -> BrokerLogin | Bearer | None:
    """Raises UnreachableError, or NotPermittedError if that is why there is no token."""
    login, fixes = endpoint.credentials.login, endpoint.credentials.fixes
    if not isinstance(login, TokenLogin):
        return login
    fetch: Fetch
    match source := login.source:
        case Withheld(why):
            raise NotPermittedError(why)
        case GivenToken(value):
            if not is_token(value.strip()):
                raise UnreachableError(
                    f"{fixes.secret} has more than a token; leave out Bearer and line breaks"
                )
            return Bearer(login, value.strip())
        case TokenFile():
            return Bearer(login, read_token(source))
        case AwsIdentity():
            identity = msk.with_region(source, endpoint.host, fixes)
            shared, fetch = shared_token(identity), partial(msk.sign, identity)
        case OAuthClient():
            from brokerconfig.engines.token_endpoint import TokenRequest  # aiohttp is slow to import

            if (hosts := endpoint.allowed or login.hosts) is None:
                raise NotPermittedError("no token endpoint may be asked from here")
            shared, fetch = shared_token((source, hosts)), TokenRequest(source, hosts, fixes).send
    return Bearer(login, await shared.get(fetch), shared)


async def offered_mechanisms(exchange: Exchange) -> list[str]:
    """Empty for a listener that takes no login."""
    offer = await exchange(SaslHandshakeRequest(version=1, mechanism="NONE"))
    return sorted(offer.mechanisms) if offer.error_code == _UNSUPPORTED_MECHANISM else []


async def log_in(exchange: Exchange, login: BrokerLogin | Bearer, fixes: Fixes) -> float | None:
    """Returns the seconds for which the broker will honour the login, if it limits that."""
    offer = await exchange(SaslHandshakeRequest(version=1, mechanism=login.mechanism))
    if offer.error_code == _UNSUPPORTED_MECHANISM and offer.mechanisms:
        raise LoginError(
            f"offers {some_of(sorted(offer.mechanisms))}, not {login.mechanism}; correct {fixes.mechanism}"
        )
    if offer.error_code:
        raise LoginError(f"takes no login; {fixes.remove_login}, or use the port of a SASL listener")
    if isinstance(login, Bearer):
        reply = await _show_token(exchange, login, fixes)
    else:
        reply = await _prove_password(exchange, login, fixes)
    return reply.session_lifetime_ms / 1000 or None


async def _show_token(exchange: Exchange, bearer: Bearer, fixes: Fixes) -> Any:
    """As RFC 7628 has it. The broker's own words are not shown, since they may quote the token."""
    fields = (("auth", f"Bearer {bearer.token}"), *bearer.login.extensions)
    message = "n,,\1" + "".join(f"{name}={value}\1" for name, value in fields) + "\1"
    reply = await exchange(SaslAuthenticateRequest(version=1, auth_bytes=message.encode()))
    if not reply.error_code and not reply.auth_bytes:
        return reply
    if bearer.shared:
        bearer.shared.refused()
    source, left = bearer.login.source, seconds_left(bearer.token)
    if isinstance(source, AwsIdentity):
        raise LoginError("refuses the AWS identity; check the region, and allow it kafka-cluster:Connect")
    if isinstance(source, OAuthClient):
        raise LoginError(
            f"refuses the token endpoint's token; check {fixes.token_request}, and the broker's issuer"
        )
    place = f"the file {source.path}" if isinstance(source, TokenFile) else fixes.secret
    if left is not None and left <= 0:
        raise LoginError(f"refuses the token, which has expired; renew it in {place}")
    raise LoginError(f"refuses the token in {place}; check its issuer and audience, and the SASL extensions")


async def _prove_password(exchange: Exchange, login: BrokerLogin, fixes: Fixes) -> Any:
    # SCRAM needs these two characters escaped, which the library leaves to us.
    escaped = login.username.replace("=", "=3D").replace(",", "=2C")
    mechanism = get_sasl_mechanism(login.mechanism)(
        sasl_mechanism=login.mechanism,
        sasl_plain_username=escaped if login.mechanism.startswith("SCRAM") else login.username,
        sasl_plain_password=login.password,
    )
    while True:
        reply = await exchange(SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes()))
        if reply.error_code:
            raise LoginError(f"refuses the user name or password; check {fixes.secret}")
        if _TOO_MANY_ROUNDS.search(reply.auth_bytes):
            raise LoginError("asks for 100,000 SCRAM iterations or more; create the user with fewer")
        try:
            mechanism.receive(reply.auth_bytes)
        except (ValueError, LookupError):
            raise LoginError("could not prove that it knows the password; check the address") from None
        if mechanism.is_done():
            return reply
