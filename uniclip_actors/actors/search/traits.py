"""What an entry looks like: a link, code or a folder, and the extensions of its files."""

import re
from collections.abc import Iterator

from uniclip_actors.matching import fold_tag
from uniclip_actors.messages.manifest import Item, ItemKind
from uniclip_actors.messages.operations.search import EXTENSION_CHARACTERS_MAX, Trait

_JUDGED_CHARACTERS = 4096
_LINKS = re.compile(r"(?:\s*https?://\S++)+\s*", re.IGNORECASE)
_CODE_LINE = re.compile(
    r"""  \#!/ | \#include\ *[<"] | </?[a-z][\w-]*[\s>].*>$
        | (?:def|class|if|elif|for|while|with)\ .*[(=\[.].*:$ | (?:else|try|finally):$
        | (?:import\ [\w.]+|from\ [\w.]+\ import\ .*)$
        | (?:const|let|var)\ \w+\ *[:=] | (?:function|func|fn|def)\ \w+\(
        | SELECT\ .*\ FROM\  | INSERT\ INTO\  | CREATE\ TABLE\ [^\n]
        | [\w.\[\]]+\ [-+|:]?=\ \S | (?:return\ )?[\w.]+\(.*[(),;]$ | "[^"]*":\ | [)\]}]+[,;]?$
        | .*(?:\{|[)\]];)$""",
    re.VERBOSE,
)
_LINES_JUDGED = 12


def of_text(text: str) -> tuple[Trait, ...]:
    start = text[:_JUDGED_CHARACTERS]
    if _LINKS.fullmatch(start):
        return (Trait.LINK,)
    lines = [line.strip()[:200] for line in start.split("\n", _LINES_JUDGED)[:_LINES_JUDGED]]
    verdicts = [bool(_CODE_LINE.match(line)) for line in lines if line]
    return (Trait.CODE,) if any(verdicts) and 3 * sum(verdicts) >= len(verdicts) else ()


def extensions_of(item: Item) -> Iterator[str]:
    """`a.tar.gz` has both `gz` and `tar.gz`. `.profile` has none."""
    if item.kind is not ItemKind.FOLDER:
        endings = item.name[1:].rsplit(".", 2)[1:]
        for extension in (".".join(endings[-1:]), ".".join(endings)):
            if 0 < len(extension) <= EXTENSION_CHARACTERS_MAX:
                yield fold_extension(extension)


def fold_extension(extension: str) -> str:
    return fold_tag(extension).removeprefix("*").removeprefix(".")
