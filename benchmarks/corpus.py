"""A history that looks like a person's: code, prose, links and Chinese, mostly short."""

import re
import sysconfig
from itertools import accumulate
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

PLANTED = {"zeppelin": 1000, "meeting": 2}
"""Each is added to one text out of this many, which makes a rare word and a common one."""


def texts(count, seed=0):
    """All different. Code and prose are stretches of Python's own library and manual."""
    random = Random(seed)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = "".join(path.read_text(errors="replace") for path in library)
    comments = re.findall(r"^\s*# ([A-Za-z][a-z ,.']{30,})$", code, re.MULTILINE)
    prose = " ".join(" ".join([*topics.values(), *comments]).split())
    words = sorted(set(re.findall("[a-z]{4,12}", prose)))
    common_hanzi = bytes(b for row in range(176, 215) for at in range(161, 255) for b in (row, at))
    hanzi = common_hanzi.decode("gb2312")
    some_hanzi = _zipf(random, random.sample(hanzi, len(hanzi)))
    chinese_words = ["".join(some_hanzi(random.choice([1, 2, 2, 3]))) for _ in range(20_000)]
    some_chinese = _zipf(random, ["，", *chinese_words])
    some_hosts = _zipf(random, random.sample(words, 300))

    def length():
        """The median is 90 characters, and one in a hundred has over 1,400."""
        return 8 + int(random.lognormvariate(4.4, 1.2))

    def stretch(source):
        start = random.randrange(len(source) - 1000)
        return source[start : start + length()]

    def link():
        path = "/".join(random.choices(words, k=random.randint(1, 4)))
        return f"https://{some_hosts(1)[0]}.example/{path}?id={random.getrandbits(40):x}"

    makers = [
        *[lambda: stretch(code)] * 3,
        *[lambda: stretch(prose)] * 3,
        *[link] * 2,
        *[lambda: "".join(some_chinese(2 + length() // 5))] * 2,
    ]
    made = {}
    while len(made) < count:
        planted = [word for word, every in PLANTED.items() if len(made) % every == 0]
        made[" ".join([random.choice(makers)(), *planted])] = None
    return list(made)


def queries(history, count, seed=0):
    """What people type to get one of those texts back, and now and then a word that is in none."""
    random, made = Random(seed), []
    while len(made) < count:
        words = re.findall(r"\w+", random.choice(history))
        if len(words) < 3:
            continue
        at = random.randrange(len(words) - 1)
        word, following, other = words[at], words[at + 1], random.choice(words)
        if not word.isascii():
            word, following, other = word[-3:], following[:2], other[:2]
        forms = [
            word,
            word[: random.randint(1, 4)],
            word[1:-1] or word,
            f"{word} {other}",
            f'"{word} {following}"',
            f"{word} OR zeppelin",
            f"{word} -meeting",
            f"{word}qj",
        ]
        made.append(forms[len(made) % len(forms)])
    return made


def _zipf(random, population):
    weights = list(accumulate(1 / rank for rank in range(1, len(population) + 1)))
    return lambda count: random.choices(population, cum_weights=weights, k=count)
