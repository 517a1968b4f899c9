"""The tests that run Kafka on loopback, on other releases. Each run reads its release once, at import."""

import os
import subprocess
import sys

import pytest

from devtools import REPO
from tests.soak.kafka_releases.releases import OLDEST_AND_NEWEST

TESTS = (
    "tests/soak/kafka_releases/test_admin.py",
    "tests/apiserver/engines/test_kafka_batch_sizes.py",
    "tests/apiserver/engines/test_kafka_credentials.py",
    "tests/apiserver/queues/test_discards.py",
    "tests/apiserver/queues/test_named_queues.py",
    "tests/apiserver/queues/test_patterns.py",
    "tests/apiserver/queues/test_replicas.py",
)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("release", OLDEST_AND_NEWEST)
def test_the_admin_client_and_the_queue_reconciler(release):
    environment = os.environ | {"BROKERCONFIG_TEST_KAFKA": release}

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--fail-on-skip", *TESTS], cwd=REPO, env=environment
    )

    assert done.returncode == 0
