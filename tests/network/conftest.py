from contextlib import closing

import pytest

from tests.network.rig import RealRig, SimulatedRig, WebRtcRig
from tests.network.servers import PublicServer
from tests.support.daemons import devices  # noqa: F401
from tests.support.namespaces import lab  # noqa: F401

NO_DIRECT_TCP = """table ip filter { chain out { type filter hook output priority 0
    ip daddr 127.0.0.1 meta l4proto tcp drop
}; }"""


@pytest.fixture
def simulated(tmp_path):
    with closing(SimulatedRig(tmp_path)) as rig:
        yield rig


@pytest.fixture
def real(tmp_path):
    with closing(RealRig(tmp_path)) as rig:
        yield rig


@pytest.fixture
def webrtc(lab):  # noqa: F811
    server = PublicServer(lab)
    server.start_rendezvous()
    server.host.firewall(NO_DIRECT_TCP)
    with server.host.entered(), closing(WebRtcRig(lab.folder)) as rig:
        yield rig


@pytest.fixture(params=["simulated", "real", "webrtc"])
def rig(request):
    return request.getfixturevalue(request.param)
