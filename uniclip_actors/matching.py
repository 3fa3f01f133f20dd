"""The query language, as pure functions of text. Whatever is searched matches by these rules."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

Span = tuple[int, int]
"""The start and end of a match, in characters."""

_IGNORED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"  # Accents.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # Hebrew and Arabic points.
    "\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"  # What cannot be seen.
)
"""The marks of Thai, kana and the Indic scripts are part of the spelling, so they stay."""
_LOOK_ALIKES = str.maketrans(
    {"æ": "ae", "œ": "oe", **dict(zip("øłđðħı‘’“”‐", "olddhi''\"\"-", strict=True))}
)
_TOKEN = re.compile(r'(?P<minus>-(?=[\w"“]))?(?:["“](?P<phrase>[^"“”]+)["”](?!\S)|(?P<word>\S+))')
_OPERATORS = ("AND", "OR")


def fold(text: str) -> str:
    """Removes case, accents and width. Each character folds alone, so text can fold in pieces."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


def fold_each(text: str) -> list[str]:
    """What each character folds to, which may be none or several."""
    return list(map(_fold_character, text))


def fold_tag(tag: str) -> str:
    """Equal for all spellings of one tag. Unlike in text, accents tell tags apart."""
    return unicodedata.normalize("NFC", tag).strip().casefold()


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    caseless = unicodedata.normalize("NFKD", character).casefold()
    return _IGNORED.sub("", unicodedata.normalize("NFKD", caseless)).translate(_LOOK_ALIKES)


def unfold(text: str, spans: list[Span]) -> list[Span]:
    """Turns spans of `fold(text)` into spans of `text`, with the accents of their last letters."""
    if text.isascii():
        return spans
    ends = list(accumulate(map(len, map(_fold_character, text))))
    return [
        (bisect_right(ends, start), bisect_right(ends, ends[bisect_left(ends, end)]))
        for start, end in spans
    ]


class Needle:
    """A word or a phrase. Any run of white space matches any other."""

    def __init__(self, words: list[str], *, excluded: bool) -> None:
        self.text = " ".join(words)
        self.excluded = excluded
        self._phrase = re.compile(r"\s+".join(map(re.escape, words))) if len(words) > 1 else None

    def find(self, folded: str, start: int = 0) -> Span | None:
        if self._phrase:
            match = self._phrase.search(folded, start)
            return match.span() if match else None
        at = folded.find(self.text, start)
        return None if at < 0 else (at, at + len(self.text))

    def accepts(self, folded: str) -> bool:
        if not self.excluded:
            return self.find(folded) is not None
        # People search for `rm -rf`, so a text that has the minus sign too is not ruled out.
        typed = f"-{self.text}"
        return not self.find(folded) or folded.startswith(typed) or f" {typed}" in folded

    def spans(self, folded: str) -> Iterator[Span]:
        end = 0
        while span := self.find(folded, end):
            yield span
            end = span[1]


class Query:
    """Every string is a query. It matches a text that satisfies a needle of each clause."""

    def __init__(self, typed: str) -> None:
        self.clauses: list[list[Needle]] = []
        tokens = list(_TOKEN.finditer(typed))
        operator = None
        for token in tokens:
            if token[0] in _OPERATORS and self.clauses and not operator and token != tokens[-1]:
                operator = token[0]
            elif words := fold(token["phrase"] or token["word"]).split():
                if operator != "OR":
                    self.clauses.append([])
                self.clauses[-1].append(Needle(words, excluded=bool(token["minus"])))
                operator = None
        self._wanted = [each for clause in self.clauses for each in clause if not each.excluded]

    def matches(self, folded: str) -> bool:
        # This runs for every candidate, and plain loops take a third of the time of all(any()).
        for clause in self.clauses:
            for needle in clause:
                if needle.accepts(folded):
                    break
            else:
                return False
        return True

    def first(self, folded: str) -> Span | None:
        """The earliest match."""
        return min(filter(None, [needle.find(folded) for needle in self._wanted]), default=None)

    def spans(self, folded: str) -> tuple[Span, ...]:
        """Every match: in order, and with overlaps joined."""
        return _joined([span for needle in self._wanted for span in needle.spans(folded)])

    def highlights(self, text: str) -> tuple[Span, ...]:
        """The same, in a text that is not folded."""
        return _joined(unfold(text, list(self.spans(fold(text)))))


def _joined(spans: list[Span]) -> tuple[Span, ...]:
    if len(spans) < 2:
        return tuple(spans)
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple(joined)
