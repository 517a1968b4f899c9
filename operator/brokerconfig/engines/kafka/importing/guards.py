"""What takes the place of a lost key, where Kafka's default would let more clients in."""

import re

from brokerconfig.engines.importing import FoundBroker
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config import listener_rules as keys
from brokerconfig.engines.kafka.importing.network import text_of

AUTHORIZER = "authorizer.class.name"
STANDARD_AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
RESTRICTING = re.compile(
    r".*listener.*|(ssl|sasl|security|authorizer|principal)\..+|.+\.policy\.class\.name"
    r"|(auto\.create\.topics|delete\.topic)\.enable"
)

_CLIENT_AUTH = re.compile(r"(listener\.name\.[a-z0-9_-]+\.)?ssl\.client\.auth")


def keep_closed(broker: FoundBroker) -> None:
    missing = broker.lost()
    if AUTHORIZER in missing:
        broker.insist(AUTHORIZER, STANDARD_AUTHORIZER, "is Kafka's own, since with none all is allowed")
    for name in filter(_CLIENT_AUTH.fullmatch, missing):
        broker.insist(name, "required", "is required, since by default no certificate is asked for")
    if (keys.LISTENERS in missing or keys.PROTOCOL_MAP in missing) and (protocol := _strictest(broker)):
        _one_listener(broker, protocol)


def _strictest(broker: FoundBroker) -> str:
    """A protocol with all the protection of the file's listeners, read leniently; "" if they have none."""
    texts = {entry.name: text_of(entry).upper() for entry in broker.entries}
    mapped = dict(re.findall(r"([-.\w]+)\s*:\s*([^,]+)", texts.get(keys.PROTOCOL_MAP, "")))
    names = re.findall(
        r"([-.\w]+)\s*:/", f"{texts.get(keys.LISTENERS, '')},{texts.get(addresses.ADVERTISED, '')}"
    )
    names = names or [name for name, protocol in mapped.items() if name != protocol.strip()]
    names += (texts.get(key, "") for key in (keys.INTER_BROKER_NAME, keys.INTER_BROKER_PROTOCOL))
    used = " ".join(mapped.get(name, name) for name in names)
    tls = "SSL" in used or "TLS" in used
    if "SASL" in used:
        return addresses.SASL_SSL if tls else addresses.SASL_PLAINTEXT
    return addresses.SSL if tls else ""


def _one_listener(broker: FoundBroker, protocol: str) -> None:
    reason = f"is for one {protocol} listener, since the file's cannot be kept and the default is PLAINTEXT"
    controller, entries = addresses.CONTROLLER_LISTENER, broker.wanted()
    for name in (addresses.ADVERTISED, keys.INTER_BROKER_PROTOCOL, keys.EARLY_START, keys.CONTROLLER_NAMES):
        if name in entries:
            entries[name].reject("goes with the file's listeners, which cannot be kept")
    bound = {BROKER: f"{protocol}://:{addresses.BROKER_PORT}"}
    bound[CONTROLLER] = f"{controller}://:{addresses.CONTROLLER_PORT}"
    broker.insist(keys.LISTENERS, ",".join(bound[role] for role in broker.roles), reason)
    broker.insist(keys.PROTOCOL_MAP, f"{protocol}:{protocol},{controller}:{protocol}", reason)
    broker.insist(keys.INTER_BROKER_NAME, protocol, reason)
    if any(_CLIENT_AUTH.fullmatch(name) and entry.raw == "required" for name, entry in entries.items()):
        broker.insist("ssl.client.auth", "required", "is required, as it was on one of the file's listeners")
