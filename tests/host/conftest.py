import pytest

from tests.support.daemons import Devices, devices  # noqa: F401


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Devices that a module's tests share, because each daemon costs most of a second."""
    with Devices(tmp_path_factory.mktemp("shared")) as made:
        yield made


@pytest.fixture(scope="module")
def desk(shared):
    return shared.alone("desk")
