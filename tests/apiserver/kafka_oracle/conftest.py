from collections.abc import Iterator

import pytest

from brokerconfig.engines.kafka.config.catalogs import VERSIONS
from tests.apiserver.kafka_oracle.oracle import Oracle, running_oracle


@pytest.fixture(scope="module", params=VERSIONS)
def oracle(request: pytest.FixtureRequest) -> Iterator[Oracle]:
    with running_oracle(request.param) as oracle:
        yield oracle
