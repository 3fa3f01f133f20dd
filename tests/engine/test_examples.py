import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["embed.py", "simulation.py"])
def test_the_example_runs(name):
    script = Path(__file__).parents[2] / "examples" / name
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("gate 31\n", "")
