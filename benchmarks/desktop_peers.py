"""KDE Connect and CopyQ, each on a host that has a display."""

import subprocess
import time
from pathlib import Path

from jeepney import DBusAddress, MessageType, new_method_call
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

from benchmarks.harness import wait_for

SERVICE = "org.kde.kdeconnect"


class KdeConnect:
    def __init__(self, host, other):
        self.host = host
        script = "echo $DBUS_SESSION_BUS_ADDRESS; exec sleep infinity"
        session = host.start("dbus-run-session", "sh", "-c", script, stdout=subprocess.PIPE)
        with session.stdout:
            address = session.stdout.readline().decode().strip()
        self._environ = {"DBUS_SESSION_BUS_ADDRESS": address}
        self._bus = open_dbus_connection(address)
        # Its broadcasts have no route here, so each side is told the other's address.
        config = host.home / ".config/kdeconnect/config"
        config.parent.mkdir(parents=True)
        config.write_text(f"[General]\nname={host.name}\ncustomDevices={other.address}\n")

    def start(self):
        """Returns when it answers."""
        daemon = next(Path("/usr/lib").glob("*/libexec/kdeconnectd"))
        self.process = self.host.start(daemon, env=self._environ)
        wait_for(self._has_name)  # Any call before this would make D-Bus start a second daemon.
        self.id = wait_for(lambda: self.call("selfId"))

    def stop(self):
        self.process.terminate()
        self.process.wait()
        wait_for(lambda: not self._has_name())

    def call(self, method, other=None):
        path, interface = (f"/devices/{other.id}", "device") if other else ("", "daemon")
        target = DBusAddress(f"/modules/kdeconnect{path}", SERVICE, f"{SERVICE}.{interface}")
        return self._ask(new_method_call(target, method))

    def _has_name(self):
        return self._ask(message_bus.NameHasOwner(SERVICE))

    def _ask(self, message):
        reply = self._bus.send_and_get_reply(message, timeout=30)
        is_answer = reply.header.message_type is MessageType.method_return and reply.body
        return reply.body[0] if is_answer else None


def paired_kdeconnect(a, b):
    one, two = KdeConnect(a, b), KdeConnect(b, a)
    one.start()
    two.start()
    wait_for(lambda: two.id in one.call("devices") and one.id in two.call("devices"))
    time.sleep(1)  # Each dials the other, and a request on the link that is dropped gets lost.
    one.call("requestPair", two)
    wait_for(lambda: two.call("hasPairingRequests", one))
    two.call("acceptPairing", one)
    wait_for(lambda: one.call("isTrusted", two) and two.call("isTrusted", one))
    return one, two


class CopyQ:
    def __init__(self, host):
        self.host = host

    def start(self, size=0):
        """Returns when it says that it holds `size` items."""
        self.process = self.host.start("copyq")
        wait_for(lambda: self._size() == size, timeout_s=120)

    def stop(self):
        self.host.run("copyq", "exit")
        self.process.wait(60)

    def _size(self):
        try:
            return int(self.host.run("copyq", "size"))
        except subprocess.CalledProcessError:
            return None
