"""Logs in as a user, since Kafka has no other way to tell whether a password is right."""

import asyncio
import base64
import hashlib
import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from brokerconfig.engines.kafka.admin.sasl import Exchange
from brokerconfig.engines.kafka.admin.users.scram import Credential, hash_of
from brokerconfig.engines.kafka.admin.wire import TOPIC_DENIED, KafkaConnection, explain
from brokerconfig.engines.observations import UnreachableError

_LOGIN_FAILED = 58
_MOST_ITERATIONS = 16384
# Kafka 3 and 4 both have this version, and it can ask without creating a topic.
_METADATA_VERSION = 9


@dataclass(frozen=True, slots=True)
class Trial:
    is_accepted: bool
    shown: Credential | None = None
    """What the password comes to with the broker's salt. None if the broker knows no such user."""
    denied: frozenset[str] = frozenset()
    """Those of the topics asked about that the user may not describe."""


async def try_login(
    connection: KafkaConnection,
    mechanism: str,
    name: str,
    password: str = "",
    known: Credential | None = None,
    topics: Sequence[str] = (),
) -> Trial:
    """`known` saves the hashing if the broker still has its salt. Raises UnreachableError."""
    async with connection.before_login() as exchange:
        if code := (await exchange(SaslHandshakeRequest(version=1, mechanism=mechanism))).error_code:
            raise UnreachableError(f"the listener does not take {mechanism}: {explain(code)}")
        try:
            trial = await _prove(exchange, mechanism, name, password, known)
        except (ValueError, LookupError):
            raise UnreachableError("the listener does not answer as SCRAM asks") from None
        if not (trial.is_accepted and topics):
            return trial
        asked = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        reply = await exchange(
            MetadataRequest(version=_METADATA_VERSION, topics=asked, allow_auto_topic_creation=False)
        )
        denied = (topic.name for topic in reply.topics if topic.error_code == TOPIC_DENIED)
        return Trial(True, trial.shown, frozenset(denied))


async def _prove(
    exchange: Exchange, mechanism: str, name: str, password: str, known: Credential | None
) -> Trial:
    """As RFC 5802 has it. The library's client would hash on the event loop, and on every login."""
    nonce, digest = secrets.token_hex(16), hash_of(mechanism)
    first = f"n={name.replace('=', '=3D').replace(',', '=2C')},r={nonce}"
    if (challenge := await _say(exchange, f"n,,{first}")) is None:
        return Trial(False)
    fields = dict(part.split("=", 1) for part in challenge.split(","))
    salt, iterations = base64.b64decode(fields["s"]), int(fields["i"])
    if not fields["r"].startswith(nonce) or iterations > _MOST_ITERATIONS:
        raise ValueError
    if known is None or (known.mechanism, known.salt, known.iterations) != (mechanism, salt, iterations):
        known = await asyncio.to_thread(Credential.derive, mechanism, iterations, password, salt)
    last = f"c=biws,r={fields['r']}"
    signed = f"{first},{challenge},{last}".encode()
    key = hmac.digest(known.salted_password, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, key).digest(), signed, digest)
    proof = bytes(left ^ right for left, right in zip(key, signature, strict=True))
    if (verdict := await _say(exchange, f"{last},p={base64.b64encode(proof).decode()}")) is None:
        return Trial(False, known)
    expected = hmac.digest(hmac.digest(known.salted_password, b"Server Key", digest), signed, digest)
    if verdict != f"v={base64.b64encode(expected).decode()}":
        raise ValueError
    return Trial(True, known)


async def _say(exchange: Exchange, message: str) -> str | None:
    """None if the broker refuses the login."""
    reply = await exchange(SaslAuthenticateRequest(version=1, auth_bytes=message.encode()))
    if reply.error_code not in (0, _LOGIN_FAILED):
        raise UnreachableError(explain(reply.error_code))
    return None if reply.error_code else bytes(reply.auth_bytes).decode()
