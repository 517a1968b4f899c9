import pytest

from tests.apiserver.users.authorized_kafka import OPEN, authorized_kafka


@pytest.fixture(scope="session")
def operator(external_operator):
    return external_operator


@pytest.fixture(scope="session")
def closed(tmp_path_factory):
    with authorized_kafka(tmp_path_factory.mktemp("closed-kafka")) as kafka:
        yield kafka


@pytest.fixture(scope="session")
def open_kafka(tmp_path_factory):
    """Every client may use a resource that has no ACL, so a test gives none to `*` or to the cluster."""
    with authorized_kafka(tmp_path_factory.mktemp("open-kafka"), config={OPEN: True}) as kafka:
        yield kafka
