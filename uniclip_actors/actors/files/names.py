"""Turns a peer's names into names that this system can hold, each once, inside one folder."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from uniclip_actors.messages.manifest import ITEMS_MAX, TOP, Item, ItemKind

NAME_BYTES_MAX = 255

_PLAIN = re.compile(r"\w[\w .-]{0,254}", re.ASCII)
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
        if not self.windows and _PLAIN.fullmatch(name):
            return name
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


def local_names(names: Iterable[str], rules: NameRules) -> list[str]:
    """For the things in one folder."""
    items = [Item(TOP, name, ItemKind.FILE, 0, 0) for name in names]
    changed = substitutes(items, rules)
    return [changed.get(index, item.name) for index, item in enumerate(items)]


def substitutes(items: Iterable[Item], rules: NameRules) -> dict[int, str]:
    """By index. The same items always get the same names, and none displaces a real name."""
    taken: set[int] = set()  # Hashes, which take a third of the room that names would.

    def claim(parent: int, name: str) -> bool:
        before = len(taken)
        taken.add(hash((parent, rules.identity(name))))
        return len(taken) > before

    unplaced = [
        (index, item.parent, name)
        for index, item in enumerate(items)
        if (name := rules.legal(item.name)) != item.name or not claim(item.parent, name)
    ]
    names: dict[int, str] = {}
    tried: Counter[tuple[int, str]] = Counter()
    for index, parent, wanted in unplaced:
        names[index] = wanted
        # Long names that differ only in what the number displaces must share one count.
        family = parent, rules.identity(numbered(wanted, 2 * ITEMS_MAX))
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
