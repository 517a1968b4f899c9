from unittest.mock import AsyncMock

import pytest

from brokerconfig.engines.fluxmq.admin.queues.writing import Writer
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import QueueChange
from brokerconfig.engines.targets import Target
from tests.unit.engines.fluxmq.specs import FSYNC, RAFT

NODES = [Node(f"n{n}", "shop", "main", n, n, ("broker",), "") for n in range(3)]


async def replicates(change, wanted, queues):
    client = AsyncMock(**{"call.return_value": {}})
    targets = {node.name: Target(node, "", None, (RAFT, RAFT | wanted)) for node in NODES}
    reports = dict.fromkeys(targets, Report("id", "marker", RAFT, RAFT, queues=queues))
    await Writer(client, targets, reports, NODES).make(change)
    return any("replication" in call.args[2].get("config", {}) for call in client.call.call_args_list)


@pytest.mark.parametrize(("wanted", "at_once"), [({}, True), (FSYNC, False)])
async def test_a_new_queue_is_not_replicated_while_it_would_come_to_inherit_fsync(wanted, at_once):
    change = QueueChange("audit", create=True, replicas=3, values={keys.DURABILITY: "buffered"})
    assert await replicates(change, wanted, {}) == at_once


@pytest.mark.parametrize("stored", ["", "buffered"])
async def test_it_is_replicated_once_its_own_durability_is_stored(stored):
    queues = {"audit": {keys.DURABILITY: stored, keys.REPLICATED: False}}
    assert await replicates(QueueChange("audit", replicas=3), FSYNC, queues) == bool(stored)
