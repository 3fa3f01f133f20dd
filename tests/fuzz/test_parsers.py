"""Under a cap on memory and time, bad input gets its parser's refusal and nothing else."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS

MUTATIONS = 600
SECONDS = os.environ.get("FUZZ_SECONDS", "60")


def drive(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "tests.fuzz.driver", *arguments],
        cwd=folder,
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done


def test_seeded_mutations_of_good_input_are_read_or_refused(tmp_path):
    assert drive(tmp_path, "mutate", str(MUTATIONS)).stdout.split() == list(TARGETS)


@pytest.mark.long
@pytest.mark.parametrize("name", TARGETS)
def test_so_is_all_that_a_coverage_guided_search_finds(tmp_path, name):
    report = drive(tmp_path, "atheris", name, SECONDS).stderr
    inputs = int(re.search(r"number_of_executed_units: (\d+)", report)[1])
    print(f"{name}: {inputs:,} inputs")
    assert inputs > MUTATIONS
