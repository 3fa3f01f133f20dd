"""A daemon that a command has started: `Launch` comes in, and None or a `Failure` goes out."""

import gc
import os
import sys
from contextlib import suppress


def main() -> int:
    gc.disable()  # Until the daemon is ready: importing makes no garbage to look for.
    from uniclip_actors.hosts.daemon.options import Launch
    from uniclip_actors.messages.codec import decode, encode
    from uniclip_actors.messages.errors import EngineError, Failure
    from uniclip_actors.runtime.failures import expected_failure
    from uniclip_actors.runtime.folders import Folders

    def report(failure: Failure | None = None) -> None:
        with suppress(OSError):  # The command was interrupted.
            os.write(1, encode(failure))
        os.dup2(2, 1)  # Closes the pipe.

    try:
        # It is this import that finds libsodium missing.
        from uniclip_actors.hosts.daemon.main import run_daemon

        run_daemon(Folders.find(*sys.argv[1:]), decode(sys.stdin.buffer.read(), Launch), report)
    except (EngineError, OSError) as error:
        if failure := expected_failure(error):
            report(failure)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # Everything is closed, and `uniclip stop` is waiting.
