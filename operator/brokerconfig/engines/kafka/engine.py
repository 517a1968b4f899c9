"""Kafka's side of `Engine`."""

import re
from collections.abc import Sequence
from pathlib import Path

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.client_config import ClientConfig
from brokerconfig.engines.clients import QuotaAdmin, QuotaEntity
from brokerconfig.engines.discovery import Attaching, Member
from brokerconfig.engines.features import Features
from brokerconfig.engines.groups import GroupAdmin
from brokerconfig.engines.interface import (
    Admin,
    Adoption,
    Engine,
    LiveKeys,
    NodeLogin,
    Peering,
    Reloads,
    Retention,
    Roles,
)
from brokerconfig.engines.kafka import (
    BROKER,
    CONTROLLER,
    bootstrapping,
    defaults,
    files,
    live,
    logs,
    retention,
    safety,
)
from brokerconfig.engines.kafka.config import addresses, catalogs, listener_rules, rules, secrets, traits
from brokerconfig.engines.kafka.features import FEATURES
from brokerconfig.engines.kafka.live.limits import check_live
from brokerconfig.engines.kafka.queues.reassignment import MOVING
from brokerconfig.engines.kafka.queues.rules import KafkaTopicRules
from brokerconfig.engines.kafka.quorum import KRaftQuorum
from brokerconfig.engines.kafka.strimzi import Strimzi
from brokerconfig.engines.kafka.users.rules import KafkaUserRules
from brokerconfig.engines.moves import Moving
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.other_operators import OtherOperator
from brokerconfig.engines.queues import QueueAdmin, QueueRules
from brokerconfig.engines.quorums import QuorumRules
from brokerconfig.engines.users import UserAdmin, UserRules


def member_named(name: str) -> Member | None:
    return Member(name, int(name), (BROKER,)) if re.fullmatch(r"0|[1-9][0-9]{0,9}", name) else None


def _read_client_config(file: Path | None) -> ClientConfig:
    from brokerconfig.engines.kafka.client_properties.reading import read_client_config

    return read_client_config(file)


class Kafka(Engine):
    name = "kafka"
    versions: tuple[str, ...] = catalogs.VERSIONS
    file_suffix = "properties"
    roles = Roles(names=(BROKER, CONTROLLER), default=(BROKER, CONTROLLER), required=(BROKER, CONTROLLER))
    live = LiveKeys(live.plan_live, error_pattern=traits.LIVE_ERROR, check=check_live)
    adoption = Adoption(bootstrapping.adopt, bootstrapping.restore, hides_only_set_keys=True)
    retention = Retention(retention.of_broker, retention.UNLIMITED, (retention.OFFSETS_AGE,))
    peering = Peering(addresses.advertised, check_mixed=listener_rules.check_mixed)
    queues: QueueRules = KafkaTopicRules()
    users: UserRules | None = KafkaUserRules()
    node_login: NodeLogin | None = NodeLogin(
        "jaas.conf",
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        'username="$username" password="$password" user_$username="$password";',
        listener_rules.check_lock_out,
    )
    quorum: QuorumRules | None = KRaftQuorum()
    reloads: Reloads | None = Reloads(secrets.store_locations, secrets.tls_ports)
    features: Features | None = FEATURES
    attaching: Attaching | None = Attaching(
        addresses.BROKER_PORT,
        member_named,
        ("0", "1", "2"),
        catalogs.EXTERNAL_VERSIONS,
        read_client_config=_read_client_config,
    )
    mechanisms = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
    other_operator: OtherOperator | None = Strimzi()
    rack_key = "broker.rack"
    moving: Moving | None = MOVING

    catalog = staticmethod(catalogs.broker_catalog)
    bootstrap = staticmethod(bootstrapping.create)
    identity = staticmethod(bootstrapping.identity)
    fit_identity = staticmethod(bootstrapping.with_quorum_port)
    defaults = staticmethod(defaults.defaults)
    fit_to_node = staticmethod(bootstrapping.without_unused_controller_listener)
    render = staticmethod(files.render)
    read_file = staticmethod(files.read_file)
    secret_reference = staticmethod(secrets.reference)
    read_log = staticmethod(logs.read_log)
    roll_obstacle = staticmethod(safety.roll_obstacle)

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        faults = bootstrapping.check_membership(node, bootstrap, values)
        return faults or rules.check_broker(catalog, secrets.with_provider(values))

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        brokers = sum(BROKER in other.roles for other in nodes)
        found = [*rules.broker_warnings(catalog, values), *defaults.replica_warnings(values, brokers)]
        listeners = addresses.admin_listeners(node.roles, values)
        if not addresses.speakable(listeners, values, tls=bool(admin.tls), login=bool(admin.auth)):
            message = (
                "the operator can speak to no listener, so it can change nothing; set spec.admin.tls or auth"
            )
            found.append(finding(message, "listeners", "listener.security.protocol.map"))
        return found

    def quota_catalog(self, client: QuotaEntity) -> Catalog:
        return catalogs.quota_catalog(client.is_address, all(name is None for _, name in client.parts))

    def admin(self) -> Admin:
        from brokerconfig.engines.kafka.admin.session import KafkaAdmin

        return KafkaAdmin()

    def queue_admin(self) -> QueueAdmin:
        from brokerconfig.engines.kafka.admin.queues.session import KafkaTopicAdmin

        return KafkaTopicAdmin()

    def group_admin(self) -> GroupAdmin:
        from brokerconfig.engines.kafka.admin.groups import KafkaGroupAdmin

        return KafkaGroupAdmin()

    def quota_admin(self) -> QuotaAdmin:
        from brokerconfig.engines.kafka.admin.quotas import KafkaQuotaAdmin

        return KafkaQuotaAdmin()

    def user_admin(self) -> UserAdmin:
        from brokerconfig.engines.kafka.admin.users.session import KafkaUserAdmin

        return KafkaUserAdmin()


ENGINES: tuple[Engine, ...] = (Kafka(),)
