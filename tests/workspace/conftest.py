from tests.support.daemons import devices
from tests.workspace.gist_server import github

__all__ = ["devices", "github"]
