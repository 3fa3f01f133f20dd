"""A daemon that a command has started: `Launch` comes in, and None or a `Failure` goes out."""

import gc

gc.disable()  # Importing makes no garbage, and looking for some is a tenth of start-up.

import os  # noqa: E402
import sys  # noqa: E402
from contextlib import suppress  # noqa: E402

from uniclip_actors.hosts.daemon.options import Launch  # noqa: E402
from uniclip_actors.messages import codec  # noqa: E402
from uniclip_actors.messages.errors import EngineError, Failure  # noqa: E402
from uniclip_actors.runtime.failures import expected_failure  # noqa: E402
from uniclip_actors.runtime.folders import Folders  # noqa: E402


def _report(failure: Failure | None) -> None:
    with suppress(OSError):  # The command was interrupted.
        os.write(1, codec.encode(failure))
    os.dup2(2, 1)  # Closes the pipe.


def main() -> int:
    launch = codec.decode(sys.stdin.buffer.read(), Launch)
    try:
        # Imported here, because a missing libsodium is found on import.
        from uniclip_actors.hosts.daemon.main import run_daemon

        run_daemon(
            Folders.find(*sys.argv[1:]), launch.options, launch.passphrase, lambda: _report(None)
        )
    except (EngineError, OSError) as error:
        if failure := expected_failure(error):
            _report(failure)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # Everything is closed, and `uniclip stop` is waiting.
