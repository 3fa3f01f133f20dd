from contextlib import closing

import pytest

from tests.network.rig import RealRig, SimulatedRig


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
