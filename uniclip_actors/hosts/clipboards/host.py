"""The clipboard that a host hands to the engine: the system's, or memory while there is none."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from uniclip_actors.hosts import CLIPBOARD_NAMES
from uniclip_actors.hosts.clipboards.sessions import display_variables, published_session
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, Clipboard
from uniclip_actors.runtime.memory import MemoryClipboard

SEARCH_INTERVAL_S = 5.0
"""Nothing announces a login to a process that started before it, so a detached host looks."""

_NATIVE = {"darwin": "macos", "win32": "windows"}
_DISPLAY_GONE = "The display has gone; copies stay in memory until it is back."


class SystemClipboard(Clipboard, Protocol):
    def close(self) -> None: ...


def open_clipboard(name: str, environ: Mapping[str, str] = os.environ) -> "HostClipboard":
    """Opens one of `CLIPBOARD_NAMES`, or raises CapabilityError with a sentence for people.

    `auto` never raises: it is the memory clipboard until a local display appears.
    """
    if name not in CLIPBOARD_NAMES:
        raise CapabilityError(f"No such clipboard; choose from {', '.join(CLIPBOARD_NAMES)}.")
    return HostClipboard(name, environ)


class HostClipboard:
    """Follows the display as it comes and goes. Attaching is not a change, and writes nothing."""

    def __init__(self, wanted: str, environ: Mapping[str, str]) -> None:
        self.problem: str | None = None
        """Why the system clipboard that was asked for is not in use, as a sentence for people."""
        self._wanted = wanted
        self._own_session = self._last_session = display_variables(environ)
        self._memory: Clipboard = MemoryClipboard()
        self._system: SystemClipboard | None = None
        self._listener: Callable[[Snapshot | None], object] | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._searching = False
        if wanted == "memory":
            return
        try:
            self._attach(self._last_session)
        except CapabilityError as error:
            if wanted != "auto":
                raise
            with self._lock:
                self._detach(str(error))

    @property
    def _current(self) -> Clipboard:
        return self._system or self._memory

    @property
    def name(self) -> str:
        return self._current.name

    @property
    def reports_own_writes(self) -> bool:
        return self._current.reports_own_writes

    def read(self) -> Snapshot:
        return self._current.read()

    def write(self, snapshot: Snapshot) -> None:
        self._current.write(snapshot)

    def watch(self, changed: Callable[[Snapshot | None], object] | None) -> None:
        with self._lock:
            self._listener = changed
            self._current.watch(changed)

    def offer_display(self, environ: Mapping[str, str]) -> None:
        """Tries the display of a client, if this clipboard is still waiting for one."""
        session = display_variables(environ)
        if self.problem and session.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            with suppress(CapabilityError):
                self._attach(session)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            system, self._system = self._system, None
        if system:
            system.close()

    def _attach(self, session: Mapping[str, str]) -> None:
        with self._lock:
            if self._system or self._closed.is_set():
                return
            # Naming a back end trusts the display given with it, not one that a client brings.
            local_only = session != self._own_session
            system = _open_system(self._wanted, session, self._on_lost, local_only=local_only)
            system.watch(self._listener)
            self._system, self._last_session, self.problem = system, dict(session), None
            self._memory = MemoryClipboard()  # What it held would be stale at the next logout.

    def _on_lost(self) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._detach(_DISPLAY_GONE)

    def _detach(self, problem: str) -> None:
        self._memory.watch(self._listener)
        self._system, self.problem = None, problem
        if not self._searching:
            self._searching = True
            threading.Thread(target=self._search, name="clipboard-search", daemon=True).start()

    def _search(self) -> None:
        while not self._closed.wait(SEARCH_INTERVAL_S):
            if self._wanted == "auto":
                runtime_dir = self._last_session.get("XDG_RUNTIME_DIR")
                self.offer_display(published_session(runtime_dir))
            self.offer_display(self._last_session)
            with self._lock:
                if self._system:
                    self._searching = False
                    return


def _open_system(
    name: str, session: Mapping[str, str], lost: Callable[[], None], *, local_only: bool
) -> SystemClipboard:
    if name == "auto":
        return _open_local(session, lost)
    if name == "x11" and sys.platform != "win32":
        from uniclip_actors.hosts.clipboards.x11 import X11Clipboard

        return X11Clipboard(session, lost, local_only=local_only)
    if name == "wayland" and sys.platform != "win32":
        from uniclip_actors.hosts.clipboards.wayland import WaylandClipboard

        return WaylandClipboard(session, lost, local_only=local_only)
    if name == "macos" and sys.platform == "darwin":
        from uniclip_actors.hosts.clipboards.macos import MacClipboard

        return MacClipboard()
    if name == "windows" and sys.platform == "win32":
        from uniclip_actors.hosts.clipboards.windows import WindowsClipboard

        return WindowsClipboard()
    raise CapabilityError(f"This system has no {name} clipboard; use auto instead.")


def _open_local(session: Mapping[str, str], lost: Callable[[], None]) -> SystemClipboard:
    if native := _NATIVE.get(sys.platform):
        return _open_system(native, session, lost, local_only=True)
    if "WAYLAND_DISPLAY" in session:
        try:
            return _open_system("wayland", session, lost, local_only=True)
        except CapabilityError:
            # GNOME has no data control, but mirrors its clipboard to XWayland.
            if "DISPLAY" not in session:
                raise
    if "DISPLAY" not in session:
        raise CapabilityError("There is no display; copies stay in memory until one appears.")
    return _open_system("x11", session, lost, local_only=True)
