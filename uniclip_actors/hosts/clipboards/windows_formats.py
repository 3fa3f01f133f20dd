"""Between representations and the formats of the Windows clipboard. No system calls."""

import locale
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import PureWindowsPath
from struct import pack, unpack_from
from urllib.parse import unquote

from uniclip_actors.hosts.clipboards import targets
from uniclip_actors.messages.uris import uri_lines
from uniclip_actors.messages.values import HTML, PNG, RTF, TEXT, URI_LIST, Snapshot

CF_DIB, CF_UNICODETEXT, CF_HDROP = 8, 13, 15
Format = int | str
"""A standard format's number, or a registered format's name."""

_HTML, _RTF, _PNG, _DROP_EFFECT = "HTML Format", "Rich Text Format", "PNG", "Preferred DropEffect"
_SECRET_IF_PRESENT = ("ExcludeClipboardContentFromMonitorProcessing", "Clipboard Viewer Ignore")
_SECRET_IF_ZERO = ("CanIncludeInClipboardHistory", "CanUploadToCloudClipboard")
_ZERO, _COPY_EFFECT = pack("<I", 0), pack("<I", 1)

_START, _END = b"<!--StartFragment-->", b"<!--EndFragment-->"
_MARKERS = re.compile(rb"<!--\s*(?:Start|End)Fragment\s*-->")
_BARE_WRAPPER = re.compile(rb"(<html>\s*<body>\s*</body>\s*</html>)?", re.IGNORECASE)
_HTML_HEADER = (
    b"Version:0.9\r\nStartHTML:%010d\r\nEndHTML:%010d\r\n"
    b"StartFragment:%010d\r\nEndFragment:%010d\r\n"
)
_LOCAL_FILE = re.compile(r"file://(?:localhost)?/([A-Za-z]:/[^\0]*)")
_DROPFILES = "<I12xI"  # The offset of the names, and whether they are wide.


def is_secret(present: Collection[Format], get: Callable[[Format], bytes]) -> bool:
    return any(name in present for name in _SECRET_IF_PRESENT) or any(
        name in present and get(name)[:4] == _ZERO for name in _SECRET_IF_ZERO
    )


def decode(
    present: Collection[Format], get: Callable[[Format], bytes]
) -> Iterator[tuple[str, bytes]]:
    if CF_UNICODETEXT in present:
        yield TEXT, _wide(get(CF_UNICODETEXT)).partition("\0")[0].encode()
    if _HTML in present:
        yield HTML, _decode_html(get(_HTML))
    if _RTF in present:
        yield RTF, get(_RTF).rstrip(b"\0")
    if CF_HDROP in present:
        yield URI_LIST, _decode_files(get(CF_HDROP))
    if _PNG in present:
        yield PNG, get(_PNG)
    elif CF_DIB in present and PNG not in present:
        from uniclip_actors.hosts.clipboards import pictures

        yield PNG, pictures.to_png(get(CF_DIB), "DIB")
    # Formats with other names are mostly handles into the application that made the copy.
    named = [name for name in present if isinstance(name, str) and "/" in name]
    for mime, (name, *_) in targets.choose(named):
        yield mime, get(name)


def encode(snapshot: Snapshot) -> dict[Format, bytes]:
    formats: dict[Format, bytes] = {}
    if snapshot.secret and snapshot.representations:
        formats |= dict.fromkeys(_SECRET_IF_PRESENT + _SECRET_IF_ZERO, _ZERO)
    for each in snapshot.representations:
        if each.mime == TEXT:
            text = each.data.decode(errors="replace").replace("\r\n", "\n").replace("\n", "\r\n")
            formats[CF_UNICODETEXT] = (text + "\0").encode("utf-16-le")
        elif each.mime == HTML:
            formats[_HTML] = _encode_html(each.data)
        elif each.mime == RTF:
            formats[_RTF] = each.data + b"\0"
        elif each.mime == URI_LIST and (files := _encode_files(each.data)):
            formats |= {CF_HDROP: files, _DROP_EFFECT: _COPY_EFFECT}
        elif each.mime == PNG:
            formats[_PNG] = each.data
        elif "/" in each.mime:
            formats[each.mime] = each.data
        if each.mime.startswith("image/") and not formats.get(CF_DIB):
            from uniclip_actors.hosts.clipboards import pictures

            formats[CF_DIB] = pictures.to_dib(each.data)
    return {name: data for name, data in formats.items() if data}


def _wide(data: bytes) -> str:
    return data.decode("utf-16-le", errors="replace")


def _encode_html(html: bytes) -> bytes:
    """A whole document is marked in place and only a fragment is wrapped, so nothing nests."""
    html = _MARKERS.sub(b"", html)
    lowered = html.lower()
    if (body := lowered.find(b"<body")) >= 0:
        start = lowered.find(b">", body) + 1
        end = closing if (closing := lowered.rfind(b"</body", start)) >= 0 else len(html)
        before, fragment, after = html[:start], html[start:end], html[end:]
    elif b"<html" in lowered:
        before, fragment, after = b"", html, b""
    else:
        before, fragment, after = b"<html><body>", html, b"</body></html>"
    document = before + _START + fragment + _END + after
    at = len(_HTML_HEADER % (0, 0, 0, 0))
    start = at + len(before + _START)
    return _HTML_HEADER % (at, at + len(document), start, start + len(fragment)) + document + b"\0"


def _decode_html(data: bytes) -> bytes:
    """The fragment, with its context if that says anything, as Excel's styles and <table> do."""
    data = data.rstrip(b"\0")
    header = data.partition(b"<")[0]
    offsets = {key: int(at) for key, at in re.findall(rb"(?m)^(\w+):\s*(\d{1,12})\s", header)}
    first = offsets.get(b"StartHTML", len(header))
    last = offsets.get(b"EndHTML", len(data))
    start, end = offsets.get(b"StartFragment", first), offsets.get(b"EndFragment", last)
    context = _MARKERS.sub(b"", data[first:start] + data[end:last])
    bare = _BARE_WRAPPER.fullmatch(context.strip())
    return _MARKERS.sub(b"", data[start:end] if bare else data[first:last])


def _encode_files(uri_list: bytes) -> bytes:
    """Nothing, unless every URI names a file on a drive.

    Explorer would offer the user's credentials to any server that a path named.
    """
    paths = []
    for uri in uri_lines(uri_list):
        if not (match := _LOCAL_FILE.fullmatch(unquote(uri.decode(errors="replace")))):
            return b""
        paths.append(match[1].replace("/", "\\") + "\0")
    if not paths:
        return b""
    return pack(_DROPFILES, 20, True) + "".join([*paths, "\0"]).encode("utf-16-le")


def _decode_files(data: bytes) -> bytes:
    if len(data) < 20:
        return b""
    offset, wide = unpack_from(_DROPFILES, data)
    names = (
        _wide(data[offset:])
        if wide
        else data[offset:].decode(locale.getencoding(), errors="replace")
    )
    paths = map(PureWindowsPath, names.partition("\0\0")[0].split("\0"))
    return "".join(path.as_uri() + "\r\n" for path in paths if path.is_absolute()).encode()
