"""The release manifest, through the command that verifies it."""

import json
import subprocess
import sys

import pytest

from scripts import release

WHEEL, SDIST = "uniclip_actors-1.2.3-py3-none-any.whl", "uniclip_actors-1.2.3.tar.gz"
ALL_PASS = dict.fromkeys(release.CHECKS, True)


@pytest.fixture
def folder(tmp_path):
    for name in (WHEEL, SDIST):
        (tmp_path / name).write_text(name)
    release.write_manifest(tmp_path, "1.2.3", "a" * 40, ALL_PASS)
    return tmp_path


def verify(folder):
    command = sys.executable, release.__file__, "verify", "--folder", folder
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines()[1:]


def edit(folder, **changes):
    path = folder / release.MANIFEST
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_whole_release_whose_checks_passed_is_accepted(folder):
    assert verify(folder) == (0, [])


def test_a_check_that_failed_or_did_not_run_is_never_passed(folder):
    release.write_manifest(folder, "1.2.3", "a" * 40, {"wheel": True, "git": False, "tests": True})
    assert verify(folder) == (
        1,
        [
            "The check 'git' is not passed: failed.",
            "The check 'benchmarks' is not passed: not run.",
        ],
    )


def test_a_check_that_the_manifest_leaves_out_did_not_run(folder):
    edit(folder, acceptance={})
    assert verify(folder) == (
        1,
        [f"The check '{name}' is not passed: not run." for name in release.CHECKS],
    )


def test_an_altered_missing_or_extra_file_is_named(folder):
    (folder / WHEEL).write_text("altered")
    (folder / SDIST).rename(folder / "extra")
    assert verify(folder) == (
        1,
        [
            "extra is not in the manifest.",
            f"{WHEEL} does not match its checksum.",
            f"{SDIST} is missing.",
        ],
    )


def test_the_version_and_commit_must_be_real(folder):
    edit(folder, version="2.0", commit="main")
    status, found = verify(folder)
    assert (status, found[0]) == (1, "The manifest names no commit.")
    assert "uniclip_actors-2.0.tar.gz is missing." in found


@pytest.mark.parametrize("text", ["", "[]", '{"sha256": 1}'])
def test_a_malformed_manifest_is_one_line(folder, text):
    (folder / release.MANIFEST).write_text(text)
    assert verify(folder) == (1, ["manifest.json is missing or malformed."])
