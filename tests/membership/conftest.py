import pytest

from tests.membership.script import Script


@pytest.fixture
def s(world):
    return Script(world)
