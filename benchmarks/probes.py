"""Times copy to paste, from taking the clipboard on one display until all is read on another.

A probe works with any sync program between the two. With one display twice, it times itself.
"""

import base64
import contextlib
import math
import os
import queue
import select
import struct
import time
import zlib

from Xlib import X, Xatom, display
from Xlib.ext import xfixes
from Xlib.protocol.event import SelectionNotify

from uniclip_actors.hosts.clipboards import open_clipboard
from uniclip_actors.messages.values import PNG, TEXT, Representation, Snapshot

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
REQUEST_BYTES_MAX = 200_000  # python-xlib has no BIG-REQUESTS.


def text(size):
    return base64.b64encode(os.urandom(size))[:size]


def png(size):
    """Noise, so that the file has about `size` bytes."""
    side = max(1, math.isqrt(size // 3))
    rows = b"".join(b"\0" + os.urandom(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return PNG_SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 0), b"IEND")
    )


class Probe(contextlib.ExitStack):
    def times_ms(self, clips, gap_s=0.25):
        """The gap lets every process fall asleep, as it does between a person's copies."""
        times_ms = []
        for data in clips:
            self.pause(gap_s)
            started = time.perf_counter()
            assert self.arrives(data, timeout_s=30), "A copy did not arrive whole."
            times_ms.append((time.perf_counter() - started) * 1000)
        return times_ms

    def check_apart(self):
        """Displays that shared a clipboard would make any program look as fast as the floor."""
        assert not self.arrives(text(100), timeout_s=0.5), "A copy arrived with no sync running."

    def warm_up(self):
        """Waits until sync works. A program that is still connecting drops what is copied."""
        assert any(self.arrives(text(100), timeout_s=1) for _ in range(30)), "Nothing syncs."

    def arrives(self, data, timeout_s):
        raise NotImplementedError

    def pause(self, gap_s):
        time.sleep(gap_s)


class X11Probe(Probe):
    def __init__(self, copy_display, paste_display):
        super().__init__()
        self._clients = self._copier, self._paster = (
            _Copier(copy_display.name),
            _Paster(paste_display.name),
        )
        for client in self._clients:
            self.callback(client.display.close)

    def arrives(self, data, timeout_s):
        for client in self._clients:
            client.target = client.png if data.startswith(PNG_SIGNATURE) else client.utf8
        self._copier.copy(data)
        return self._pump(timeout_s, lambda: self._paster.data == data)

    def pause(self, gap_s):
        self._pump(gap_s, lambda: False)

    def _pump(self, timeout_s, done):
        deadline_s = time.perf_counter() + timeout_s
        while not done():
            if (left_s := deadline_s - time.perf_counter()) <= 0:
                return False
            ready = [client for client in self._clients if client.display.pending_events()]
            for client in ready:
                client.handle(client.display.next_event())
            if not ready:
                select.select([client.display for client in self._clients], [], [], left_s)
        return True


class _Client:
    data = b""

    def __init__(self, name):
        self.display = display.Display(name)
        self.window = self.display.screen().root.create_window(
            0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask
        )
        names = "CLIPBOARD", "TARGETS", "INCR", "PROBE", "UTF8_STRING", PNG
        atoms = map(self.display.intern_atom, names)
        self.clipboard, self.targets, self.incr, self.slot, self.utf8, self.png = atoms
        self.target = self.utf8


class _Copier(_Client):
    def copy(self, data):
        self.data = data
        self.window.set_selection_owner(self.clipboard, X.CurrentTime)
        self.display.flush()

    def handle(self, event):
        if event.type != X.SelectionRequest:
            return
        window, slot = event.requestor, event.property or event.target
        if event.target == self.targets:
            window.change_property(slot, Xatom.ATOM, 32, [self.targets, self.target])
        elif event.target == self.target:
            for at in range(0, len(self.data), REQUEST_BYTES_MAX):
                part = self.data[at : at + REQUEST_BYTES_MAX]
                mode = X.PropModeAppend if at else X.PropModeReplace
                window.change_property(slot, self.target, 8, part, mode)
        else:
            slot = X.NONE
        asked = {"time": event.time, "selection": event.selection, "target": event.target}
        window.send_event(SelectionNotify(requestor=window, property=slot, **asked))
        self.display.flush()


class _Paster(_Client):
    chunks = None
    """A list while an INCR transfer runs."""

    def __init__(self, name):
        super().__init__(name)
        self.display.xfixes_query_version()
        self.display.xfixes_select_selection_input(
            self.window, self.clipboard, xfixes.XFixesSetSelectionOwnerNotifyMask
        )
        self.display.sync()
        self.owner_changed = self.display.extension_event.SetSelectionOwnerNotify[0]

    def handle(self, event):
        is_chunk = event.type == X.PropertyNotify and event.state == X.PropertyNewValue
        if event.type == self.owner_changed:
            self.chunks = None
            self.window.convert_selection(self.clipboard, self.target, self.slot, X.CurrentTime)
            self.display.flush()
        elif event.type == X.SelectionNotify and event.property and (reply := self._take()):
            if reply.property_type == self.incr:
                self.chunks = []
            else:
                self.data = bytes(reply.value)
        elif is_chunk and self.chunks is not None and (reply := self._take()):
            self.chunks.append(bytes(reply.value))
            if not reply.value:
                self.data, self.chunks = b"".join(self.chunks), None

    def _take(self):
        return self.window.get_property(self.slot, X.AnyPropertyType, 0, 1 << 26, delete=True)


class WaylandProbe(Probe):
    """Both ends are our own back end: starting wl-copy would take longer than the sync."""

    def __init__(self, copy_display, paste_display):
        super().__init__()
        self._copier, self._paster = (
            self.enter_context(contextlib.closing(open_clipboard("wayland", each.environ)))
            for each in (copy_display, paste_display)
        )
        self._changes = queue.SimpleQueue()
        self._paster.watch(self._changes.put)

    def arrives(self, data, timeout_s):
        mime = PNG if data.startswith(PNG_SIGNATURE) else TEXT
        self._copier.write(Snapshot((Representation(mime, data),)))
        with contextlib.suppress(queue.Empty):
            while (self._changes.get(timeout=timeout_s) or self._paster.read()).get(mime) != data:
                pass
            return True
        return False
