import itertools

import pytest

from devtools.sandbox.images.fluxmq import binary
from tests.apiserver.fluxmq.nodes import Nodes


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.real_fluxmq)])
def program(request):
    return binary() if request.param == "real" else None


@pytest.fixture
async def make_nodes(tmp_path):
    made, numbers = [], itertools.count()

    def make(program, count=1):
        made.append(Nodes(tmp_path / str(next(numbers)), program, count))
        return made[-1]

    yield make
    for nodes in made:
        await nodes.close()


@pytest.fixture
def one(make_nodes, program):
    return make_nodes(program)


@pytest.fixture
def three(make_nodes, program):
    return make_nodes(program, 3)
