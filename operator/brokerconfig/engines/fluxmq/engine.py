"""FluxMQ's side of `Engine`."""

from collections.abc import Mapping, Sequence

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.fluxmq import bootstrapping, defaults, files, logs, offline_messages
from brokerconfig.engines.fluxmq.config import catalogs, families, rules
from brokerconfig.engines.fluxmq.live import plan_live
from brokerconfig.engines.fluxmq.peering import advertised, check_mixed, check_peers
from brokerconfig.engines.fluxmq.queues.rules import FluxQueueRules
from brokerconfig.engines.fluxmq.safety import roll_obstacle
from brokerconfig.engines.interface import (
    Admin,
    Adoption,
    Engine,
    LiveKeys,
    Peering,
    Reloads,
    Retention,
    Roles,
)
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import QueueAdmin, QueueRules


def _files_to_reload(report: Report) -> Values:
    """Leaves out certificates, which FluxMQ reads only at its start."""
    return {
        name: path
        for name, path in report.effective.items()
        if name.startswith(families.PRINCIPALS) and name.endswith("_secret_file")
    }


def _tls_ports(report: Report) -> Mapping[str, int]:
    running = report.effective
    listeners = (key.removesuffix(".cert_file") for key in running if key.endswith(".cert_file"))
    ports = {name: str(running.get(f"{name}.addr", "")).rpartition(":")[2] for name in listeners}
    return {
        name: int(port) for name, port in ports.items() if port.isdigit() and running[f"{name}.cert_file"]
    }


class FluxMQ(Engine):
    name = "fluxmq"
    versions: tuple[str, ...] = catalogs.VERSIONS
    file_suffix = "yaml"
    roles = Roles(names=("broker",), default=("broker",))
    live = LiveKeys(plan_live, by_file=True)
    adoption = Adoption(bootstrapping.adopt, reports_keys=False)
    retention = Retention(offline_messages.discards)
    peering = Peering(advertised, check_peers, check_mixed)
    mechanisms = ()
    admin_has_tls = False
    queues: QueueRules = FluxQueueRules()
    reloads: Reloads | None = Reloads(_files_to_reload, _tls_ports)

    catalog = staticmethod(catalogs.broker_catalog)
    bootstrap = staticmethod(bootstrapping.create)
    identity = staticmethod(bootstrapping.identity)
    defaults = staticmethod(defaults.defaults)
    render = staticmethod(files.render)
    read_file = staticmethod(files.read_file)
    read_log = staticmethod(logs.read_log)
    roll_obstacle = staticmethod(roll_obstacle)

    def check(self, catalog: Catalog, node: Node, bootstrap: Bootstrap, values: Values, /) -> list[Finding]:
        return bootstrapping.check_membership(node, bootstrap, values) or rules.check(catalog, values)

    def cautions(
        self, catalog: Catalog, node: Node, values: Values, admin: AdminAccess, nodes: Sequence[Node]
    ) -> list[Finding]:
        found = list(rules.cautions(catalog, values))
        if admin.tls or admin.auth:
            found.append(
                Finding("spec.admin", "FluxMQ's admin port has neither TLS nor a login; remove them")
            )
        if len(bootstrapping.hosts(values)) == 2:
            found.append(Finding("spec.pools", "two nodes lose their quorum at every restart; run three"))
        return found

    def admin(self) -> Admin:
        from brokerconfig.engines.fluxmq.admin.session import FluxAdmin

        return FluxAdmin()

    def queue_admin(self) -> QueueAdmin:
        from brokerconfig.engines.fluxmq.admin.queues.session import FluxQueueAdmin

        return FluxQueueAdmin()


ENGINES: tuple[Engine, ...] = (FluxMQ(),)
