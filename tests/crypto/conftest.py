import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def vectors():
    """The folder of official test vectors, which is kept outside the repository."""
    folder = Path(__file__).resolve().parents[3] / "shared" / "vectors"
    if not folder.is_dir():
        reason = f"the official test vectors are not in {folder}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
