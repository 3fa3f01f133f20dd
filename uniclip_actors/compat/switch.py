"""The daemon's one handle on the line. While the line is off, nothing else of it is imported."""

import shutil
import threading
from typing import TYPE_CHECKING

from uniclip_actors.compat.config import load_config
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.runtime.folders import Folders
from uniclip_actors.runtime.log import logger

if TYPE_CHECKING:
    from uniclip_actors.compat.listener import Listener


class PhoneSwitch:
    def __init__(self, folders: Folders, engine: Facade) -> None:
        """A line that cannot start does not keep the daemon from starting."""
        self._folders = folders
        self._engine = engine
        self._spool = folders.cache / f"{folders.profile}.phones"
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._closed = False
        shutil.rmtree(self._spool, ignore_errors=True)  # What a crash left.
        self.reload()

    def reload(self) -> Failure | None:
        """Follows the saved configuration. After a failure, the line is off."""
        with self._lock:
            try:
                self._follow()
            except EngineError as error:
                logger.warning("the phone line is off: {}", error.code)
                self._stop()
                return error.failure
        return None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _follow(self) -> None:
        config = load_config(self._folders)
        if self._closed or not config.enabled:
            self._stop()
            return
        from uniclip_actors.compat.listener import Endpoint, Listener

        endpoint = Endpoint.read(self._folders, config)
        if self._listener and self._listener.endpoint != endpoint:
            self._stop()
        self._listener = self._listener or Listener(endpoint, self._engine, self._spool)
        self._listener.admit(config.phones)

    def _stop(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
