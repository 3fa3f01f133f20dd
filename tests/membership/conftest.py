import pytest

from tests.membership.script import Script
from tests.support.daemons import devices  # noqa: F401


@pytest.fixture
def s(world):
    return Script(world)
