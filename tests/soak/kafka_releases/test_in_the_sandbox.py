"""The end-to-end tests of the shared Kafka cluster, on the oldest and the newest release that has a catalog.

The tools and the producer stay those of the chart's default release.
"""

# ruff: noqa: F401, F403, F811
import pytest

from devtools.sandbox.images import kafka as kafka_image
from tests.e2e.conftest import sandbox
from tests.e2e.kafka.conftest import VALUES, cluster_under_a_producer, kafka
from tests.e2e.kafka.test_contract import *
from tests.e2e.kafka.test_discards import *
from tests.e2e.kafka.test_examples import *
from tests.e2e.kafka.test_live_keys import *
from tests.e2e.kafka.test_live_trials import *
from tests.e2e.kafka.test_logging import *
from tests.e2e.kafka.test_reachability import *
from tests.e2e.kafka.test_rolls import *
from tests.e2e.kafka.test_tenants import *
from tests.soak.kafka_releases.releases import OLDEST_AND_NEWEST
from tests.soak.test_approval_and_windows import (
    test_a_pod_that_dies_while_approval_is_awaited_starts_on_its_last_good_file,
    test_a_restart_waits_for_its_window,
)


@pytest.fixture(scope="module", params=OLDEST_AND_NEWEST)
def shared_cluster(sandbox, request):
    release = request.param
    sandbox.load(kafka_image.image(release))
    values = {**VALUES, "image": {"tag": release}}
    with cluster_under_a_producer(sandbox, values, "-" + release.replace(".", "-")) as cluster:
        for broker in cluster.brokers:
            jars = cluster.kubectl("exec", broker, "--", "ls", "/opt/kafka/libs").stdout.split()
            assert f"kafka_2.13-{release}.jar" in jars
        yield cluster
