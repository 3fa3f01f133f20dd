import signal

import pytest

from uniclip_actors.testing import World


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def world():
    with World(seed=1) as world:
        yield world
