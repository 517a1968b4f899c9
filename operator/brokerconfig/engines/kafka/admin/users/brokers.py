"""What one broker says of its listeners, its authorizer, and who the operator and the brokers are to it."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic

from cryptography import x509
from kafka.protocol.admin import DescribeConfigsRequest

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin import sasl
from brokerconfig.engines.kafka.admin.describing import BROKER_RESOURCE
from brokerconfig.engines.kafka.admin.peers import Connect, KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import require_allowed
from brokerconfig.engines.kafka.admin.users import acls
from brokerconfig.engines.kafka.admin.wire import Reply
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.users.authorizer import ANONYMOUS
from brokerconfig.engines.kafka.users.authorizer_keys import BrokerKeys
from brokerconfig.engines.kafka.users.listeners import ClientListener, client_listeners
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.targets import BrokerLogin, Credentials, OAuthClient, Target, Tls
from brokerconfig.engines.token_claims import claims_of
from brokerconfig.engines.users import ClientSettings

_OFFER_REMEMBERED_FOR = 180.0


@dataclass(frozen=True, slots=True)
class BrokerView:
    keys: BrokerKeys
    listeners: Sequence[ClientListener]
    has_authorizer: bool
    operator: frozenset[str]
    """The names that the operator may go by. A broker can map a certificate's subject to a part of it."""
    brokers: frozenset[str]
    """The names that the nodes may go by among themselves. A SASL login is a secret, and is missing."""
    are_brokers_anonymous: bool
    """On every listener that they use."""

    @property
    def brokers_use_scram(self) -> bool:
        mechanism = str(self.keys.shown.get("sasl.mechanism.inter.broker.protocol"))
        is_taken = any(own.is_for_brokers and mechanism in own.mechanisms for own in self.listeners)
        return is_taken and mechanism.startswith("SCRAM")

    def way_in(self, peer: KafkaPeer, clients: ClientSettings, tls: Tls | None) -> Endpoint:
        """A listener on which to try a user's login. If the users have TLS, so has the trial."""
        usable = [
            listener
            for listener in self.listeners
            if clients.mechanism in listener.mechanisms and clients.has_tls <= listener.has_tls <= bool(tls)
        ]
        if not usable:
            raise UnreachableError("the operator can speak to no listener that takes SCRAM")
        listener = max(usable, key=lambda listener: (listener.is_ours, listener.has_tls))
        own = replace(peer.connection.endpoint, credentials=Credentials(tls if listener.has_tls else None))
        return _without_login(own, listener.address) if peer.is_external else replace(own, port=listener.port)


class BrokerReader:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._offers: dict[Endpoint, tuple[float, Sequence[str]]] = {}

    async def read(self, peer: KafkaPeer, target: Target, for_clients: HostPort | None) -> BrokerView:
        """`for_clients` is asked for its mechanisms if the broker hides its keys."""
        connection, endpoint = peer.connection, peer.connection.endpoint
        has_authorizer = await acls.has_authorizer(connection)
        keys = replace(await _read_keys(peer), declared=target.configs)
        dialled = HostPort(endpoint.host, endpoint.port)
        found = client_listeners(peer.node, keys.shown, dialled, peer.is_external)
        if not found or (peer.is_external and not any(listener.is_ours for listener in found)):
            unnamed = await self._unnamed(endpoint, for_clients)
            # Behind a proxy, what a broker says of its listeners is of no use to a client.
            found = [unnamed] if unnamed.mechanisms or not found else found
        own = next((listener.name for listener in found if listener.is_ours), "")
        between = _between_nodes(keys.shown)
        anonymous = [name for name in between if _is_anonymous(name, keys.shown)]
        brokers = {ANONYMOUS} if anonymous else set()
        by_certificate = any(addresses.protocol_of(name, keys.shown) == addresses.SSL for name in between)
        if (by_certificate or not between) and (served := connection.served_certificate()):
            brokers.update(_names_of(x509.load_der_x509_certificate(served), keys.shown))
        operator = await operator_names(endpoint, own, keys.shown)
        return BrokerView(
            keys, found, has_authorizer, frozenset(operator), frozenset(brokers), anonymous == between != []
        )

    async def _unnamed(self, own: Endpoint, for_clients: HostPort | None) -> ClientListener:
        dialled, has_tls = HostPort(own.host, own.port), bool(own.credentials.tls)
        if for_clients and own.allowed:
            with contextlib.suppress(UnreachableError):
                offered = await self._offer(_without_login(own, for_clients))
                return ClientListener("", for_clients.port, for_clients, has_tls, tuple(offered))
        offered = await self._offer(_without_login(own)) if own.credentials.login else ()
        return ClientListener("", own.port, dialled, has_tls, tuple(offered), is_ours=True)

    async def _offer(self, endpoint: Endpoint) -> Sequence[str]:
        """Remembered, since the broker logs each such question as a failed login."""
        oldest = monotonic() - _OFFER_REMEMBERED_FOR
        self._offers = {key: known for key, known in self._offers.items() if known[0] > oldest}
        if endpoint not in self._offers:
            async with self._connect(endpoint).before_login() as exchange:
                self._offers[endpoint] = monotonic(), await sasl.offered_mechanisms(exchange)
        return self._offers[endpoint][1]


def _without_login(own: Endpoint, address: HostPort | None = None) -> Endpoint:
    """The allow-list of an external cluster holds for `address` too."""
    bare = replace(own, credentials=Credentials(own.credentials.tls, None, own.credentials.fixes))
    return replace(bare, host=address.host, port=address.port, server_name=address.host) if address else bare


async def _read_keys(peer: KafkaPeer) -> BrokerKeys:
    def digest(reply: Reply) -> BrokerKeys:
        (result,) = reply.results
        require_allowed(result, "DescribeConfigs", "it does not tell its keys: ")
        shown = {entry.name: entry.value for entry in result.configs if entry.value is not None}
        hidden = {entry.name for entry in result.configs if entry.value is None and entry.is_sensitive}
        # A service that shows only some keys may have any value for the others.
        return BrokerKeys(shown, hidden) if "listeners" in shown else BrokerKeys({})

    try:
        resources = [(BROKER_RESOURCE, str(peer.node.id), None)]
        return await peer.connection.poll("security", digest, DescribeConfigsRequest, resources=resources)
    except UnsupportedError:
        if not peer.is_external:
            raise
        return BrokerKeys({})


def _between_nodes(keys: Values) -> list[str]:
    controllers = addresses.items(keys.get("controller.listener.names"))[:1]
    others = [*controllers, *addresses.items(keys.get("control.plane.listener.name"))]
    return [addresses.inter_broker_name(keys), *map(str.upper, others)] if keys else []


def _is_anonymous(listener: str, keys: Values) -> bool:
    protocol = addresses.protocol_of(listener, keys)
    asks_for_certificate = addresses.of_listener(listener, "ssl.client.auth", keys) != "none"
    return protocol == addresses.PLAINTEXT or (protocol == addresses.SSL and not asks_for_certificate)


async def operator_names(endpoint: Endpoint, listener: str, keys: Values) -> Collection[str]:
    login, tls = await sasl.prepare(endpoint), endpoint.credentials.tls
    if isinstance(login, BrokerLogin):
        return [login.username]
    if login:
        claim = str(addresses.of_listener(listener, "sasl.oauthbearer.sub.claim.name", keys) or "sub")
        if subject := claims_of(login.token).get(claim):
            return [str(subject)]
        return [login.login.source.id] if isinstance(login.login.source, OAuthClient) else []
    if tls and tls.identity and not (listener and _is_anonymous(listener, keys)):
        return list(_names_of(x509.load_pem_x509_certificates(tls.identity)[0], keys))
    return [ANONYMOUS]


def _names_of(certificate: x509.Certificate, keys: Values) -> Iterator[str]:
    yield certificate.subject.rfc4514_string()
    rules = [value for key, value in keys.items() if key.endswith("ssl.principal.mapping.rules")]
    if set(rules) != {"DEFAULT"}:
        for part in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME):
            yield from (str(part.value), str(part.value).lower(), str(part.value).upper())
