import pytest

from tests.search.support import write_index


@pytest.fixture
def node(world):
    return world.founded("a")


@pytest.fixture(params=["in memory", "written"])
def settle(request, world):
    return lambda node: request.param == "written" and write_index(world, node)
