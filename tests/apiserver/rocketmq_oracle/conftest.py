import pytest

from tests.apiserver.rocketmq_oracle.rust import RustPrograms


@pytest.fixture(scope="module")
def rust(tmp_path_factory: pytest.TempPathFactory) -> RustPrograms:
    return RustPrograms(tmp_path_factory.mktemp("rocketmq-rust"))
