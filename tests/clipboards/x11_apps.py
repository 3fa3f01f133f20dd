"""X11 applications on python-xlib, for what xclip cannot do: many formats, hanging, MULTIPLE."""

import select
import threading

from Xlib import X, Xatom, display
from Xlib.protocol.event import SelectionNotify

HANG = object()


class Client:
    def __init__(self, name):
        self.display = display.Display(name)
        self.atom = self.display.get_atom
        self.window = self.new_window()

    def new_window(self):
        root = self.display.screen().root
        return root.create_window(0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask)

    def quit(self):
        if self.display:
            self.display.close()
            self.display = None


class Copier(Client):
    """Owns the clipboard and notes each target that it is asked for."""

    def __init__(self, name, offered, *, lists_targets=True, prepare=lambda self: None):
        super().__init__(name)
        self.offered, self.asked, self.unanswered = offered, [], []
        self._lists_targets = lists_targets
        prepare(self)
        self.window.set_selection_owner(self.atom("CLIPBOARD"), X.CurrentTime)
        self.display.ungrab_server()  # In case `prepare` grabbed it.
        self.display.sync()
        self._quitting = False
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def stop_serving(self):
        self._quitting = True
        self._thread.join()

    def quit(self):
        self.stop_serving()
        super().quit()

    def answer(self, request, data):
        slot = request.property
        if data is None:
            slot = X.NONE
        elif isinstance(data, list):
            request.requestor.change_property(slot, Xatom.ATOM, 32, [*map(self.atom, data)])
        else:
            request.requestor.change_property(slot, request.target, 8, data)
        fields = {
            key: getattr(request, key) for key in ("time", "requestor", "selection", "target")
        }
        request.requestor.send_event(SelectionNotify(property=slot, **fields))
        self.display.sync()

    def _serve(self):
        while not self._quitting:
            if not self.display.pending_events():
                select.select([self.display], [], [], 0.02)
            elif (request := self.display.next_event()).type == X.SelectionRequest:
                name = self.display.get_atom_name(request.target)
                data = self.offered.get(name)
                if name == "TARGETS" and self._lists_targets:
                    data = ["TARGETS", *self.offered]
                if data is HANG:
                    self.unanswered.append(request)
                else:
                    self.answer(request, data)
                self.asked.append(name)


class Paster(Client):
    def ask(self, target, slot="PASTE"):
        """Returns whether the owner agreed."""
        atoms = map(self.atom, ("CLIPBOARD", target, slot))
        self.window.convert_selection(*atoms, X.CurrentTime)
        return bool(self._next(lambda event: event.type == X.SelectionNotify).property)

    def take(self, slot="PASTE"):
        return self.window.get_property(self.atom(slot), X.AnyPropertyType, 0, 1 << 20, delete=True)

    def chunks(self):
        """The pieces of an INCR transfer that `ask` has begun."""
        assert self.take().property_type == self.atom("INCR")
        while True:
            self._next(lambda e: e.type == X.PropertyNotify and e.state == X.PropertyNewValue)
            if not (chunk := bytes(self.take().value)):
                return
            yield chunk

    def _next(self, wanted):
        while not wanted(event := self.display.next_event()):
            pass
        return event
