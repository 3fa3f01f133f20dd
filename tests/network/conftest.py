from contextlib import closing

import pytest

from tests.network.rig import RealRig, SimulatedRig
from tests.support.daemons import devices  # noqa: F401
from tests.support.namespaces import lab  # noqa: F401


@pytest.fixture
def simulated(tmp_path):
    with closing(SimulatedRig(tmp_path)) as rig:
        yield rig


@pytest.fixture
def real(tmp_path):
    with closing(RealRig(tmp_path)) as rig:
        yield rig


@pytest.fixture(params=["simulated", "real"])
def rig(request):
    return request.getfixturevalue(request.param)
