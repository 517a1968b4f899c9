"""A broker that advertises a port of its own pod on which nothing listens."""

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.conftest import kafka, shared_cluster  # noqa: F401
from tests.e2e.kafka.test_reachability import assert_rolled_back_alone


def test_it_is_rolled_back_before_it_leads(kafka):  # noqa: F811
    assert_rolled_back_alone(kafka, "$(POD_FQDN):9094", "where nothing listens")
