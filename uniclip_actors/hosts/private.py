"""Folders and files that only this user can read."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path


def make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def replace_private_file(path: Path, data: bytes) -> None:
    """A crash leaves the old content or the new."""
    make_private(path.parent)
    write_whole(path.with_name(f"{path.name}.{os.urandom(4).hex()}.new"), path, [data])


def write_whole(
    draft: Path,
    path: Path,
    chunks: Iterable[bytes],
    move: Callable[[Path, Path], object] = Path.replace,
) -> None:
    """Writes a private file under the unused name `draft`, and then durably moves it to `path`."""
    from uniclip_actors.storage.durable import flush

    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(chunks)
            file.flush()
            flush(file.fileno())
        move(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            flush(descriptor)
        finally:
            os.close(descriptor)
