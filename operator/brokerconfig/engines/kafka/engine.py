"""Kafka's side of `Engine`."""

from functools import cache
from importlib import resources

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.interface import Admin, Engine
from brokerconfig.engines.kafka import addresses, defaults, files, founding, live, logs
from brokerconfig.engines.kafka.config import catalogs, rules
from brokerconfig.engines.kafka.queues.rules import TopicRules
from brokerconfig.engines.kafka.roles import BROKER, CONTROLLER
from brokerconfig.engines.nodes import Founding, Node, Values
from brokerconfig.engines.queues import QueueRules


class Kafka:
    name = "kafka"
    roles: tuple[str, ...] = (BROKER, CONTROLLER)
    default_roles: tuple[str, ...] = (BROKER, CONTROLLER)
    versions: tuple[str, ...] = catalogs.VERSIONS
    queues: QueueRules = TopicRules()

    catalog = staticmethod(catalogs.broker_catalog)
    found = staticmethod(founding.found)
    adopt = staticmethod(founding.adopt)
    identity = staticmethod(founding.identity)
    defaults = staticmethod(defaults.defaults)
    render = staticmethod(files.render)
    read_file = staticmethod(files.read_file)
    plan_live = staticmethod(live.plan_live)
    read_log = staticmethod(logs.read_log)

    def check_roles(self, roles: frozenset[str]) -> str | None:
        missing = [role for role in self.roles if role not in roles]
        return f"no pool has the role {missing[0]}; give it to one" if missing else None

    def check(self, catalog: Catalog, node: Node, founded: Founding, values: Values, /) -> list[Finding]:
        return founding.check_membership(node, founded, values) or rules.check_broker(catalog, values)

    def cautions(self, catalog: Catalog, node: Node, values: Values) -> list[Finding]:
        found = list(rules.broker_warnings(catalog, values))
        own = (
            addresses.broker_listeners(values)
            if BROKER in node.roles
            else [addresses.controller_listener(values)]
        )
        if not addresses.plaintext_port(own, values):
            message = (
                "no listener is PLAINTEXT, so the operator can neither apply live keys nor restart safely"
            )
            found.append(Finding("", message, ("listeners", "listener.security.protocol.map")))
        return found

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
    return (resources.files(__package__) / "start.sh").read_text()


ENGINES: tuple[Engine, ...] = (Kafka(),)
