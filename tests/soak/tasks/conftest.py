"""What the pages take for granted: the release `orders` in the namespace `kafka`, and its values.yaml."""

import json

import pytest

from devtools import REPO
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.task_pages import TaskPage, sandbox_shell


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "charts").symlink_to(REPO / "charts")
    (folder / "values.yaml").write_text(json.dumps(VALUES))
    return folder


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    """Three combined nodes under a producer."""
    with kafka_namespace(sandbox, "kafka") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        yield kafka


@pytest.fixture(scope="module")
def open_page(sandbox, folder):  # noqa: F811
    return lambda name: TaskPage(f"tasks/{name}", folder, sandbox_shell(sandbox))
