"""The pure conversions to and from each system's formats."""

import io
import re
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.clipboards.clips import UNICODE, clip, picture, text
from uniclip_actors.hosts.clipboards import macos_formats, targets, windows_formats
from uniclip_actors.hosts.clipboards.counted import gather
from uniclip_actors.hosts.clipboards.windows_formats import CF_DIB, CF_HDROP, CF_UNICODETEXT
from uniclip_actors.messages.values import FORMATS_MAX, HTML, PNG, TEXT, URI_LIST

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def to_windows(formats, **options):
    return windows_formats.encode(clip(formats, **options))


def from_windows(native):
    return {each.mime: each.data for each in gather(windows_formats.decode(native, native.get))}


def from_macos(item, file_urls=()):
    return dict(macos_formats.decode(item, item.get, file_urls))


def pixels(data):
    return Image.open(io.BytesIO(data)).convert("RGB").tobytes()


def html_part(native, start, end):
    offsets = dict(re.findall(rb"(\w+):(\d+)\r\n", native))
    return native[int(offsets[start]) : int(offsets[end])]


def test_t2_mixed_line_ends_become_three_lines_and_never_double():
    native = to_windows({TEXT: b"one\r\ntwo\nthree\r\n"})
    assert native == {CF_UNICODETEXT: "one\r\ntwo\r\nthree\r\n\0".encode("utf-16-le")}
    assert from_windows(native) == {TEXT: b"one\r\ntwo\r\nthree\r\n"}


@quick
@given(st.text("ab\r\n東"))
def test_text_does_not_grow_on_a_second_visit_to_windows(typed):
    native = to_windows({TEXT: b"x" + typed.encode()})
    assert to_windows(from_windows(native)) == native


def test_t3_surrogate_pairs_stay_whole_and_padding_after_the_text_is_dropped():
    native = to_windows({TEXT: UNICODE.encode()})[CF_UNICODETEXT]
    assert native == (UNICODE + "\0").encode("utf-16-le")
    assert from_windows({CF_UNICODETEXT: native + b"\xff\xd8junk!"}) == {TEXT: UNICODE.encode()}


def test_s6_an_address_gains_no_escapes_and_its_html_no_wrappers():
    address = "https://example.org/資料/"
    content = {TEXT: address.encode(), HTML: f'<a href="{address}">資料</a>'.encode()}
    native = to_windows(content)
    assert html_part(native["HTML Format"], b"StartFragment", b"EndFragment") == content[HTML]
    assert html_part(native["HTML Format"], b"StartHTML", b"EndHTML").endswith(b"</body></html>")
    assert from_windows(native) == content


@pytest.mark.parametrize(
    "document",
    [
        '<HTML><head><title>é</title></head><BODY class="a"><p>é</p></BODY></HTML>',
        "<html><p>no body</p></html>",
        "<body>never closed",
    ],
)
def test_a_whole_document_is_marked_in_place(document):
    native = to_windows({HTML: document.encode()})
    assert native["HTML Format"].lower().count(b"<html") == document.lower().count("<html")
    assert from_windows(native) == {HTML: document.encode()}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (b"<html>\r\n<body>\r\n", b"\r\n</body>\r\n</html>", b"<td>4"),
        (b"<html><body><table>", b"</table></body></html>", None),
    ],
    ids=["browser", "spreadsheet"],
)
def test_html_from_windows_keeps_only_context_that_matters(before, after, expected):
    header = b"Version:1.0\r\nStartHTML:%04d\r\nEndHTML:%04d\r\nStartFragment:%04d\r\n"
    header += b"EndFragment:%04d\r\nSourceURL:https://example.org/\r\n"
    document = before + b"<!--StartFragment--><td>4<!--EndFragment-->" + after
    at = len(header % (0, 0, 0, 0))
    start = at + document.index(b"<td>")
    native = header % (at, at + len(document), start, start + 5) + document + b"\0\0"
    assert from_windows({"HTML Format": native}) == {HTML: expected or before + b"<td>4" + after}


def test_d4_file_names_are_decoded_exactly_once_and_dropped_as_a_copy():
    uris = b"file:///C:/t/a%20b.txt\r\nfile:///C:/t/5%2520off.txt\r\nfile:///C:/t/%E8%A8%88%23\r\n"
    native = to_windows({URI_LIST: uris})
    names = "C:\\t\\a b.txt\0C:\\t\\5%20off.txt\0C:\\t\\計#\0\0"
    assert native[CF_HDROP] == struct.pack("<5I", 20, 0, 0, 0, 1) + names.encode("utf-16-le")
    assert native["Preferred DropEffect"] == b"\1\0\0\0"
    assert from_windows(native) == {URI_LIST: uris}


@pytest.mark.parametrize("uri", [b"file://host/share/a", b"file:////host/a", b"https://a.example/"])
def test_only_files_on_a_drive_are_dropped(uri):
    assert CF_HDROP not in to_windows({URI_LIST: uri})


def test_a_picture_is_also_a_bitmap_on_windows_and_a_bitmap_becomes_a_png():
    native = to_windows({PNG: picture()})
    assert from_windows(native) == {PNG: picture()}
    assert struct.unpack_from("<IiiHH", native[CF_DIB]) == (40, 5, 3, 1, 24)
    assert pixels(from_windows({CF_DIB: native[CF_DIB]})[PNG]) == pixels(picture())


def test_a_screenshot_with_colour_masks_and_no_alpha_is_opaque():
    header = struct.pack("<IiiHHI20x3I", 40, 1, 2, 1, 32, 3, 0xFF0000, 0xFF00, 0xFF)
    png = from_windows({CF_DIB: header + b"\3\2\1\0" + b"\6\5\4\0"})[PNG]
    assert Image.open(io.BytesIO(png)).convert("RGBA").tobytes() == b"\4\5\6\xff\1\2\3\xff"


def test_transparency_is_white_in_the_bitmap_and_a_damaged_picture_has_none():
    assert pixels(to_windows({PNG: picture(mode="RGBA", colour=0)})[CF_DIB])[-3:] == b"\xff" * 3
    assert to_windows({PNG: b"damaged"}) == {"PNG": b"damaged"}


@quick
@given(st.sampled_from([CF_UNICODETEXT, CF_HDROP, CF_DIB, "HTML Format"]), st.binary(max_size=80))
def test_damaged_windows_formats_give_a_known_type_or_nothing(name, data):
    assert from_windows({name: data}).keys() <= {TEXT, URI_LIST, PNG, HTML}


@pytest.mark.parametrize(
    ("native", "secret"),
    [
        ({"ExcludeClipboardContentFromMonitorProcessing": b""}, True),
        ({"Clipboard Viewer Ignore": b""}, True),
        ({"CanIncludeInClipboardHistory": bytes(4)}, True),
        ({"CanUploadToCloudClipboard": bytes(8)}, True),
        ({"CanIncludeInClipboardHistory": b"\1\0\0\0"}, False),
        (windows_formats.encode(text(b"pw", secret=True)), True),
        (windows_formats.encode(text(b"plain")), False),
    ],
)
def test_p1_windows_markers(native, secret):
    assert windows_formats.is_secret(native, native.get) == secret


def test_p1_macos_markers():
    assert macos_formats.is_secret(macos_formats.encode(text(b"pw", secret=True))[0])
    assert macos_formats.is_secret({"org.nspasteboard.TransientType"})
    assert macos_formats.is_secret({"public.utf8-plain-text", "com.agilebits.onepassword"})
    assert not macos_formats.is_secret(macos_formats.encode(text(b"plain"))[0])


def test_macos_keeps_every_format_and_labels_html_once():
    content = {TEXT: "é\r\n".encode(), HTML: "<b>é</b>".encode(), PNG: picture()}
    (item,) = macos_formats.encode(clip(content))
    assert from_macos(item) == content | {HTML: b'<meta charset="utf-8">' + content[HTML]}
    assert macos_formats.encode(clip(from_macos(item))) == [item]


def test_macos_turns_a_lone_tiff_into_a_png():
    assert pixels(from_macos({"public.tiff": picture("TIFF")})[PNG]) == pixels(picture())


def test_macos_has_one_item_for_each_file_and_ignores_the_finders_icon():
    uris = b"file:///a%20b\r\nfile:///c\r\n"
    items = macos_formats.encode(clip({URI_LIST: uris}))
    assert items == [{"public.file-url": b"file:///a%20b"}, {"public.file-url": b"file:///c"}]
    assert from_macos({"public.tiff": picture("TIFF")}, uris.decode().split()) == {URI_LIST: uris}


def test_one_raster_picture_is_read_beside_a_vector_one():
    names = ["image/jpeg", "image/bmp", "image/svg+xml"]
    assert [mime for mime, _ in targets.choose(names)] == ["image/jpeg", "image/svg+xml"]


def test_formats_past_the_limits_of_a_snapshot_are_left_out():
    chosen = targets.choose(["x/" + "y" * 300, "", *(f"x/{n}" for n in range(999)), "STRING"])
    assert [mime for mime, _ in chosen] == [TEXT, *(f"x/{n}" for n in range(FORMATS_MAX - 1))]


def test_web_addresses_are_not_offered_to_file_managers():
    assert list(targets.offer(clip({URI_LIST: b"https://example.org/\r\n"}))) == [URI_LIST]
