import pytest

from tests.apiserver.users.authorized_kafka import authorized_kafka


@pytest.fixture(scope="session")
def operator(external_operator):
    return external_operator


@pytest.fixture(scope="session")
def closed(tmp_path_factory):
    with authorized_kafka(tmp_path_factory.mktemp("closed")) as kafka:
        yield kafka
