"""Scripts for what people use without a command: the two displays, and the phone line."""

import io
import os
import zipfile
from contextlib import closing

from benchmarks.phones import App
from benchmarks.probes import WaylandProbe, X11Probe, png
from benchmarks.sweep.stage import prose
from tests.support.phones import enable_line


def x11(stage):
    _copy_to_paste(stage, X11Probe)


def wayland(stage):
    _copy_to_paste(stage, WaylandProbe)


def _copy_to_paste(stage, open_probe):
    for direction, displays in ("out", stage.displays), ("in", stage.displays[::-1]):
        with open_probe(*displays) as probe:
            probe.warm_up()
            for size in stage.sizes(70, 7_000_000):
                for kind, data in ("text", prose(size).encode()), ("picture", png(size)):
                    probe.pause(0.1)
                    with stage.timing("copy to paste", f"{kind} {direction}"):
                        assert probe.arrives(data, timeout_s=60)


def phone(stage):
    with closing(App(enable_line(stage.device), os.urandom(4).hex())) as app:
        app.ask("GET", "/")
        for size in stage.sizes(70, 7_000_000):
            _both_ways(stage, app, "Text", prose(size).encode())
            _both_ways(stage, app, "Image", png(size))
            _both_ways(stage, app, "File", os.urandom(size * 10))
        for count in stage.sizes(2, 2000):
            with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
                for number in range(count):
                    archive.writestr(f"d{number // 37}/f{number}", os.urandom(3000))
            _both_ways(stage, app, "Group", output.getvalue())
    stage.device.run("phone", "disable")


def _both_ways(stage, app, kind, data):
    with stage.timing("upload", kind):
        app.ask("PUT", "/file/upload", data)
        app.put(type=kind, hasData=True, dataName="upload")
    with stage.timing("download", kind):
        document = app.document()
        name = document["dataName"]
        received = app.ask("GET", f"/file/{name}") if name else document["text"].encode()
        assert document["type"] == kind
        assert kind == "Group" or received == data
    with stage.timing("poll", kind):
        app.document()
