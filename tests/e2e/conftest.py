import os
from collections.abc import Iterator

import pytest

from devtools.sandbox import Sandbox

_SHARED_MODULES = (
    "cluster",
    "contract",
    "fluxmq.safety",
    "forecasts",
    "rocketmq.cluster",
    "rocketmq.contract",
    "rocketmq.external",
    "users",
)
pytest.register_assert_rewrite(*(f"tests.e2e.{name}" for name in _SHARED_MODULES))


@pytest.fixture(scope="session")
def sandbox(pytestconfig: pytest.Config) -> Iterator[Sandbox]:
    """A sandbox with the current tree's operator. One that was already running is left running."""
    if os.geteuid() != 0:
        pytest.skip("the sandbox needs root")
    sandbox = Sandbox()
    borrowed = sandbox.running or hasattr(pytestconfig, "workerinput")
    try:
        # A first start downloads for minutes, which should not look like a hang.
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            sandbox.up()
        yield sandbox
    finally:
        if not borrowed:
            sandbox.down()


def pytest_xdist_setupnodes(config: pytest.Config) -> None:
    """Workers share one sandbox, so it is not theirs to take down."""
    if os.geteuid() == 0 and not Sandbox().running:
        config.add_cleanup(Sandbox().down)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Tests that share a cluster share a lane. Most of their time is spent waiting, so lanes overlap."""
    for item in (item for item in items if item.nodeid.startswith("tests/e2e/")):
        item.add_marker(pytest.mark.xdist_group(_lane(item.nodeid)))


def _lane(test: str) -> str:
    """The three take about equally long."""
    if any(
        part in test for part in ("with_tls", "rocketmq/test_rust", "kafka/test_external", "kafka/test_auth")
    ):
        return "secured"
    return "kafka" if "e2e/kafka/" in test and "test_adoption" not in test else "others"
