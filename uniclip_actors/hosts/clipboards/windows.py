"""The Windows clipboard, through user32. A message-only window hears of each change."""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LPARAM, LPCWSTR, LPVOID, MSG, UINT, WPARAM
from pathlib import PureWindowsPath
from queue import SimpleQueue
from typing import Any

from uniclip_actors.hosts.clipboards import windows_formats
from uniclip_actors.hosts.clipboards.counted import CountedClipboard, check_size, gather
from uniclip_actors.hosts.clipboards.windows_formats import Format
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError

assert sys.platform == "win32"

BUSY_S_MAX = 2.0
"""Every clipboard watcher on the machine opens the clipboard just after a copy."""

_HWND_MESSAGE = -3
_WM_CLOSE, _WM_CLIPBOARDUPDATE = 0x0010, 0x031D
_GMEM_MOVEABLE = 0x0002
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000


def _load_library(name: str, **signatures: tuple[Any, ...]) -> ctypes.WinDLL:
    """A signature is the result's type, then the arguments'. Without one, handles are cut short."""
    library = ctypes.WinDLL(name)
    for function, (result, *arguments) in signatures.items():
        getattr(library, function).restype = result
        getattr(library, function).argtypes = arguments
    return library


_user = _load_library(
    "user32",
    CreateWindowExW=(HANDLE, DWORD, LPCWSTR, LPCWSTR, DWORD, *[INT] * 4, *[HANDLE] * 4),
    DestroyWindow=(BOOL, HANDLE),
    GetMessageW=(BOOL, LPVOID, HANDLE, UINT, UINT),
    PostMessageW=(BOOL, HANDLE, UINT, WPARAM, LPARAM),
    GetWindowThreadProcessId=(DWORD, HANDLE, LPVOID),
    AddClipboardFormatListener=(BOOL, HANDLE),
    GetClipboardSequenceNumber=(DWORD,),
    GetClipboardOwner=(HANDLE,),
    OpenClipboard=(BOOL, HANDLE),
    CloseClipboard=(BOOL,),
    EmptyClipboard=(BOOL,),
    EnumClipboardFormats=(UINT, UINT),
    GetClipboardFormatNameW=(INT, UINT, LPVOID, INT),
    RegisterClipboardFormatW=(UINT, LPCWSTR),
    GetClipboardData=(HANDLE, UINT),
    SetClipboardData=(HANDLE, UINT, HANDLE),
)
_kernel = _load_library(
    "kernel32",
    GlobalAlloc=(HANDLE, UINT, ctypes.c_size_t),
    GlobalFree=(HANDLE, HANDLE),
    GlobalLock=(LPVOID, HANDLE),
    GlobalUnlock=(BOOL, HANDLE),
    GlobalSize=(ctypes.c_size_t, HANDLE),
    OpenProcess=(HANDLE, DWORD, BOOL, DWORD),
    QueryFullProcessImageNameW=(BOOL, HANDLE, DWORD, LPVOID, LPVOID),
    CloseHandle=(BOOL, HANDLE),
)


class WindowsClipboard(CountedClipboard):
    name = "windows"

    def __init__(self) -> None:
        super().__init__(poll_s=None)
        windows: SimpleQueue[int | None] = SimpleQueue()
        # Its own thread, which never waits: whoever empties the clipboard waits for its answer.
        threading.Thread(target=self._serve, args=[windows], name="window", daemon=True).start()
        self._window = windows.get()
        if not self._window:
            super().close()
            raise CapabilityError("Windows gives this session no clipboard; sign in to a desktop.")

    def close(self) -> None:
        super().close()
        _user.PostMessageW(self._window, _WM_CLOSE, 0, 0)

    def _serve(self, windows: SimpleQueue[int | None]) -> None:
        window = _user.CreateWindowExW(0, "STATIC", None, 0, 0, 0, 0, 0, _HWND_MESSAGE, 0, 0, 0)
        listening = window and _user.AddClipboardFormatListener(window)
        windows.put(window if listening else None)
        message = MSG()
        while listening and _user.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
            if message.message == _WM_CLOSE:
                break
            if message.message == _WM_CLIPBOARDUPDATE:
                self._nudged.set()
        _user.DestroyWindow(window)

    def _count(self) -> int:
        return int(_user.GetClipboardSequenceNumber())

    def _is_ours(self) -> bool:
        return bool(_user.GetClipboardOwner() == self._window)

    def _load(self, *, secrets: bool) -> Snapshot:
        with self._opened():
            present = dict(_list_formats())

            def get(name: Format) -> bytes:
                return _get(present[name])

            secret = windows_formats.is_secret(present, get)
            found = gather(windows_formats.decode(present, get)) if secrets or not secret else ()
            return Snapshot(found, secret, _owner_program() if present else None)

    def _store(self, snapshot: Snapshot) -> None:
        formats = windows_formats.encode(snapshot)
        with self._opened():
            if not (_user.EmptyClipboard() and all(_set(*each) for each in formats.items())):
                raise CapabilityError("Windows refused the content of the clipboard.")

    @contextmanager
    def _opened(self) -> Iterator[None]:
        deadline_s = time.monotonic() + BUSY_S_MAX
        while not _user.OpenClipboard(self._window):
            if time.monotonic() > deadline_s:
                raise CapabilityError("Another application keeps the clipboard open.")
            time.sleep(0.005)
        try:
            yield
        finally:
            _user.CloseClipboard()


def _list_formats() -> Iterator[tuple[Format, int]]:
    name, number = ctypes.create_unicode_buffer(256), 0
    while number := _user.EnumClipboardFormats(number):
        registered = _user.GetClipboardFormatNameW(number, name, len(name))
        yield name.value if registered else number, number


def _get(number: int) -> bytes:
    memory = _user.GetClipboardData(number)
    if not (memory and (address := _kernel.GlobalLock(memory))):
        return b""
    try:
        check_size(size := _kernel.GlobalSize(memory))
        return ctypes.string_at(address, size)
    finally:
        _kernel.GlobalUnlock(memory)


def _set(name: Format, data: bytes) -> bool:
    number = name if isinstance(name, int) else _user.RegisterClipboardFormatW(name)
    if not (memory := _kernel.GlobalAlloc(_GMEM_MOVEABLE, len(data))):
        return False
    ctypes.memmove(_kernel.GlobalLock(memory), data, len(data))
    _kernel.GlobalUnlock(memory)
    if _user.SetClipboardData(number, memory):
        return True  # The memory is now the system's.
    _kernel.GlobalFree(memory)
    return False


def _owner_program() -> str | None:
    pid, path = DWORD(), ctypes.create_unicode_buffer(1024)
    _user.GetWindowThreadProcessId(_user.GetClipboardOwner(), ctypes.byref(pid))
    if process := _kernel.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid):
        _kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(DWORD(len(path))))
        _kernel.CloseHandle(process)
    return PureWindowsPath(path.value).stem or None
