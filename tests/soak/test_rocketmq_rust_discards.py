from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.discards import DiscardContract
from tests.e2e.rocketmq.test_rust import shared  # noqa: F401


class TestDiscards(DiscardContract):
    """Its retention is a restart key."""
