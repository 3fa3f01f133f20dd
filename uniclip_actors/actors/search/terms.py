"""What a document is filed under, and what a search looks up.

The terms of a text are its runs of up to three characters, so no script is split into words.
A document that matches has every term of the query. One that has them all is only a candidate.
"""

import re
from collections.abc import Iterable, Iterator
from operator import add

from uniclip_actors.actors.search.documents import PIECE_CHARACTERS, Document
from uniclip_actors.actors.search.traits import fold_extension
from uniclip_actors.matching import Query, fold_tag
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.search import ContentFilter

EVERYTHING = ""
"""Every document has this term."""

Condition = list[list[str]]
"""A candidate has all the terms of any one of these lists."""

RUN_MAX = 3
_LOOKUPS_MAX = 12
_SPACES = re.compile(r"\s+")
_IDEOGRAPHS = re.compile("[\u2e80-\U0010ffff]+")
"""Two of these say as much as a word, so longer runs of them would only fill the index."""
_LONGEST_RUNS = re.compile("(?=([^\u2e80-\U0010ffff]{3}|..?))")


def terms_of(document: Document) -> Iterator[Iterable[str]]:
    """A moment's work at a time. A term may come more than once.

    Of the runs that start at one place it gives only the longest. The shorter ones are its starts,
    and are filed once for a whole batch.
    """
    entry = document.entry
    yield [
        EVERYTHING,
        f"kind {entry.kind}",
        f"device {entry.device}",
        f"pinned {entry.pinned}",
        *[f"tagged {fold_tag(tag)}" for tag in entry.tags],
        *[f"trait {trait}" for trait in document.traits],
    ]
    for extension in document.extensions:
        yield [f"extension {extension}"]
    folded, piece = document.folded, ""
    for start in range(0, len(folded), PIECE_CHARACTERS):
        piece = _SPACES.sub(" ", piece[1 - RUN_MAX :] + folded[start : start + PIECE_CHARACTERS])
        yield set(_LONGEST_RUNS.findall(piece))


def conditions(query: Query, wanted: EntryFilter, content: ContentFilter) -> list[Condition]:
    """A candidate meets them all. An exclusion says nothing of the terms that a document has."""
    found = [
        [_telling_terms(needle.text) for needle in clause]
        for clause in query.clauses
        if not any(needle.excluded for needle in clause)
    ]
    tags = [f"tagged {fold_tag(tag)}" for tag in wanted.tags]
    found += (
        [[f"kind {kind}"] for kind in wanted.kinds],
        [[f"device {device}"] for device in wanted.devices],
        [tags] if tags and wanted.all_tags else [[tag] for tag in tags],
        [[f"trait {trait}"] for trait in content.traits],
        [[f"extension {fold_extension(each)}"] for each in content.extensions],
        [] if wanted.pinned is None else [[f"pinned {wanted.pinned}"]],
    )
    return [condition for condition in found if condition] or [[[EVERYTHING]]]


def _telling_terms(needle: str) -> list[str]:
    """The longest terms of a needle, or of a long needle a few from all along it."""
    terms = [pair for pair in map(add, needle, needle[1:]) if _IDEOGRAPHS.search(pair)]
    for letters in filter(None, _IDEOGRAPHS.split(needle)):
        starts = range(max(1, len(letters) - RUN_MAX + 1))
        terms += [letters[start : start + RUN_MAX] for start in starts]
    return terms[:: 1 + len(terms) // _LOOKUPS_MAX] or [needle]
