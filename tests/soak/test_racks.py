"""A roll by rack of six real brokers in three racks, under a producer."""

import pytest
import yaml

from devtools import REPO
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, fresh_idle_time, kafka_namespace

VALUES = yaml.safe_load((REPO / "dev/devtools/bench/racks.values.yaml").read_text())
PODS = [f"orders-{rack}-{ordinal}" for rack in "abc" for ordinal in range(2)]


def steps_taken(kafka):
    """A step lasts until each of its brokers is back."""
    events = kafka.namespace.get("events", "--field-selector=involvedObject.kind=BrokerCluster")["items"]
    steps, away = [], set()
    for event in sorted(events, key=lambda one: int(one["metadata"]["resourceVersion"])):
        pod = event["message"].split()[0]
        if event["reason"] == "Restarting":
            if not away:
                steps.append([])
            steps[-1].append(pod)
            away.add(pod)
        elif event["reason"] == "Restarted":
            away.discard(pod)
    return steps


@pytest.mark.timeout(1800)
def test_six_brokers_in_three_racks_roll_in_four_steps_and_lose_nothing(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "racks") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.tools.run("kafka-topics", "--create", "--topic=payments", "--partitions=6")
        kafka.traffic.start()
        idle = fresh_idle_time()

        with kafka.watching_restarts() as restarted:
            kafka.configure({IDLE_KEY: idle})

        steps = steps_taken(kafka)
        assert sorted(restarted) == PODS
        assert (len(steps[0]), sorted(map(len, steps))) == (1, [1, 1, 2, 2]), steps
        assert all(len({pod.rpartition("-")[0] for pod in step}) == 1 for step in steps), steps
        assert kafka.running_values(IDLE_KEY) == [str(idle)] * 6
        kafka.assert_nothing_lost()
