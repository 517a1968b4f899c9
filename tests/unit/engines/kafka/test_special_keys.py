from dataclasses import replace

import pytest

from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.live import ConfigChange, LiveGoal
from brokerconfig.engines.nodes import Bootstrap

KAFKA = Kafka()
CATALOG = KAFKA.catalog("4.3")
LOGGER = "log4j.logger.kafka"
STORE_KEY = "listener.name.apps.ssl.keystore.key"
OLD, NEW = KAFKA.secret_reference("0a"), KAFKA.secret_reference("0b")
PROVIDER = frozenset({"config.providers.brokerconfig.class"})


def report(values):
    return KAFKA.read_file(CATALOG, KAFKA.render(values, "m", Bootstrap("id", (), {})))


def plan(wanted, seen, **goal):
    return KAFKA.live.plan(LiveGoal(CATALOG, {"k-0": wanted}, {}, {"k-0": seen}, **goal))


def test_our_provider_is_in_the_file_beside_the_users_but_is_not_read_back():
    values = {STORE_KEY: OLD, "config.providers": ("env",)}

    assert "config.providers=env,brokerconfig\n" in KAFKA.render(values, "m", Bootstrap("id", (), {}))
    assert report(values).started == values


@pytest.mark.parametrize(
    ("role", "hidden", "live"),
    [("broker", PROVIDER, True), ("controller", PROVIDER, False), ("broker", frozenset(), False)],
)
def test_a_key_rotates_live_only_on_a_broker_that_can_resolve_it(role, hidden, live):
    planned = plan(
        {STORE_KEY: NEW}, replace(report({STORE_KEY: OLD, "process.roles": (role,)}), hidden=hidden)
    )

    assert planned.config_changes == [ConfigChange("k-0", STORE_KEY, NEW)] * live
    assert bool(planned.needs_restart) is not live


def test_a_logger_gets_back_the_level_that_it_had():
    def at(level):
        return replace(report({}), effective={LOGGER: level})

    raised = plan({LOGGER: "DEBUG"}, at("WARN"))
    kept = plan({LOGGER: "DEBUG"}, at("DEBUG"), displaced=raised.displaced)
    removed = plan({}, at("DEBUG"), displaced=kept.displaced)
    done = plan({}, at("WARN"), displaced=removed.displaced)

    assert [planned.config_changes for planned in (raised, kept, removed, done)] == [
        [ConfigChange("k-0", LOGGER, "DEBUG")],
        [],
        [ConfigChange("k-0", LOGGER, "WARN")],
        [],
    ]
    assert done.displaced == {}


def test_a_level_that_was_only_inherited_from_ours_is_not_what_a_logger_goes_back_to():
    root = "log4j.logger.root"
    seen = replace(report({}), effective={root: "DEBUG", LOGGER: "DEBUG"})

    planned = plan({root: "DEBUG", LOGGER: "TRACE"}, seen, displaced={("k-0", root): "INFO"})

    assert planned.displaced["k-0", LOGGER] == "INFO"
