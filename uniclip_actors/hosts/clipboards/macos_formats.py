"""Between representations and the items of the macOS pasteboard. No system calls."""

from collections.abc import Callable, Collection, Iterator, Sequence

from uniclip_actors.hosts.clipboards import targets
from uniclip_actors.messages.values import HTML, PNG, RTF, TEXT, URI_LIST, Snapshot

FILE_URL = "public.file-url"
SOURCE = "org.nspasteboard.source"
_CONCEALED = "org.nspasteboard.ConcealedType"
_SECRET_TYPES = frozenset(
    {
        _CONCEALED,
        "org.nspasteboard.TransientType",
        # Their forerunners, which nspasteboard.org asks readers to honour too.
        "com.agilebits.onepassword",
        "de.petermaurer.TransientPasteboardType",
        "com.typeit4me.clipping",
        "Pasteboard generator type",
    }
)
_TIFF = "public.tiff"
_TYPES = {
    TEXT: "public.utf8-plain-text",
    HTML: "public.html",
    RTF: "public.rtf",
    PNG: "public.png",
    "image/jpeg": "public.jpeg",
    "image/gif": "com.compuserve.gif",
    "image/svg+xml": "public.svg-image",
    "application/pdf": "com.adobe.pdf",
}
_CHARSET = b'<meta charset="utf-8">'


def is_secret(types: Collection[str]) -> bool:
    return not _SECRET_TYPES.isdisjoint(types)


def decode(
    types: Collection[str], get: Callable[[str], bytes], file_urls: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    if file_urls:
        # The Finder adds the files' names and icons, which are not what was copied.
        yield URI_LIST, "".join(url + "\r\n" for url in file_urls).encode()
        return
    for mime, _ in targets.choose([mime for mime, name in _TYPES.items() if name in types]):
        yield mime, get(_TYPES[mime])
    if _TIFF in types and _TYPES[PNG] not in types:
        from uniclip_actors.hosts.clipboards import pictures

        yield PNG, pictures.to_png(get(_TIFF), "TIFF")


def encode(snapshot: Snapshot) -> list[dict[str, bytes]]:
    """Each file is an item of its own. The other formats go with the first."""
    shared = {
        _TYPES[each.mime]: each.data for each in snapshot.representations if each.mime in _TYPES
    }
    if (html := snapshot.get(HTML)) and not html.isascii() and b"charset=" not in html[:1024]:
        shared[_TYPES[HTML]] = _CHARSET + html  # AppKit reads unlabelled HTML as Latin-1.
    items = [{FILE_URL: url} for url in targets.file_uris(snapshot.get(URI_LIST) or b"")] or [{}]
    items[0] |= shared
    if not items[0]:
        return []
    if snapshot.secret:
        items[0][_CONCEALED] = b""
    return items
