"""The import of users, on Apache's RocketMQ. On loopback, with no root."""

# ruff: noqa: F401
import pytest

from tests.apiserver.conftest import api_server, attached, external_operator
from tests.apiserver.external.rocketmqs import JAVA
from tests.apiserver.users.test_import_rocketmq_users import (
    test_an_applied_import_changes_no_user_acl_or_group,
)


@pytest.fixture
def engine():
    return JAVA
