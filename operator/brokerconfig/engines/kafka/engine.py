"""Kafka's side of `Engine`."""

from collections.abc import Sequence
from functools import cache
from importlib import resources

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.interface import Admin, Engine
from brokerconfig.engines.kafka import (
    addresses,
    bootstrapping,
    defaults,
    dns,
    files,
    live,
    logs,
    secrets,
    special_keys,
)
from brokerconfig.engines.kafka.config import catalogs, limits, listener_changes, quotas, rules, traits
from brokerconfig.engines.kafka.defaults import beyond_the_brokers, no_spare_replica
from brokerconfig.engines.kafka.discards import keys as discard_keys
from brokerconfig.engines.kafka.queues.rules import KafkaTopicRules
from brokerconfig.engines.kafka.roles import BROKER, CONTROLLER
from brokerconfig.engines.live import LiveGoal, LivePlan
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.queues import QueueRules
from brokerconfig.engines.start_checks import with_start_checks


class Kafka(Engine):
    name = "kafka"
    roles: tuple[str, ...] = (BROKER, CONTROLLER)
    default_roles: tuple[str, ...] = (BROKER, CONTROLLER)
    versions: tuple[str, ...] = catalogs.VERSIONS
    queues: QueueRules = KafkaTopicRules()
    unlimited_retention = discard_keys.UNLIMITED
    rack_key = "broker.rack"
    live_error = traits.LIVE_ERROR
    hides_only_set_keys = True

    catalog = staticmethod(catalogs.broker_catalog)
    check_live = staticmethod(limits.check_live)
    bootstrap = staticmethod(bootstrapping.create)
    adopt = staticmethod(bootstrapping.adopt)
    restore = staticmethod(bootstrapping.restore)
    identity = staticmethod(bootstrapping.identity)
    fit_to_node = staticmethod(bootstrapping.without_unused_controller_listener)
    defaults = staticmethod(defaults.defaults)
    discards = staticmethod(discard_keys.of_broker)
    advertised = staticmethod(addresses.advertised)
    check_mixed = staticmethod(listener_changes.check_mixed)
    render = staticmethod(files.render)
    read_file = staticmethod(files.read_file)
    files_to_reload = staticmethod(secrets.store_locations)
    tls_ports = staticmethod(secrets.tls_ports)
    secret_reference = staticmethod(secrets.reference)
    read_log = staticmethod(logs.read_log)

    def check_roles(self, roles: frozenset[str]) -> str | None:
        missing = [role for role in self.roles if role not in roles]
        return f"no pool has the role {missing[0]}; give it to one" if missing else None

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        faults = bootstrapping.check_membership(node, bootstrap, values)
        return faults or rules.check_broker(catalog, secrets.with_provider(values))

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        brokers = sum(BROKER in other.roles for other in nodes)
        found = [*rules.broker_warnings(catalog, values), *beyond_the_brokers(values, brokers)]
        found += no_spare_replica(values, brokers)
        listeners = addresses.admin_listeners(node.roles, values)
        if not addresses.speakable(listeners, values, tls=bool(admin.tls), login=bool(admin.auth)):
            message = (
                "the operator can speak to no listener, so it can change nothing; set spec.admin.tls or auth"
            )
            found.append(Finding("", message, ("listeners", "listener.security.protocol.map")))
        return found

    def plan_live(self, goal: LiveGoal) -> LivePlan:
        return special_keys.plan_with(live.plan_live, goal)

    def quota_catalog(self, client: QuotaEntity) -> Catalog:
        return quotas.quota_catalog(client.is_address, all(name is None for _, name in client.parts))

    def file_name(self, pod: str) -> str:
        return f"{pod}.properties"

    def start_script(self) -> str:
        return _start_script()

    def admin(self) -> Admin:
        # Imported here: the protocol classes are slow to build, and offline commands never need them.
        from brokerconfig.engines.kafka.admin.session import KafkaAdmin

        return KafkaAdmin()


@cache
def _start_script() -> str:
    return dns.with_functions(with_start_checks((resources.files(__package__) / "start.sh").read_text()))


ENGINES: tuple[Engine, ...] = (Kafka(),)
