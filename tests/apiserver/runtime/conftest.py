from collections.abc import Iterator

import pytest

from devtools.apiserver import ApiServer
from tests.apiserver.runtime.scene import Scene, new_scene


@pytest.fixture
def scene(api_server: ApiServer) -> Iterator[Scene]:
    with new_scene(api_server) as made:
        yield made
