"""BrokerUsers on brokers that are plain processes. These tests need no sandbox."""

from tests.apiserver.conftest import api_server, attached, external_operator  # noqa: F401
from tests.apiserver.users.conftest import closed, operator  # noqa: F401
