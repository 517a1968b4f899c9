import pytest


@pytest.fixture(scope="session")
def operator(external_operator):
    return external_operator
