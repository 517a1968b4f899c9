import contextlib
from collections.abc import Iterator

import pytest

from devtools import REPO
from devtools.apiserver import ApiServer, with_our_crds
from tests.apiserver.engines.secured_kafka import running_secured_kafka
from tests.apiserver.external.attached import HOME, TEAM, Attached
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import HOST


@pytest.fixture(scope="session")
def api_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ApiServer]:
    """One API server for the whole run. Tests keep apart by namespace."""
    with with_our_crds(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The tests of one folder share their brokers, so they stay in one process."""
    here = REPO / "tests/apiserver"
    for item in items:
        if item.path.is_relative_to(here):
            item.add_marker(pytest.mark.xdist_group(item.path.relative_to(here).parts[0]))


@pytest.fixture(scope="session")
def secured_kafka(tmp_path_factory):
    """A test puts back what it changes on this broker."""
    with running_secured_kafka(tmp_path_factory.mktemp("secured")) as ports:
        yield ports


@pytest.fixture(scope="session")
def external_operator(api_server):
    """The operator of the BrokerClusters that `attached` makes."""
    values = {"watchNamespaces": [HOME, TEAM], "externalHosts": [HOST, "*.test.invalid"]}
    with operator_process(api_server, values=values) as replica:
        yield replica


@pytest.fixture
def attached(api_server, external_operator):
    with contextlib.closing(Attached(api_server)) as found:
        yield found
