"""What the brokers' configurations say about logins, and how applications reach the cluster."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.addresses import parse_addresses
from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.config.serving_rules import TLS_MODE
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour
from brokerconfig.engines.rocketmq.roles import NAME_SERVER
from brokerconfig.engines.users import ClientSettings
from brokerconfig.wording import some_of

_STEPS = ("authentication", "authorization")
SIGNING_KEY = "innerClientAuthenticationCredentials"
"""A broker signs its own requests with this login, so its password must keep working."""
_OWN_LOGINS = {
    "initAuthenticationUser": ("username", "password"),
    SIGNING_KEY: ("accessKey", "secretKey"),
}
# The requests that send, pull and pop messages.
_MESSAGING = {"10", "11", "310", "320", "361", "200050"}


@dataclass(frozen=True, slots=True)
class OwnLogin:
    """A login in a broker's configuration."""

    key: str
    username: str
    password: str = field(repr=False)


async def read_own_logins(broker: RocketMQPeer) -> list[OwnLogin]:
    shown = {} if broker.denial else (await broker.connection.ask(RequestCode.BROKER_CONFIG)).pairs()
    logins = []
    for key, (username, password) in _OWN_LOGINS.items():
        with contextlib.suppress(ValueError, LookupError, TypeError):
            written = json.loads(shown[key])
            logins.append(OwnLogin(key, str(written[username]), str(written[password])))
    return logins


def why_no_store(flavour: Flavour, broker: RocketMQPeer) -> str:
    unset = [key for key in (f"{step}MetadataProvider" for step in _STEPS) if not broker.values.get(key)]
    if flavour is not JAVA or broker.denial or not unset:
        return ""
    fix = _set_on(broker, "authenticationEnabled and authorizationEnabled")
    return f"{broker.node.name} has no {unset[0]}, and so nowhere to keep users; {fix}"


def why_unenforced(brokers: Sequence[RocketMQPeer]) -> str:
    told = [broker for broker in brokers if not broker.denial]
    for step in _STEPS:
        if off := [broker for broker in told if not broker.values.get(f"{step}Enabled")]:
            names = some_of(broker.node.name for broker in off)
            return f"{step} is off on {names}; {_set_on(off[0], f'{step}Enabled')}"
        for broker in told:
            exempt = {code.strip() for code in str(broker.values.get(f"{step}Whitelist", "")).split(",")}
            if codes := sorted(exempt & _MESSAGING):
                fix = f"take {some_of(codes)} out of it"
                return f"the {step}Whitelist of {broker.node.name} lets any client send or read; {fix}"
    return ""


def client_settings(spec: ClusterSpec, brokers: Sequence[RocketMQPeer]) -> ClientSettings | str:
    if spec.clients.listener:
        return "RocketMQ has no listeners to choose from; remove spec.clients.listener from the BrokerCluster"
    written = spec.clients.bootstrap or (spec.external.bootstrap if spec.external else ())
    try:
        servers = [
            str(one) for text in written for one in parse_addresses(text, addresses.PORTS[NAME_SERVER])
        ]
    except ValueError as error:
        return f"an address in the BrokerCluster's spec.clients.bootstrap {error}"
    if not (servers := servers or sorted(set(_name_servers(brokers)))):
        fix = "set spec.clients.bootstrap in the BrokerCluster"
        return f"the brokers know their name servers only by a loopback address; {fix}"
    is_enforced = any(broker.values.get(TLS_MODE) == "enforcing" for broker in brokers)
    has_tls = is_enforced or bool(spec.admin.tls or spec.clients.ca_secret_ref)
    return ClientSettings(";".join(dict.fromkeys(servers)), has_tls=has_tls)


def _name_servers(brokers: Sequence[RocketMQPeer]) -> Iterator[str]:
    for broker in brokers:
        for host, port in addresses.name_servers(broker.values):
            if host not in addresses.LOOPBACK:
                yield f"{host}:{port}"


def _set_on(broker: RocketMQPeer, keys: str) -> str:
    if broker.target.is_external:
        return f"turn on {keys} in the broker's own file, with the metadata providers that Java needs"
    return f"turn on {keys} in the BrokerCluster's spec.config (in the chart, auth.enabled)"
