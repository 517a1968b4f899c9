from brokerconfig.engines.kafka.admin.session import KafkaAdmin
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.targets import Target
from devtools.bench import stand_in

KEY = "num.io.threads"


async def test_the_operators_client_reads_judges_and_alters_a_stand_in():
    node = Node("orders-0", "shop", "main", 0, 0, ("broker", "controller"), "orders-0.orders")
    file = "# cluster-id=abc\nnode.id=0\nbrokerconfig.revision.first=1\n"
    nodes, admin = {"127.0.0.1": stand_in.Node(stand_in.Cluster({KEY: "8"}), file)}, KafkaAdmin()

    async with await stand_in.serve(nodes, "127.0.0.1", 0) as server:
        targets = [Target(node, "127.0.0.1", server.sockets[0].getsockname()[1], ({},))]
        before = (await admin.read(targets, broker_catalog("4.3"), "abc"))["orders-0"]
        healths = [await admin.health([node], uncached) for uncached in (False, True)]
        unreached = await admin.check_followers(node, [])
        refusals = await admin.alter([ConfigChange(ALL_BROKERS, KEY, 9)], [node])
        after = (await admin.read(targets, broker_catalog("4.3"), "abc"))["orders-0"]
        await admin.close()

    assert (before.marker, before.effective[KEY], refusals, after.dynamic_defaults) == (
        "first",
        8,
        [],
        {KEY: 9},
    )
    assert [health.members["orders-0"].state for health in healths] == [HealthState.SERVING] * 2
    assert unreached is None
