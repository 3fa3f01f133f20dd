"""The daemon's life, from start to a signal or a client's `Stop`."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from uniclip_actors.compat.switch import PhoneSwitch
from uniclip_actors.engine import Engine
from uniclip_actors.hosts import system_capabilities
from uniclip_actors.hosts.clipboards import HostClipboard, open_clipboard
from uniclip_actors.hosts.daemon.logs import log_uncaught, start_logging
from uniclip_actors.hosts.daemon.options import Launch, Options
from uniclip_actors.hosts.daemon.server import Server
from uniclip_actors.hosts.keystores import device_key_store
from uniclip_actors.messages.errors import Category, EngineError, Failure
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import Unlock
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.runtime.config import EngineConfig
from uniclip_actors.runtime.folders import Folders
from uniclip_actors.runtime.heap import use_one_heap
from uniclip_actors.runtime.log import logger
from uniclip_actors.version import VERSION

_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK")


def run_daemon(folders: Folders, launch: Launch, ready: Callable[[], None]) -> None:
    """Calls `ready` once clients can connect, or raises `EngineError`.

    It turns the garbage collector on then, so callers may have it off while they import this.
    """
    _keep_secrets_off_disk()
    use_one_heap()
    start_logging(folders.logs)
    gc.freeze()  # Modules last, so collections need not walk them. Actors, with their keys, do not.
    try:
        with ExitStack() as stack:
            server = _start(stack, folders, launch.options, launch.passphrase)
            del launch  # This is the last reference to the passphrase.
            _stop_on_signals(stack, server)
            logger.info("daemon {} started", VERSION)
            gc.enable()
            ready()
            server.serve()
        server.flush()
        logger.info("daemon stopped")
    except EngineError as error:
        logger.warning("daemon did not start: {}", error.code)
        raise
    except Exception as error:
        log_uncaught(error)
        raise


def _start(stack: ExitStack, folders: Folders, options: Options, passphrase: str | None) -> Server:
    clipboard = _open_clipboard(options.clipboard)
    stack.callback(clipboard.close)
    keys = device_key_store(folders, options.device_key) if options.device_key else None
    capabilities = system_capabilities(folders.home, clipboard=clipboard, secure_storage=keys)
    config = EngineConfig(folders.profile, options.listen, options.discovery)
    engine = stack.enter_context(Engine.start(config, capabilities))
    if passphrase and (status := engine.execute(QueryStatus())).locked and status.space_id:
        engine.execute(Unlock(passphrase))
    phones = PhoneSwitch(folders, engine)
    stack.callback(phones.close)
    return Server(folders.socket, engine, clipboard, phones)


def _stop_on_signals(stack: ExitStack, server: Server) -> None:
    """A handler runs only once the main thread wakes, which on Windows no signal makes it do."""
    stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(server.waker.fileno()))
    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)


def _open_clipboard(name: str) -> HostClipboard:
    try:
        return open_clipboard(name)
    except CapabilityError as error:
        raise EngineError(Failure("no_clipboard", Category.UNAVAILABLE, str(error))) from error


def _keep_secrets_off_disk() -> None:
    os.umask(0o077)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # Linux ignores that limit when it pipes a dump to a collector.
            Path("/proc/self/coredump_filter").write_text("0")
