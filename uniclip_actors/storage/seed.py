"""The seed of a control generation: what its membership actor starts from.

That actor discards the seed after its first commit. A store that goes missing later then fails
closed, instead of rolling back to the seed and forgetting a removal.
"""

from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.messages.mail.space import Space
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.durable import replace_file
from uniclip_actors.storage.vault import Vault

_NAME = "seed"


def write_seed(ports: Ports, space: Space, seed: bytes) -> None:
    sealed = Vault(space.vault, ports.random).seal(seed, _NAME, space.generation)
    replace_file(ports.disk, space.control_folder / _NAME, [sealed])


def read_seed(ports: Ports, space: Space) -> bytes:
    try:
        sealed = (space.control_folder / _NAME).read_bytes()
        return Vault(space.vault, ports.random).open(sealed, _NAME, space.generation)
    except (FileNotFoundError, ProtocolError) as error:
        raise EngineError(STORAGE_DAMAGED) from error


def discard_seed(space: Space) -> None:
    (space.control_folder / _NAME).unlink(missing_ok=True)
