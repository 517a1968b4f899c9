"""Secret values reach Kafka only as references, since it logs a refused request in the clear.

A node resolves them from the mounted Secret through our config provider. Kafka never reports the value of a
sensitive key, but it does report names. So each live sensitive key has a witness: a second key whose name
spells its reference.
"""

import base64
import re
from collections.abc import Mapping

from brokerconfig.api.names import SECRETS_DIRECTORY
from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import items
from brokerconfig.engines.kafka.config.traits import LIVE_SECRET
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report

WITNESS_PREFIX = "brokerconfig.reference."

_PROVIDERS = "config.providers"
_NAME = "brokerconfig"
_PROVIDER = {
    f"{_PROVIDERS}.{_NAME}.class": "org.apache.kafka.common.config.provider.DirectoryConfigProvider",
    f"{_PROVIDERS}.{_NAME}.param.allowed.paths": SECRETS_DIRECTORY,
}
_PROVIDER_IN_VALUE = re.compile(r"\$\{([^{}:\s]+):")


def reference(entry: str) -> str:
    return f"${{{_NAME}:{SECRETS_DIRECTORY}:{entry}}}"


def providers_of(value: Value) -> set[str]:
    return set(_PROVIDER_IN_VALUE.findall(str(value)))


def with_provider(values: Values) -> Values:
    if not any(_NAME in providers_of(value) for value in values.values()):
        return values
    return {**values, **_PROVIDER, _PROVIDERS: (*items(values.get(_PROVIDERS)), _NAME)}


def unit_of(key: str) -> str:
    """A listener's key material changes as a whole: Kafka would accept a certificate without its key."""
    return key.partition(".ssl.")[0] if LIVE_SECRET.fullmatch(key) else key


def witness(key: str, value: Value) -> str | None:
    if not LIVE_SECRET.fullmatch(key):
        return None
    return f"{WITNESS_PREFIX}{key}.{base64.b32encode(str(value).encode()).decode().rstrip('=')}"


def witnesses(values: Values) -> Values:
    return {name: 1 for key, value in values.items() if (name := witness(key, value))}


def witnessed(name: str) -> tuple[str, str] | None:
    """The key and the reference that a witness stands for."""
    key, _, spelt = name.removeprefix(WITNESS_PREFIX).rpartition(".")
    try:
        return key, base64.b32decode(spelt + "=" * (-len(spelt) % 8)).decode()
    except ValueError:
        return None


def as_declared(texts: Mapping[str, str]) -> dict[str, str]:
    """One layer without our provider, and with each witness turned back into its key."""
    plain = {
        name: text
        for name, text in texts.items()
        if name not in _PROVIDER and not name.startswith(WITNESS_PREFIX)
    }
    plain.update(filter(None, (witnessed(name) for name in texts if name.startswith(WITNESS_PREFIX))))
    if _NAME in (providers := items(plain.get(_PROVIDERS))):
        del plain[_PROVIDERS]
        if others := [name for name in providers if name != _NAME]:
            plain[_PROVIDERS] = ",".join(others)
    return plain


def tls_ports(report: Report) -> dict[str, int]:
    return {
        listener.name: listener.port
        for listener in addresses.listeners(report.started)
        if "SSL" in addresses.protocol_of(listener.name, report.started)
    }


def store_locations(report: Report) -> Values:
    """Each TLS listener's stores, under its own prefix: Kafka reloads by no other name."""
    started = report.started
    found = {}
    listeners = [listener.name for listener in addresses.broker_listeners(started)]
    # A broker has no controller listener, but its own connections to the controllers go by that name.
    for name in (*listeners, *addresses.controller_names(started)):
        if "SSL" in addresses.protocol_of(name, started):
            for key in ("ssl.keystore.location", "ssl.truststore.location"):
                prefixed = f"listener.name.{name.lower()}.{key}"
                if path := started.get(prefixed, started.get(key)):
                    found[prefixed] = path
    return found
