"""A board as a file. Whatever a snippet says, it stays text there."""

import re
from collections.abc import Iterable

import msgspec

from uniclip_actors.messages.values import TEXT, Snapshot
from uniclip_actors.messages.wire.workspace import Change, Item, Place

# A terminal would obey these, so each shows as its picture. JSON escapes them instead.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)"
_PUNCTUATION = r"[!-/:-@\[-`{-~]"


def text_of(content: Snapshot) -> str | None:
    """Its plain text, or else the source of its markup. An image has none."""
    texts = [x for x in content.representations if x.mime.startswith("text/")]
    best = min(texts, key=lambda each: each.mime != TEXT, default=None)
    return best.data.decode(errors="replace") if best else None


def render(file_name: str, board: str, snippets: Iterable[Item]) -> bytes:
    ending = file_name.rpartition(".")[2].casefold()
    if ending == "json":
        return as_json(snippets)
    texts = _texts(snippets)
    if ending == "md":
        blocks = [f"# {_escaped(board)}\n"]
        blocks += [f"## {_escaped(place.name)}\n\n{_fenced(text)}" for place, text in texts]
    else:
        blocks = [f"{board}\n{'=' * len(board)}\n"]
        blocks += [f"[{place.name}]\n{_ended(text)}" for place, text in texts]
    return re.sub(_CONTROLS, _picture, "\n".join(blocks)).encode()


def as_json(snippets: Iterable[Item | Change]) -> bytes:
    """In a form that the import reads."""
    rows = [{"board": at.board, "name": at.name, "text": text} for at, text in _texts(snippets)]
    return msgspec.json.format(msgspec.json.encode({"snippets": rows})) + b"\n"


def _texts(snippets: Iterable[Item | Change]) -> list[tuple[Place, str]]:
    found = [
        (each.place, text)
        for each in snippets
        if isinstance(each.value, Snapshot) and (text := text_of(each.value))
    ]
    return sorted(found, key=lambda pair: (pair[0].board, pair[0].name))


def _escaped(name: str) -> str:
    return re.sub(_PUNCTUATION, r"\\\g<0>", name)


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{_ended(text)}{fence}\n"


def _ended(text: str) -> str:
    return text.removesuffix("\n") + "\n"


def _picture(control: re.Match[str]) -> str:
    code = ord(control[0])
    return chr(0x2400 + code) if code < 0x20 else "\N{REPLACEMENT CHARACTER}"
