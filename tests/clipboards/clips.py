"""What the clipboard tests share."""

import io
import queue

from PIL import Image

from uniclip_actors.messages.values import TEXT, Representation, Snapshot

UNICODE = "Grüße λ 東京 \U0001f469\u200d\U0001f680"
NUMBERED_LINES = b"".join(b"%07d\n" % number for number in range(3 << 17))  # 3 MiB


def clip(formats, *, secret=False):
    return Snapshot(tuple(Representation(*each) for each in formats.items()), secret)


def text(data, *, secret=False):
    return clip({TEXT: data}, secret=secret)


def formats(snapshot):
    return {each.mime: each.data for each in snapshot.representations}


def picture(kind="PNG", mode="RGB", colour=(200, 30, 60)):
    out = io.BytesIO()
    image = Image.new(mode, (5, 3), colour)
    image.putpixel((0, 0), (0, 0, 255))
    image.save(out, kind)
    return out.getvalue()


class Changes:
    """Every report of a clipboard, in order.

    To show that something was not reported, a test copies again and finds that copy next.
    """

    def __init__(self, clipboard):
        self._reports = queue.SimpleQueue()
        clipboard.watch(self._reports.put)

    def next(self):
        return self._reports.get(timeout=30)

    def next_formats(self):
        return formats(self.next())
