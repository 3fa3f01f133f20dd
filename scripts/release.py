"""Builds the last commit into a release with a manifest, or verifies one."""

import argparse
import hashlib
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = "manifest.json"
PASSED, FAILED, NOT_RUN = "passed", "failed", "not run"
CHECKS = ("wheel", "git", "tests", "benchmarks")


def build(folder, checks):
    if git("status", "--porcelain", "--untracked-files=no"):
        say("Uncommitted changes are left out: a release is of the last commit.")
    commit = git("rev-parse", "HEAD")
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        sys.exit(f"{folder} is not empty; move it away, or name another folder.")
    with tempfile.TemporaryDirectory(prefix="uniclip-release-") as temporary:
        work = Path(temporary)
        source = work / "source"
        git("clone", "--quiet", "--no-checkout", ROOT, source)
        git("-C", source, "checkout", "--quiet", "--detach", commit)
        version = runpy.run_path(source / "uniclip_actors/version.py")["VERSION"]
        # The wheel is built from the sdist, which proves the sdist whole.
        if not succeeds(sys.executable, "-m", "build", "--outdir", folder, source, cwd=work):
            sys.exit("The build failed.")
        actions = {
            "wheel": lambda: demo_runs(work / "wheel", next(folder.glob("*.whl"))),
            "git": lambda: demo_runs(work / "git", f"git+{source.as_uri()}@{commit}"),
            "tests": lambda: succeeds(source / "scripts/test", env=os.environ | {"CI": "1"}),
            "benchmarks": lambda: succeeds(source / "scripts/bench"),
        }
        if (shared := ROOT.parent / "shared").is_dir():  # The test vectors.
            (work / "shared").symlink_to(shared)
        outcomes = {}
        for name in checks:
            say(f"Checking {name} ...")
            outcomes[name] = actions[name]()
    write_manifest(folder, version, commit, outcomes)


def demo_runs(place, requirement):
    """Installs into a new environment, with nothing but git on the path, and so no compiler."""
    scripts = place / "bin"
    if not succeeds(sys.executable, "-m", "venv", place):
        return False
    (scripts / "git").symlink_to(shutil.which("git"))
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    bare = {"cwd": place, "env": environ | {"PATH": str(scripts), "CC": "false"}}
    # pip's cache may hold what a compiler once built.
    install = scripts / "pip", "install", "--no-cache-dir", requirement
    return succeeds(*install, **bare) and succeeds(scripts / "uniclip", "demo", **bare)


def write_manifest(folder, version, commit, outcomes):
    """`outcomes` holds only the checks that ran."""
    words = {True: PASSED, False: FAILED, None: NOT_RUN}
    manifest = {
        "version": version,
        "commit": commit,
        "sha256": checksums(folder),
        "acceptance": {name: words[outcomes.get(name)] for name in CHECKS},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def problems(folder):
    """Everything that keeps the folder from being an accepted release, in a sentence each."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text("utf-8-sig"))
        listed, results = dict(manifest["sha256"]), dict(manifest["acceptance"])
        stem, commit = f"uniclip_actors-{manifest['version']}", str(manifest["commit"])
    except (OSError, ValueError, KeyError, TypeError):
        return [f"{MANIFEST} is missing or malformed."]
    found, actual = [], checksums(folder)
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit):
        found.append("The manifest names no commit.")
    for name in sorted({f"{stem}.tar.gz", f"{stem}-py3-none-any.whl", *listed, *actual}):
        if name not in actual:
            found.append(f"{name} is missing.")
        elif name not in listed:
            found.append(f"{name} is not in the manifest.")
        elif actual[name] != listed[name]:
            found.append(f"{name} does not match its checksum.")
    for name in dict.fromkeys([*CHECKS, *results]):
        if (result := results.get(name, NOT_RUN)) != PASSED:
            found.append(f"The check '{name}' is not passed: {result}.")
    return found


def checksums(folder):
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name != MANIFEST]
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def succeeds(*command, **options):
    """Shows the command's output only if it fails."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, **pipes, **options)
    if done.returncode:
        say(done.stdout.decode(errors="replace"))
    return not done.returncode


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def say(text):
    print(text, file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser(prog="scripts/release", description=__doc__)
    parser.add_argument("action", choices=["build", "verify"], nargs="?", default="build")
    parser.add_argument("--folder", type=Path, default=ROOT / "dist", help="by default, dist/")
    parser.add_argument(
        "--skip", choices=CHECKS, action="append", default=[], help="record it as not run"
    )
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if arguments.action == "build":
        build(folder, [name for name in CHECKS if name not in arguments.skip])
    if found := problems(folder):
        sys.exit("\n".join(["The release is not accepted.", *found]))
    print(f"The release in {folder} matches its manifest, and every check passed.")


if __name__ == "__main__":
    main()
