"""Whatever has happened to history, a search gives what a plain scan of its texts would."""

import unicodedata
from random import Random

import pytest

from tests.search.support import copy
from uniclip_actors.actors.search import postings
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.bin import DeleteEntries, ExecutePlan, PrepareRestore
from uniclip_actors.messages.operations.history import PinEntry
from uniclip_actors.messages.operations.search import (
    CountMatches,
    RebuildSearchIndex,
    SearchHistory,
)
from uniclip_actors.messages.operations.space import ResetSpace
from uniclip_actors.testing import World

ALPHABETS = (
    "abcdeABC",
    "aeéÉèñßsｓＡﬁi\u0301",
    "明天下午会议室",
    "かがカｶﾞ",
    "ภาษไทย",
    "한국어하",
    "αάΣςσжЖ",
    "a_/.(%*\\\0🙂",
)


def simplify(text):
    """The scan's own folding, which is enough for these alphabets."""
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return " ".join("".join(c for c in decomposed if not "\u0300" <= c <= "\u036f").split())


def random_text(random):
    alphabet = "".join(random.sample(ALPHABETS, 2))
    return "".join(
        "".join(random.choices(alphabet, k=random.randint(1, 7)))
        + random.choice([" ", " ", "", "\n", " \t "])
        for _ in range(random.choice([1, 3, 8, 8, 250]))
    )


def random_query(random, texts):
    """The query as typed, and its meaning: clauses of (needle, whether it is wanted)."""
    typed, clauses = [], []
    for _ in range(random.choice([1, 1, 2, 3])):
        source = random.choice([*texts, random_text(random)])
        start = random.choice([random.randrange(len(source)), min(508, len(source) - 1)])
        part = source[start : start + random.choice([1, 2, 3, 4, 6, 12, 40])]
        part = random.choice([part, part.upper(), unicodedata.normalize("NFD", part)])
        if not simplify(part):
            continue
        wanted = random.random() < 0.8
        if clauses and random.random() < 0.4:
            typed.append("OR")
        else:
            clauses.append([])
        typed.append(part if wanted and part.split() == [part] else f'{"-" * (not wanted)}"{part}"')
        clauses[-1].append((simplify(part), wanted))
    return " ".join(typed), clauses


def every_page(node, query, limit, wanted):
    ids, cursor = [], None
    while True:
        page = node.execute(SearchHistory(query, limit, cursor, wanted))
        ids += [hit.id for hit in page.entries]
        if not (cursor := page.next):
            return ids


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(6, 100))]
)
def test_search_agrees_with_a_scan(seed, monkeypatch):
    if seed % 2:  # Small segments, so that a short history spans several.
        monkeypatch.setattr(postings, "_PLACE_BITS", 4)
        monkeypatch.setattr(postings, "_PLACES", 16)
    random = Random(seed)
    texts, binned, pinned = {}, set(), set()
    with World(seed) as world:
        node = world.founded("a")

        def live():
            return [entry for entry in reversed(texts) if entry not in binned]

        def add(text):
            entry = copy(node, text)
            texts.pop(entry, None)
            texts[entry] = text

        def delete(forever):
            entry = random.choice(live())
            node.execute(DeleteEntries((entry,), forever=forever))
            texts.pop(entry) if forever else binned.add(entry)

        def bring_back():
            for entry in sorted(binned)[:1]:
                node.execute(ExecutePlan(node.execute(PrepareRestore((entry,)))))
                binned.remove(entry)

        def pin():
            pinned.add(entry := random.choice(live()))
            node.execute(PinEntry(entry))

        def write():
            delete(forever=False)  # A deletion is written at the next quiet moment.
            world.advance(seconds=5)

        events = [
            *[write, pin, bring_back, node.restart, lambda: delete(True), lambda: delete(False)]
            * 2,
            *[lambda: add(texts[random.choice(live())]), write] * 2,
            lambda: node.execute(ResetSpace()),
            lambda: node.execute(RebuildSearchIndex()),
            lambda: node.kill_actor("search") or world.advance(seconds=1),
        ]
        matched = 0
        for event in random.sample(events, len(events)):
            for _ in range(4):
                add(random_text(random))
            event()
            simplified = {entry: simplify(texts[entry]) for entry in live()}
            for _ in range(8):
                query, clauses = random_query(random, list(texts.values()))
                only_pinned = random.choice([None, None, None, True, False])
                expected = [
                    entry
                    for entry, text in simplified.items()
                    if all(any((part in text) == wanted for part, wanted in c) for c in clauses)
                    and only_pinned in (None, entry in pinned)
                ]
                limit = random.choice([7, 1000])
                wanted = EntryFilter(pinned=only_pinned)
                assert every_page(node, query, limit, wanted) == expected
                assert node.execute(CountMatches(query, wanted)) == len(expected)
                matched += bool(expected)
        assert matched > 40
