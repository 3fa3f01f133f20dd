"""Between representations and the names that X11 and Wayland applications give their formats.

Applications offer one piece of content under many names. Each is read once, under the best name,
and offered again under all of them.
"""

from collections.abc import Sequence

from uniclip_actors.messages.uris import uri_lines
from uniclip_actors.messages.values import FORMATS_MAX, HTML, PNG, TEXT, URI_LIST, Snapshot

SECRET_HINT = "x-kde-passwordManagerHint"
_SECRET_HINTS = frozenset(
    {
        SECRET_HINT,
        "application/x-nspasteboard-concealed-type",
        "org.nspasteboard.ConcealedType",
        "ExcludeClipboardContentFromMonitorProcessing",
        # KDE's Klipper refills an emptied clipboard with an old copy, which may have been private.
        "application/x-kde-onlyReplaceEmpty",
    }
)
_GNOME_FILES = ("x-special/gnome-copied-files", "x-special/mate-copied-files")
_KDE_FILES = "application/x-kde4-urilist"
_KDE_CUT = "application/x-kde-cutselection"

# Best first.
_TEXT_NAMES = (
    "UTF8_STRING",
    "text/plain;charset=utf-8",
    "text/plain;charset=UTF-8",
    TEXT,
    "STRING",
    "TEXT",
)
_FILE_NAMES = (URI_LIST, _KDE_FILES, *_GNOME_FILES)
_NOT_CONTENT = (
    _KDE_CUT,
    # Handles that mean something only to the process or machine that issued them.
    "application/vnd.portal.",
    "application/x-gtk-local-dnd",
    "application/x-libreoffice-internal-id-",
    "application/x-openoffice-link",
    "chromium/x-internal-",
    # The address of the page that was copied from.
    "chromium/x-source-url",
    "text/x-moz-url-priv",
    # A toolkit's private copy of the picture.
    "application/x-qt-image",
    "application/x-openoffice-bitmap",
    "application/ico",
    "text/ico",
    # The same text in other character sets.
    "text/plain;",
    "text/html;",
)
_MIME_CHARS_MAX = 255


def is_secret(names: Sequence[str]) -> bool:
    return not _SECRET_HINTS.isdisjoint(names)


def choose(names: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each representation worth reading, with the names to try for it in turn.

    The common formats come first, so they are in hand if the owner hangs on an exotic one.
    """
    chosen = {TEXT: [name for name in _TEXT_NAMES if name in names]}
    if others := [name for name in names if name not in _TEXT_NAMES and _is_content(name)]:
        chosen[HTML] = []
        chosen[URI_LIST] = [name for name in _FILE_NAMES if name in others]
        pictures = [name for name in others if _is_raster(name)]
        for name in [PNG] if PNG in pictures else pictures[:1]:
            chosen[name] = [name]
        chosen |= {
            name: [name] for name in others if name not in _FILE_NAMES and not _is_raster(name)
        }
    return [(mime, tried) for mime, tried in chosen.items() if tried][:FORMATS_MAX]


def decode(name: str, data: bytes) -> bytes:
    """The representation's bytes, from what the owner gave for `name`."""
    if name == "STRING":
        return data.decode("latin-1").encode()
    if name in _GNOME_FILES:
        _copy_or_cut, _, listed = data.partition(b"\n")
        return b"".join(uri + b"\r\n" for uri in uri_lines(listed))
    return data


def offer(snapshot: Snapshot) -> dict[str, bytes]:
    """Each name to offer, with bytes that `encode` finishes when an application asks for them."""
    offered = {
        each.mime: each.data
        for each in snapshot.representations
        # A file manager's formats come from the URI list alone, which the engine has checked.
        if not _is_protocol(each.mime) and each.mime not in (*_GNOME_FILES, _KDE_FILES, _KDE_CUT)
    }
    if (text := offered.get(TEXT)) is not None:
        offered |= dict.fromkeys((*_TEXT_NAMES, "COMPOUND_TEXT"), text)
    if files := file_uris(offered.get(URI_LIST, b"")):
        # Always a copy: pasting a cut would move the files out of the cache.
        offered |= dict.fromkeys(_GNOME_FILES, b"\n".join([b"copy", *files]))
        offered |= {_KDE_FILES: offered[URI_LIST], _KDE_CUT: b"0"}
    if offered and snapshot.secret:
        offered[SECRET_HINT] = b"secret"
    return offered


def encode(name: str, data: bytes) -> bytes:
    if name == "STRING":
        return data.decode(errors="replace").encode("latin-1", errors="replace")
    if name == "COMPOUND_TEXT" and not data.isascii():
        return b"\x1b%G" + data + b"\x1b%@"  # ISO 2022's escapes into and out of UTF-8.
    return data


def file_uris(uri_list: bytes) -> list[bytes]:
    """The URIs if all of them name files, and otherwise none."""
    listed = uri_lines(uri_list)
    return listed if all(uri.startswith(b"file:") for uri in listed) else []


def _is_protocol(name: str) -> bool:
    """X11 spells in capitals the targets that ask a question (TARGETS) or act (DELETE)."""
    return "\0" in name or (name.isupper() and "/" not in name)


def _is_content(name: str) -> bool:
    return 0 < len(name) <= _MIME_CHARS_MAX and not (
        _is_protocol(name) or name in _SECRET_HINTS or name.startswith(_NOT_CONTENT)
    )


def _is_raster(name: str) -> bool:
    return name.startswith("image/") and "svg" not in name
