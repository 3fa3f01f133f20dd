"""Turns a peer's names into names that this system can hold, each once, inside one folder."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from uniclip_actors.messages.manifest import TOP, Item

NAME_BYTES_MAX = 255

_FORBIDDEN = re.compile(r"[/\x00]|\A\.{0,2}\Z")
_FORBIDDEN_ON_WINDOWS = re.compile(r'[/\\<>:"|?*\x00-\x1f]|[. ]\Z|\A\Z')
_WINDOWS_DEVICE = re.compile(
    r"(?i)\A(?=(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|\Z))"
)
_SUFFIX = re.compile(r"(?<=.)(\.tar)?\.\w{1,12}\Z")
_ENCODING = sys.getfilesystemencoding()


class NameRules(NamedTuple):
    windows: bool = False
    folds: bool = False
    """Names that differ only in case or in Unicode normalisation are one name."""

    def legal(self, name: str) -> str:
        if self.windows:
            name = _WINDOWS_DEVICE.sub("_", _FORBIDDEN_ON_WINDOWS.sub("_", name))
        else:
            name = _FORBIDDEN.sub("_", name)
        name = name.encode(_ENCODING, "ignore").decode(_ENCODING) or "_"
        return name if len(name.encode()) <= NAME_BYTES_MAX else self.legal(numbered(name, 1))

    def identity(self, name: str) -> str:
        # Windows compares in upper case, which joins a few letters that case folding keeps apart.
        return unicodedata.normalize("NFD", name).upper().casefold() if self.folds else name


def numbered(name: str, number: int) -> str:
    """`bill.pdf`, `bill (2).pdf` and so on, with the stem shortened if it must be."""
    cut = found.start() if (found := _SUFFIX.search(name)) else len(name)
    ending = (f" ({number})" if number > 1 else "") + name[cut:]
    room = NAME_BYTES_MAX - len(ending.encode())
    return name[:cut].encode(errors="replace")[:room].decode(errors="ignore") + ending


def local_names(items: Sequence[Item], rules: NameRules) -> list[str]:
    """The same items always get the same names, and no substitute displaces a real name."""
    names = [rules.legal(item.name) for item in items]
    taken: set[tuple[int, str]] = set()

    def claim(parent: int, name: str) -> bool:
        before = len(taken)
        taken.add((parent, rules.identity(name)))
        return len(taken) > before

    unplaced = [
        index
        for index, item in enumerate(items)
        if names[index] != item.name or not claim(item.parent, item.name)
    ]
    tried: Counter[tuple[int, str]] = Counter()
    for index in unplaced:
        parent, wanted = items[index].parent, names[index]
        # Long names that differ only in what the number displaces must share one count.
        family = parent, rules.identity(numbered(wanted, len(items) + 1))
        while not claim(parent, names[index]):
            tried[family] += 1
            names[index] = numbered(wanted, tried[family] + 1)
    return names


def stays_inside(target: str, depth: int) -> bool:
    """Whether a link, `depth` folders below a copied folder, can only lead into that folder.

    `..` may only come first, where it climbs real folders. After a name it could follow another
    link, and so climb from anywhere.
    """
    steps = [step for step in target.split("/") if step not in ("", ".")]
    climbs = next((index for index, step in enumerate(steps) if step != ".."), len(steps))
    return (
        target[:1] not in ("", "/")
        and climbs <= depth
        and ".." not in steps[climbs:]
        and not re.search(r"[\\\x00]|\A.:", target)
    )


def path_in_copy(items: Sequence[Item], parent: int, name: str) -> str:
    names = [name]
    while parent != TOP:
        names.append(items[parent].name)
        parent = items[parent].parent
    return "/".join(reversed(names))
