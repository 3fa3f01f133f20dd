import pytest

from uniclip_actors.testing import World


@pytest.fixture
def world():
    with World(seed=1) as world:
        yield world
