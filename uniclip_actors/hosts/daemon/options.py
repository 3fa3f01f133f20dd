"""How the daemon is started. The choices are remembered, for commands that start it themselves."""

from typing import Literal

import msgspec

from uniclip_actors.hosts.private import replace_private_file
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Category, EngineError, Failure
from uniclip_actors.runtime.folders import Folders

OPTIONS_DAMAGED = Failure(
    "options_damaged",
    Category.INVALID_STATE,
    "The daemon's remembered options are unreadable; give them again, as in "
    "`uniclip start --clipboard auto`.",
)


class Options(Message, frozen=True, tag=False):
    clipboard: str = "auto"
    listen: tuple[str, int] | None = None
    discovery: bool = True
    service: bool = False
    """A service manager starts the daemon."""
    device_key: Literal["file", "systemd"] | None = None
    """What the user chose in place of a keyring."""


class Launch(Message, frozen=True):
    """What a command writes to the standard input of a daemon that it starts.

    In arguments or the environment, the passphrase would stay readable for the daemon's lifetime.
    """

    options: Options
    passphrase: str | None


def load_options(folders: Folders) -> Options:
    try:
        saved = folders.beside_profile("options").read_text("utf-8-sig")
        return msgspec.json.decode(saved, type=Options)
    except FileNotFoundError:
        return Options()
    except (UnicodeError, msgspec.DecodeError) as error:
        # The defaults would be wrong here: they announce the device on every network.
        raise EngineError(OPTIONS_DAMAGED) from error


def save_options(folders: Folders, options: Options) -> None:
    replace_private_file(folders.beside_profile("options"), msgspec.json.encode(options))
