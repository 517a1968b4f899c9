import re

import pytest

from tests.e2e.contract import Contract


@pytest.fixture
def cluster(kafka):
    return kafka


class TestKafka(Contract):
    typo = ("num.io.thread", "num.io.threads")
    number_key = "log.retention.hours"
    live_edit = {"max.connections.per.ip": 5000}
    restart_edit = ("auto.create.topics.enable", False, "true -> false")
    crashing_edit = ("replica.selector.class", "no.Such", "ClassNotFoundException: no.Such")

    def before_the_roll(self, cluster):
        leader = cluster.active_controller()

        def active_controller_goes_last_and_leaders_return(restarted):
            assert restarted[-1] == f"orders-{leader}"
            described = cluster.tools.run("kafka-topics", "--describe", "--topic=payments")
            partitions = re.findall(r"Leader: (\d+)\s+Replicas: (\d+)", described)
            assert len(partitions) == 3
            assert all(leader == preferred for leader, preferred in partitions)

        return active_controller_goes_last_and_leaders_return
