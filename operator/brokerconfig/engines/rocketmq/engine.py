"""RocketMQ's side of `Engine`."""

from collections.abc import Sequence
from datetime import timedelta

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.closing import Closing
from brokerconfig.engines.discovery import Attaching
from brokerconfig.engines.groups import GroupAdmin
from brokerconfig.engines.interface import (
    Admin,
    Adoption,
    Engine,
    LiveKeys,
    NodeLogin,
    Peering,
    Retention,
    Roles,
)
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import QueueAdmin
from brokerconfig.engines.rocketmq import (
    addresses,
    attaching,
    bootstrapping,
    cautions,
    defaults,
    files,
    live,
    logs,
)
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, READ
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST, Flavour
from brokerconfig.engines.rocketmq.node_login import NODE_LOGIN
from brokerconfig.engines.rocketmq.queues.rules import RocketMQTopicRules
from brokerconfig.engines.rocketmq.retention import UNLIMITED, discards
from brokerconfig.engines.rocketmq.roles import (
    BROKER,
    NAME_SERVER,
    ROLES,
    check_pool,
    is_external,
    is_lasting_master,
    role_of,
    turns_away,
)
from brokerconfig.engines.rocketmq.safety import ROUTES_SPREAD, roll_obstacle, usual_rank
from brokerconfig.engines.rocketmq.users.rules import RocketMQUserRules
from brokerconfig.engines.users import UserAdmin, UserRules


class RocketMQ(Engine):
    roles = Roles(
        names=ROLES,
        default=(BROKER,),
        required=(BROKER,),
        stateless=(NAME_SERVER,),
        has_groups=True,
        check_pool=check_pool,
        turns_away=turns_away,
        usual_rank=usual_rank,
    )
    adoption = Adoption(bootstrapping.adopt)
    retention = Retention(discards, UNLIMITED)
    peering = Peering(addresses.advertised)
    closing: Closing | None = Closing({PERMISSION: READ}, timedelta(seconds=ROUTES_SPREAD), is_lasting_master)
    node_login: NodeLogin | None = NODE_LOGIN
    attaching: Attaching | None = attaching.ATTACHING
    users: UserRules | None = RocketMQUserRules()

    bootstrap = staticmethod(bootstrapping.create)
    identity = staticmethod(bootstrapping.identity)
    read_log = staticmethod(logs.read_log)
    roll_obstacle = staticmethod(roll_obstacle)

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self.name = flavour.name
        self.file_suffix = flavour.suffix
        self.versions = flavour.versions
        self.live = LiveKeys(live.plan_live, error_pattern=flavour.live_error)
        self.queues = RocketMQTopicRules(flavour)

    def catalog(self, version: str) -> Catalog:
        return self._flavour.catalog(version)

    def defaults(self, node: Node, bootstrap: Bootstrap, declared: Values) -> Values:
        return defaults.defaults(self._flavour, node, bootstrap, declared)

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        role = role_of(node)
        if is_external(node):
            faults = list(attaching.check_readable(self._flavour, catalog, values))
        else:
            faults = [
                *bootstrapping.check_membership(node, bootstrap, values),
                *files.check_room(self._flavour.of_role(role), role, values),
            ]
        faults += [*self._flavour.check(catalog, values), *live.check_log_filter(catalog, values)]
        named = {key for fault in faults for key in fault.keys}
        return [
            *faults,
            *(fault for fault in self._flavour.outages(catalog, values) if fault.keys[0] not in named),
        ]

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        moved = list(cautions.about_the_port(role_of(node), values))
        if role_of(node) != BROKER:
            return moved
        return [
            *moved,
            *self._flavour.warnings(catalog, values),
            *cautions.about_name_servers(values, nodes),
            *cautions.about_the_group(node, values, nodes),
            *cautions.about_access(values, admin),
        ]

    def render(self, values: Values, marker: str, bootstrap: Bootstrap) -> str:
        return files.render(self._flavour, values, marker, bootstrap)

    def read_file(self, catalog: Catalog, text: str) -> Report | None:
        return files.read_file(self._flavour, catalog, text)

    def admin(self) -> Admin:
        from brokerconfig.engines.rocketmq.admin.session import RocketMQAdmin

        return RocketMQAdmin(self._flavour)

    def queue_admin(self) -> QueueAdmin:
        from brokerconfig.engines.rocketmq.admin.queues.session import RocketMQTopicAdmin

        return RocketMQTopicAdmin(self._flavour)

    def user_admin(self) -> UserAdmin:
        from brokerconfig.engines.rocketmq.admin.users.session import RocketMQUserAdmin

        return RocketMQUserAdmin(self._flavour)

    def group_admin(self) -> GroupAdmin:
        from brokerconfig.engines.rocketmq.admin.users.groups import RocketMQGroupAdmin

        return RocketMQGroupAdmin(self._flavour)


ENGINES: tuple[Engine, ...] = (RocketMQ(JAVA), RocketMQ(RUST))
