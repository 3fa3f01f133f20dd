"""Real daemons, one on X11 and one on Wayland."""

import random
from pathlib import Path

from tests.files.support import make, read
from tests.support.daemons import Devices
from tests.support.displays import sway, wait_for, xvfb
from uniclip_actors.hosts.files import handle_of, path_of

URI_LIST = "text/uri-list"


def cross(source, target, folder):
    text = f"Grüße 東京 from {folder.name}\n".encode()
    source.copy(text)
    wait_for(lambda: target.paste() == text)

    picture = b"\x89PNG\r\n\x1a\n" + random.Random(folder.name).randbytes(300_000)
    for mime, data in (("text/html", b"<b>" + text + b"</b>"), ("image/png", picture)):
        source.copy(data, mime=mime)
        wait_for(lambda mime=mime, data=data: target.paste(mime=mime) == data)

    tree = {"a b.txt": text, "inner": {"empty": b""}}
    source.copy(f"{handle_of(make(folder, tree))}\r\n".encode(), mime=URI_LIST)
    wait_for(lambda: folder.name.encode() in (target.paste(mime=URI_LIST) or b""))
    pasted = Path(path_of(target.paste(mime=URI_LIST).decode().strip()))
    assert pasted != folder
    assert read(pasted) == tree


def test_text_html_a_picture_and_a_folder_cross_both_ways(tmp_path):
    with xvfb() as x11, sway() as wayland, Devices(tmp_path) as devices:
        desk = devices.alone("desk", display=x11)
        laptop = devices.new("laptop", display=wayland).start().join(desk)
        assert [each.json("status")["clipboard"] for each in (desk, laptop)] == ["x11", "wayland"]
        cross(x11, wayland, tmp_path / "outward")
        cross(wayland, x11, tmp_path / "homeward")
