"""The SASL exchange on a new connection."""

from collections.abc import Awaitable, Callable
from typing import Any

from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import BrokerLogin


async def log_in(exchange: Callable[[Any], Awaitable[Any]], login: BrokerLogin) -> float | None:
    """Returns the seconds for which the broker will honour the login, if it limits that."""
    offer = await exchange(SaslHandshakeRequest(version=1, mechanism=login.mechanism))
    if offer.error_code:
        offered = ", ".join(offer.mechanisms) or "no SASL"
        raise UnreachableError(f"it offers {offered}, not {login.mechanism}; correct admin.auth.mechanism")

    # SCRAM needs these two characters escaped, which the library leaves to us.
    escaped = login.username.replace("=", "=3D").replace(",", "=2C")
    mechanism = get_sasl_mechanism(login.mechanism)(
        sasl_mechanism=login.mechanism,
        sasl_plain_username=escaped if login.mechanism.startswith("SCRAM") else login.username,
        sasl_plain_password=login.password,
    )
    lifetime_ms = 0
    while not mechanism.is_done():
        reply = await exchange(SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes()))
        if reply.error_code:
            raise UnreachableError(
                "it refuses the operator's user name or password; check the Secret of admin.auth"
            )
        try:
            mechanism.receive(reply.auth_bytes)
        except (ValueError, LookupError):
            raise UnreachableError("it could not prove that it knows the operator's password") from None
        lifetime_ms = reply.session_lifetime_ms
    return lifetime_ms / 1000 or None
