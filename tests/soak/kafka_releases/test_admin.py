"""Each call of the cluster reconciler, against three brokers of BROKERCONFIG_TEST_KAFKA on loopback."""

import asyncio
import contextlib

import pytest
import yaml

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.values import same
from brokerconfig.engines.kafka.admin.quotas import KafkaQuotaAdmin
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState, Report
from brokerconfig.engines.targets import Credentials, Target
from devtools import REPO
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, VERSION, Outsider, running_brokers

CATALOG = Kafka().catalog(VERSION)
NODES = [
    Node(f"k-{id}", "shop", "main", id, id, ("broker",) if id else ("controller", "broker"), HOST)
    for id in range(3)
]
# Kafka moves classes, and their loggers with them, from one release to the next.
(LOGGER,) = yaml.safe_load((REPO / "examples/debug-for-a-while/override.yaml").read_text())["spec"]["config"]


class Cluster:
    def __init__(self, ports, admin):
        self.ports, self.admin = ports, admin

    def targets(self):
        return [
            Target(
                node,
                HOST,
                None,
                ({"listeners": f"PLAINTEXT://:{port}"},),
                Credentials(),
                volatile_keys=(LOGGER,),
            )
            for node, port in zip(NODES, self.ports, strict=True)
        ]

    async def read(self):
        reports = await self.admin.read(self.targets(), CATALOG, CLUSTER_ID)
        assert all(isinstance(report, Report) for report in reports.values()), reports
        return reports

    async def until(self, question, holds):
        """A write reaches each broker in its own time."""
        answer = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(60):
                while not holds(answer := await question()):  # noqa: ASYNC110
                    await asyncio.sleep(0.2)
                return answer
        raise AssertionError(answer)


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    with running_brokers(tmp_path_factory.mktemp("kafka")) as found:
        yield found


@pytest.fixture
async def cluster(ports):
    cluster = Cluster(ports, Kafka().admin())
    await cluster.read()
    yield cluster
    await cluster.admin.close()


async def test_a_running_broker_has_the_catalogs_defaults(cluster):
    report = (await cluster.read())["k-1"]

    unset = (
        report.effective.keys()
        - report.started.keys()
        - report.dynamic.keys()
        - report.dynamic_defaults.keys()
    )
    pairs = {
        name: (report.effective[name], CATALOG.effective(name, report.started)) for name in unset - {LOGGER}
    }

    # Kafka builds this default from a hash map, so its order varies.
    protocols = pairs.pop("listener.security.protocol.map")

    assert set(protocols[0]) == set(protocols[1])
    assert len(pairs) > 200
    assert {name: pair for name, pair in pairs.items() if not same(*pair)} == {}


async def test_each_live_key_is_taken_by_a_running_broker(cluster):
    running = (await cluster.read())["k-1"].effective
    config_changes = [
        ConfigChange(ALL_BROKERS if key.cluster_wide else "k-1", key.name, running[key.name])
        for key in CATALOG
        if key.mode is Mode.LIVE and not key.head and running.get(key.name) is not None
    ]

    def stored(reports):
        return {*reports["k-1"].dynamic, *reports["k-1"].dynamic_defaults}

    assert len(config_changes) > 40
    assert await cluster.admin.alter(config_changes, NODES) == []
    await cluster.until(
        cluster.read, lambda reports: stored(reports) >= {change.key for change in config_changes}
    )
    assert await cluster.admin.probe(NODES[1], ["message.max.bytes"]) == ""


@pytest.mark.parametrize(
    ("scope", "key", "value"),
    [
        ("k-2", "leader.replication.throttled.rate", 50 * 2**20),
        ("k-2", "follower.replication.throttled.rate", 50 * 2**20),
        ("k-2", "num.replica.fetchers", 2),
        ("k-2", "max.connections", 5000),
        (ALL_BROKERS, "num.io.threads", 16),
        (ALL_BROKERS, "log.cleaner.backoff.ms", 16_000),
        (ALL_BROKERS, "log.retention.ms", 259_200_000),
        (ALL_BROKERS, "message.max.bytes", 2**21),
    ],
)
async def test_a_new_value_is_run_and_falls_back_when_removed(cluster, scope, key, value):
    before = (await cluster.read())["k-2"].effective.get(key)

    assert await cluster.admin.alter([ConfigChange(scope, key, value)], NODES) == []
    await cluster.until(cluster.read, lambda reports: reports["k-2"].effective.get(key) == value)

    assert await cluster.admin.alter([ConfigChange(scope, key, None)], NODES) == []
    await cluster.until(cluster.read, lambda reports: reports["k-2"].effective.get(key) == before)


async def test_a_restart_key_is_refused_and_holds_up_no_live_key(cluster):
    restart = ConfigChange(ALL_BROKERS, "queued.max.requests", 400)

    (refusal,) = await cluster.admin.alter(
        [restart, ConfigChange(ALL_BROKERS, "background.threads", 12)], NODES
    )

    assert refusal.config_change == restart
    await cluster.until(
        cluster.read,
        lambda reports: (
            [report.dynamic_defaults.get("background.threads") for report in reports.values()] == [12] * 3
        ),
    )


async def test_a_log_level_and_a_quota_are_read_back(cluster):
    wanted, quotas = {"user=etl": {"producer_byte_rate": 1024}}, KafkaQuotaAdmin()
    await quotas.reach(cluster.targets(), CLUSTER_ID)

    assert await cluster.admin.alter([ConfigChange("k-2", LOGGER, "TRACE")], NODES) == []
    assert await quotas.alter(wanted) == {}

    assert [report.effective[LOGGER] == "TRACE" for report in (await cluster.read()).values()] == [
        False,
        False,
        True,
    ]
    await cluster.until(quotas.read, lambda found: found == wanted)
    await quotas.close()


async def test_the_survey_before_a_restart_finds_followers_and_a_partition_that_needs_its_broker(cluster):
    with contextlib.closing(Outsider(cluster.ports)) as outsider:
        await outsider.create("spare", on=[(1, 2, 0)])
        await outsider.create("lone", {"min.insync.replicas": "1"}, on=[(2,)])

    health = await cluster.until(
        lambda: cluster.admin.health(NODES, uncached=True),
        lambda found: [member.state for member in found.members.values()] == [HealthState.SERVING] * 3,
    )

    assert health.members["k-1"].obstacle is None
    assert "lone" in health.members["k-2"].obstacle.message
    # Only the leader's own word on its followers ends this check at once.
    await cluster.until(
        lambda: cluster.admin.check_followers(NODES[1], ["listeners"]), lambda found: found is None
    )
