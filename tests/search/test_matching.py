import pytest

from uniclip_actors.matching import Query, fold


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("", "anything"),
        ("world HELLO", "Hello, world"),
        ("strasse", "Straße"),
        ("istanbul", "İSTANBUL"),
        ("lodz", "Łódź"),
        ("οδος", "ΟΔΌΣ"),
        ("abc123", "ＡＢＣ１２３"),
        ("ガイド", "ｶﾞｲﾄﾞ"),
        ("ภาษา", "เรียนภาษาไทย"),
        ("한국", "한국어"),
        ("שלום", "שָׁלוֹם"),
        ("don't", "don’t"),
        ("hyphen", "hy\N{SOFT HYPHEN}phen"),
        ('"new york"', "New\n   York"),
        ("“new york”", "new york"),
        ("tea OR coffee", "coffee"),
        ("tea AND milk", "milk tea"),
        ("hot tea OR coffee", "hot coffee"),
        ("tea -milk", "black tea"),
        ('tea -"with milk"', "milk with tea"),
        ("tea OR -milk", "water"),
        ("rm -rf", "sudo rm -rf build"),
        ("--force", "push --force"),
        ("a - b", "a - b"),
        ('print("hi', 'print("hi")'),
        ('"unclosed', 'an "unclosed quote'),
        ("OR", "either or"),
        ("tea OR", "tea or"),
        ("c++ (a|b)* [x", "c++ (a|b)* [x]"),
    ],
)
def test_a_query_matches(query, text):
    assert Query(query).matches(fold(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("tea milk", "black tea"),
        ("tea or coffee", "coffee"),
        ("hot tea OR coffee", "iced coffee"),
        ('"new york"', "york is new"),
        ("tea -milk", "tea with MILK"),
        ("tea -milk", "tea with oat-milk"),
        ('tea -"with milk"', "tea with\nmilk"),
        ("--force", "force"),
        ("a.c", "abc"),
        ("100%", "1000"),
        ("ガイド", "カイト"),
        ("ป่า", "ป้า"),
    ],
)
def test_a_query_does_not_match(query, text):
    assert not Query(query).matches(fold(text))


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("an", "Banana split, AND", ["anan", "AN"]),
        ("cafe noir", "cafe\N{COMBINING ACUTE ACCENT} ﬁn noir", ["cafe\u0301", "noir"]),
        ("ss e", "Maß ﬁne", ["ß", "e"]),
        ("in", "ß ﬁne", ["ﬁn"]),
        ('"a b" -c', "a \n b", ["a \n b"]),
    ],
)
def test_highlights_are_spans_of_the_text_as_it_was_copied(query, text, marked):
    assert [text[start:end] for start, end in Query(query).highlights(text)] == marked
