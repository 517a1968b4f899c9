import os
from collections.abc import Iterator

import pytest

from devtools.sandbox import Sandbox


@pytest.fixture(scope="session")
def sandbox(pytestconfig: pytest.Config) -> Iterator[Sandbox]:
    """A sandbox with the current tree's operator. One that was already running is left running."""
    if os.geteuid() != 0:
        pytest.skip("the sandbox needs root")
    sandbox = Sandbox()
    borrowed = sandbox.running
    try:
        # A first start downloads for minutes, which should not look like a hang.
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            sandbox.up()
        yield sandbox
    finally:
        if not borrowed:
            sandbox.down()
