"""The two calls for SCRAM credentials."""

import hashlib
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kafka.protocol.admin import AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest

from brokerconfig.engines.kafka.admin.refusals import lacks_acl, require_allowed
from brokerconfig.engines.kafka.admin.users.acls import FEW, PATIENCE
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, Reply, operation_error
from brokerconfig.engines.queues import OperationError

Logins = Mapping[str, Mapping[str, int]]
"""By user and mechanism, the number of iterations. Kafka tells no more of a credential."""

OUR_ITERATIONS = (4099, 4111, 4127)
"""No other tool sets these, so a password that one has changed shows at once. A new password gets another
count than the last, so it shows too when a broker has got it."""
PROBE_ITERATIONS = 4129
"""Of a credential that no password fits."""

_MECHANISMS = {1: "SCRAM-SHA-256", 2: "SCRAM-SHA-512"}
_CODES = {name: code for code, name in _MECHANISMS.items()}
_NOT_FOUND = 91
_USERS_PER_CALL = 1000


@dataclass(frozen=True, slots=True)
class Credential:
    mechanism: str
    iterations: int
    salt: bytes = field(repr=False)
    salted_password: bytes = field(repr=False)

    @classmethod
    def derive(cls, mechanism: str, iterations: int, password: str, salt: bytes = b"") -> "Credential":
        """Takes milliseconds, so it belongs in a thread."""
        salt = salt or secrets.token_bytes(24)
        salted = hashlib.pbkdf2_hmac(hash_of(mechanism), password.encode(), salt, iterations)
        return cls(mechanism, iterations, salt, salted)

    @classmethod
    def for_probe(cls, mechanism: str) -> "Credential":
        size = hashlib.new(hash_of(mechanism)).digest_size
        return cls(mechanism, PROBE_ITERATIONS, secrets.token_bytes(24), secrets.token_bytes(size))


def hash_of(mechanism: str) -> str:
    return f"sha{mechanism.rpartition('-')[2]}"


async def is_offered(connection: KafkaConnection) -> bool:
    requests = (DescribeUserScramCredentialsRequest, AlterUserScramCredentialsRequest)
    return all([await connection.serves(request) for request in requests])


async def describe(connection: KafkaConnection, names: Collection[str] | None = None) -> Logins:
    """At least those of these users."""
    request = DescribeUserScramCredentialsRequest
    if (names is not None and not names) or not await connection.serves(request):
        return {}
    if names is None or len(names) > FEW:
        return await connection.poll("logins", _by_user, request, patience=PATIENCE, users=None)
    return _by_user(await connection.call(request, users=[request.UserName(name=name) for name in names]))


async def upsert(
    connection: KafkaConnection, credentials: Mapping[str, Credential]
) -> dict[str, OperationError]:
    upsertions = [
        (name, _CODES[new.mechanism], new.iterations, new.salt, new.salted_password)
        for name, new in credentials.items()
    ]
    return await _alter(connection, "upsertions", upsertions, "the password cannot be set")


async def delete(
    connection: KafkaConnection, logins: Mapping[str, Collection[str]]
) -> dict[str, OperationError]:
    """`logins` has each user's mechanisms. A request may name a user only once."""
    failures: dict[str, OperationError] = {}
    for mechanism, code in _CODES.items():
        deletions = [(name, code) for name, mechanisms in logins.items() if mechanism in mechanisms]
        failures |= await _alter(connection, "deletions", deletions, "the login cannot be removed")
    return failures


async def _alter(
    connection: KafkaConnection, part: str, items: Sequence[object], what: str
) -> dict[str, OperationError]:
    failures = {}
    for start in range(0, len(items), _USERS_PER_CALL):
        fields = {"deletions": [], "upsertions": [], part: items[start : start + _USERS_PER_CALL]}
        reply = await connection.call(AlterUserScramCredentialsRequest, patience=PATIENCE, **fields)
        for result in reply.results:
            if result.error_code not in (0, _NOT_FOUND):
                error = operation_error(result.error_code, result.error_message)
                why = lacks_acl("Alter") if result.error_code == CLUSTER_DENIED else error.message
                failures[result.user] = OperationError(f"{what}: {why}", error.lasting)
    return failures


def _by_user(reply: Reply) -> Logins:
    found = {}
    require_allowed(reply, "Describe", "the logins cannot be read: ")
    for result in (result for result in reply.results if result.error_code != _NOT_FOUND):
        require_allowed(result, "Describe", f"the login {result.user} cannot be read: ")
        known = (info for info in result.credential_infos if info.mechanism in _MECHANISMS)
        if own := {_MECHANISMS[info.mechanism]: info.iterations for info in known}:
            found[result.user] = own
    return found
