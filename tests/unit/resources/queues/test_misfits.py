"""No broker is restarted onto keys with which it could not hold a declared queue."""

import pytest

from tests.unit.brokers.passes import Passes, said
from tests.unit.resources.queues.builders import manifest
from tests.unit.specs import cluster

SYSTEM = {
    "remote.log.storage.system.enable": True,
    "remote.log.storage.manager.class.name": "org.example.Remote",
    "remote.log.metadata.manager.listener.name": "PLAINTEXT",
}
TIERED = {"remote.storage.enable": True}
EXISTS = {"status": {"owner": "shop/history", "partitions": 1, "replicas": 3}}


def edit(before, after, policy):
    passes = Passes(cluster(before)).boot()
    passes.manifest = cluster(after)
    question = passes.run(policies=[policy]).question
    return passes.run(policies=[policy], losses=[(question, ())])


@pytest.mark.parametrize(
    "policy",
    [
        manifest("history", meta=EXISTS, config=TIERED),
        manifest("history", meta={"status": {"matchedQueues": 2}}, match="*", config=TIERED),
    ],
)
def test_tiered_storage_is_not_turned_off_under_a_tiered_topic(policy):
    planned = edit(SYSTEM, {}, policy)
    assert not planned.actions.to_evict
    assert said(planned)[0].startswith("InvalidConfig: the new keys do not go with QueuePolicy shop/history")


@pytest.mark.parametrize(
    ("before", "after", "policy"),
    [
        (SYSTEM, {}, manifest("history", meta=EXISTS)),
        (SYSTEM, {}, manifest("history", config=TIERED)),
        ({}, SYSTEM, manifest("history", meta=EXISTS, config=TIERED)),
        ({}, {"default.replication.factor": 2}, manifest("history", meta=EXISTS, config=TIERED)),
    ],
)
def test_a_roll_that_harms_no_queue_goes_on(before, after, policy):
    assert edit(before, after, policy).actions.to_evict
