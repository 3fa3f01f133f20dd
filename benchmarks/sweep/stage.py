"""What a script of the sweep acts on, and where its timings go."""

import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from uniclip_actors.messages.operations.clipboard import Unavailable

SMALL, TENTH, LARGE = "small", "tenth", "large"

_LETTERS = "etaoinshrdlucmfwyp" * 4 + "ETA0123456789/._-\xe9\xfcжд中文"


class Setting(NamedTuple):
    entries: int
    devices: int


class Case(NamedTuple):
    interface: str
    name: str
    variant: str
    """Tells apart uses of one operation, such as `picture` and `text`."""
    reads_history: bool
    """Its work is the whole history, so it may grow with it."""


def once(script):
    """For a script that is too slow to repeat."""
    script.repeats = 1
    return script


class Stage:
    """The sweep sets `setting`, `device`, its `engine`, a `peer` device, and `displays`."""

    def __init__(self, folder, quick):
        self.timings = defaultdict(list)
        """In milliseconds, by case, setting and size."""
        self.failures = []
        self.size = SMALL
        self._folder, self._quick = folder, quick

    def play(self, interface, scripts, repeats=3):
        self.interface, lasting = interface, self._folder
        for script in scripts:
            self._folder = Path(tempfile.mkdtemp(dir=lasting))
            with self.surviving(f"{interface}, {script.__name__}"):
                for _ in range(1 if self._quick else getattr(script, "repeats", repeats)):
                    script(self)
            shutil.rmtree(self._folder)
            self._folder, self.size = lasting, SMALL

    @contextmanager
    def surviving(self, what):
        """Notes a failure, so that the sweep goes on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            logs = (path.read_text() for path in sorted(self.device.folders.logs.glob("*.log")))
            errors = [line for log in logs for line in log.splitlines() if " ERROR " in line]
            print(*errors[-3:], sep="\n", file=sys.stderr)
            self.failures.append(f"{what}, {self.setting}: {error!r}")

    def sizes(self, small, large):
        """Gives three amounts, and files what is timed meanwhile under each."""
        large = large // 10 if self._quick else large
        for self.size, amount in (SMALL, small), (TENTH, large // 10), (LARGE, large):
            yield amount
        self.size = SMALL

    @contextmanager
    def timing(self, name, variant="", reads_history=False):
        started_s = time.perf_counter()
        yield
        case = Case(self.interface, name, variant, reads_history)
        self.timings[case, self.setting, self.size].append(1000 * (time.perf_counter() - started_s))

    def do(self, operation, variant="", reads_history=False):
        with self.timing(type(operation).__name__, variant, reads_history):
            result = self.engine.execute(operation)
            assert not isinstance(result, Unavailable), result
        return result

    def new_path(self):
        """One that a script takes is removed when the script ends."""
        return self._folder / os.urandom(6).hex()

    def new_file(self, data):
        (path := self.new_path()).write_bytes(data)
        return path

    def new_tree(self, count):
        (root := self.new_path()).mkdir()
        for number in range(count):
            (folder := root / f"d{number // 37}").mkdir(exist_ok=True)
            (folder / f"f{number}").write_bytes(os.urandom(random.randrange(9000)))
        return root


def prose(length):
    """New words of uneven length, in several scripts, unlike the rows' own texts."""
    words = ["".join(random.choices(_LETTERS, k=random.randint(1, 14))) for _ in range(2000)]
    return " ".join(random.choices(words, k=length // 4 + 1))[:length]
