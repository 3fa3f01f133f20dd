"""The text that a person would say an entry holds."""

import re
from html import unescape
from typing import NamedTuple
from urllib.parse import unquote

from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.actors.search.traits import extensions_of, of_text
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.history import TEXT_BYTES_MAX
from uniclip_actors.messages.manifest import ItemKind, read_manifest
from uniclip_actors.messages.operations.search import Trait
from uniclip_actors.messages.values import FILES, HTML, RTF, TEXT, URI_LIST, Snapshot

# html.parser cannot be paused, and takes quadratic time over tags that are never closed.
_HTML_TOKEN = re.compile(
    r"""  <!--.*?(?:-->|\Z)
        | <(?P<hidden>script|style)\b.*?(?:</(?P=hidden)\s*>|\Z)
        | </?(?P<tag>[a-z!?][^\s/>]*)(?:[^>=]+|=\s*"[^"]*"|=\s*'[^']*'|=)*+>?
        | (?P<text>.[^<&]{0,1024})""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_LINK = re.compile(r"""\shref\s*=\s*["']?([^"'\s>]{1,4096})""", re.IGNORECASE)
"""Bounded like a run of text: `unescape` raises on a number with over 4,300 digits."""
_INLINE_TAG = re.compile(
    "a|abbr|b|code|del|em|font|i|ins|kbd|mark|s|small|span|strong|sub|sup|u|wbr", re.IGNORECASE
)
"""These can stand inside a word. Any other tag parts words."""


class Extract(NamedTuple):
    text: str
    traits: tuple[Trait, ...]
    extensions: tuple[str, ...] = ()


def extract(snapshot: Snapshot) -> Steps[Extract]:
    """The names of its files; or else plain text, then the text and links of HTML, and links."""
    if (manifest := snapshot.get(FILES)) is not None:
        return (yield from _files(manifest))
    plain = snapshot.get(TEXT)
    parts = [_decode(plain)] if plain else []
    for each in snapshot.representations:
        yield
        if each.mime == HTML:
            parts += yield from _text_and_links(_decode(each.data))
        elif each.mime == URI_LIST:
            parts.append((yield from _links(_decode(each.data))))
        elif not plain and each.mime != RTF:
            parts.append(_decode(each.data))
    return Extract(
        "\n".join(dict.fromkeys(filter(None, parts))), of_text(parts[0]) if parts else ()
    )


def _files(manifest: bytes) -> Steps[Extract]:
    try:
        items = read_manifest(manifest).items
    except ProtocolError:  # The preview then stands in for the names.
        return Extract("", ())
    names: list[str] = []
    extensions: set[str] = set()
    traits: tuple[Trait, ...] = ()
    for item in items:
        yield
        names.append(item.name)
        extensions.update(extensions_of(item))
        if item.kind is ItemKind.FOLDER:
            traits = (Trait.FOLDER,)
    return Extract("\n".join(names), traits, tuple(sorted(extensions)))


def _decode(data: bytes) -> str:
    return data[:TEXT_BYTES_MAX].decode(errors="replace")


def _text_and_links(html: str) -> Steps[list[str]]:
    text: list[str] = []
    links: list[str] = []
    for token in _HTML_TOKEN.finditer(html):
        yield
        if token["text"]:
            text.append(unescape(token["text"]))
        elif token["tag"] and not _INLINE_TAG.fullmatch(token["tag"]):
            text.append("\n")
        elif token["tag"] and (link := _LINK.search(token[0])):
            links.append(unescape(link[1]))
    return ["".join(text).strip(), "\n".join(links)]


def _links(uri_list: str) -> Steps[str]:
    """Each as it was copied, and as it reads."""
    links: list[str] = []
    for line in re.finditer(r"[^\r\n]+", uri_list):
        yield
        links += dict.fromkeys((line[0], unquote(line[0][:4096])))
    return "\n".join(links)
