"""The keys that Strimzi writes for its listeners and its authorization, as far as they can do without it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.engines.importing import ImportedKey, Place
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import PLAINTEXT, SASL_PLAINTEXT, SASL_SSL, SSL
from brokerconfig.engines.kafka.config.listener_rules import INTER_BROKER_NAME, LISTENERS, PROTOCOL_MAP

SCRAM = "scram-sha-512"
CERTIFICATE = "tls"

_SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_FOLLOWS = "follows from spec.kafka.listeners"


@dataclass(frozen=True, slots=True)
class StrimziListener:
    name: str
    port: int
    tls: bool = False
    login: str = ""

    @property
    def protocol(self) -> str:
        if self.login == SCRAM:
            return SASL_SSL if self.tls else SASL_PLAINTEXT
        return SSL if self.tls or self.login else PLAINTEXT


OPEN = (
    StrimziListener(PLAINTEXT, addresses.BROKER_PORT),
    StrimziListener(addresses.CONTROLLER_LISTENER, addresses.CONTROLLER_PORT),
)
"""The operator's own, for the brokers and for the controllers."""
# Strimzi keeps these two ports for itself, so no client listener has them.
SECURED = (
    StrimziListener("REPLICATION", 9091, True, CERTIFICATE),
    StrimziListener(addresses.CONTROLLER_LISTENER, 9090, True, CERTIFICATE),
)


def listener_keys(
    own: tuple[StrimziListener, StrimziListener],
    for_clients: Sequence[StrimziListener],
    roles: Sequence[str],
    place: Place,
) -> Iterator[ImportedKey]:
    if own == OPEN and not for_clients:
        return
    brokers, controller = [own[0], *for_clients], own[1]
    bound = [*(brokers if BROKER in roles else ()), *([controller] if CONTROLLER in roles else ())]
    values: Mapping[str, object] = {
        LISTENERS: [f"{listener.name}://:{listener.port}" for listener in bound],
        PROTOCOL_MAP: [f"{listener.name}:{listener.protocol}" for listener in (*brokers, controller)],
        **({} if own == OPEN else {INTER_BROKER_NAME: own[0].name}),
    }
    yield from (ImportedKey(key, value, place).translate(_FOLLOWS) for key, value in values.items())
    for listener in (*brokers, controller):
        prefix = f"listener.name.{listener.name.lower()}"
        if listener.login == CERTIFICATE:
            yield ImportedKey(f"{prefix}.ssl.client.auth", "required", place).translate(_FOLLOWS)
        elif listener.login == SCRAM:
            yield ImportedKey(f"{prefix}.sasl.enabled.mechanisms", SCRAM.upper(), place).translate(_FOLLOWS)
            module = ImportedKey(f"{prefix}.{SCRAM}.sasl.jaas.config", _SCRAM_MODULE, place)
            yield module.translate(f'must be "{_SCRAM_MODULE}"')
